"""Settle which of a target column's values are bad and which are good."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import outcome_key
from oddsmith.sources.survey import MOST_LABELS

_MOST_LISTED = 20


@dataclass(frozen=True)
class TargetValues:
    bad: tuple[str, ...]
    good: tuple[str, ...]
    bads: int
    goods: int


def settle_target(
    place: str,
    labels: Counter[str],
    bad: Sequence[str],
    good: Sequence[str],
    not_booked: Sequence[str],
) -> TargetValues:
    """Without `good`, the one value that is left is good. `place` opens each error message."""
    if len(labels) > MOST_LABELS:
        raise InputError(f"{place} has over {MOST_LABELS:,} values. Name the outcome in --target.")
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for label, count in labels.most_common():
        key = outcome_key(label)
        counts[key] += count
        spelling.setdefault(key, key if key.lstrip("-").isdigit() else label)
    listed = ", ".join(f"{spelling[key]} ({n:,})" for key, n in counts.most_common(_MOST_LISTED))
    holds = f"Its values are: {listed or 'all blank'}{', ...' * (len(counts) > _MOST_LISTED)}."

    stated = [outcome_key(value) for value in (*bad, *good, *not_booked)]
    bad_keys, good_keys = set(map(outcome_key, bad)), set(map(outcome_key, good))
    if bad_keys & good_keys or (bad_keys | good_keys) & set(map(outcome_key, not_booked)):
        raise InputError("--bad, --good and --not-booked must not share a value.")
    for option, values in (("--bad", bad), ("--good", good)):
        if absent := [value for value in values if outcome_key(value) not in counts]:
            one_class = " It has only one class, and both are needed." * (len(counts) == 1)
            raise InputError(f"{place} never holds {absent[0]} ({option}).{one_class} {holds}")
    if not good:
        others = [key for key in counts if key not in stated]
        # "NA" is a blank beside 0 and 1, but "-" may be the other class beside "+".
        others = [key for key in others if key not in BLANK_WORDS] or [
            key for key in others if key in ("-", "none")
        ]
        if not others:
            raise InputError(f"{place} has only one class. Good loans are needed too. {holds}")
        if len(others) > 1:
            raise InputError(
                f"{place} has more than two values. Name each good one with --good; any other"
                f" then means that the outcome is unknown. {holds}"
            )
        good, good_keys = [spelling[others[0]]], set(others)
    bads, goods = (sum(counts[key] for key in keys) for keys in (bad_keys, good_keys))
    return TargetValues(tuple(bad), tuple(good), bads, goods)
