"""The card as it is printed: a row for every value, so that it alone gives the score."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from oddsmith.binning.cuts import print_number
from oddsmith.binning.levels import (
    BLANK_LABEL,
    NO_ANSWER_LABEL,
    NO_INFORMATION_LABEL,
    AttributeBins,
)
from oddsmith.common.attributes import (
    category_key,
    category_spellings,
)
from oddsmith.common.columns import distinct_values
from oddsmith.scorecard.card import Scorecard

OTHER_CATEGORY = "Any other category"
_OWN_WORDS = set(
    map(category_key, (BLANK_LABEL, NO_ANSWER_LABEL, NO_INFORMATION_LABEL, OTHER_CATEGORY))
)


@dataclass(frozen=True)
class CardRow:
    label: str
    points: float
    no_information: bool = False


def printed_card(card: Scorecard, loans: pd.DataFrame) -> dict[str, list[CardRow]]:
    """Each attribute's rows. Categories are spelt as they are in `loans`."""
    printed = {}
    for name, bins in card.bins_.items():
        points = card.points_[name][bins.level_of_route].tolist()
        routes = _number_rows(bins) if bins.kind == "number" else _category_rows(bins, loans[name])
        printed[name] = [
            CardRow(label, points[route], bool(bins.route_is_uninformed[route]))
            for label, route in (*routes, *_rows_for_no_value(bins))
        ]
    return printed


def _number_rows(bins: AttributeBins) -> Iterator[tuple[str, int]]:
    yield from zip(bins.labels, range(bins.ordinary), strict=False)
    for code in bins.codes:
        if code not in bins.words.values():
            yield _with_meaning(f"Code {print_number(code)}", bins, bins.route_value(code))
    for word, code in bins.words.items():
        yield _with_meaning(f"“{word}”", bins, bins.route_value(code))


def _category_rows(bins: AttributeBins, seen: "pd.Series[str]") -> Iterator[tuple[str, int]]:
    spellings = category_spellings(distinct_values(seen)[1])
    members = defaultdict(list)
    for key in bins.categories:
        name = spellings.get(key, key)
        is_plain = "," not in key and key not in _OWN_WORDS
        members[bins.route_value(key)].append(name if is_plain else f"“{name}”")
    for route, names in sorted(members.items()):
        yield _with_meaning(", ".join(names), bins, route)
    yield OTHER_CATEGORY, len(bins.level_of_route) - 1


def _rows_for_no_value(bins: AttributeBins) -> Iterator[tuple[str, int]]:
    yield BLANK_LABEL, bins.route_value(None)
    if bins.no_answer is not None:
        yield NO_ANSWER_LABEL, bins.no_answer
    if bins.no_information is not None:
        yield NO_INFORMATION_LABEL, len(bins.level_of_route) - 1


def _with_meaning(label: str, bins: AttributeBins, route: int) -> tuple[str, int]:
    return f"{label} ({NO_ANSWER_LABEL})" if route == bins.no_answer else label, route
