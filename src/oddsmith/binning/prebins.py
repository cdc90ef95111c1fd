"""Pre-bins: the fine, outcome-blind pieces from which levels are built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.binning.cuts import candidate_cuts
from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.levels import Codes, NumberRouter
from oddsmith.common.attributes import AttributeSpec, Kind, category_key, category_spellings
from oddsmith.common.columns import as_numbers, distinct_values, kind_of
from oddsmith.common.errors import InputError

# The last three pre-bins of every attribute.
BLANKS, NO_ANSWERS, LOST = -3, -2, -1

_QUANTILE_ROWS = 50_000
_MOST_CATEGORIES = 60_000


@dataclass(frozen=True)
class PreBins:
    """Ordinary pre-bins, then one for each special code, then `BLANKS`, `NO_ANSWERS` and `LOST`."""

    name: str
    spec: AttributeSpec
    kind: Kind
    rows: Codes
    """Each training row's pre-bin."""
    tally: Tally
    ordinary: int
    fixed: int
    """How many of the first pre-bins are set by hand, and so are levels as they stand."""
    places: Mapping[Any, int]
    """The pre-bin of each code, or of each category key."""
    blank: int
    """Where blanks were counted, which a hand edit can change."""
    cuts: Sequence[float] = ()
    spellings: Mapping[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.tally.rows)


def prebin(
    name: str, column: "pd.Series[Any]", spec: AttributeSpec, outcomes: Outcomes, *, pool: bool
) -> PreBins:
    """Pre-bin one column. With `pool`, rare categories share a pre-bin."""
    if kind_of(column, spec) == "number":
        if spec.groups is not None:
            raise InputError(f"{name} is a number, so it takes cuts and not groups.")
        return _prebin_numbers(name, column, spec, outcomes)
    if spec.cuts is not None or spec.trend not in ("auto", "free"):
        raise InputError(f"{name} is a category, so it takes groups and not cuts or a trend.")
    return _prebin_categories(name, column, spec, outcomes, outcomes.few_rows if pool else 1)


def _prebin_numbers(
    name: str, column: "pd.Series[Any]", spec: AttributeSpec, outcomes: Outcomes
) -> PreBins:
    values = as_numbers(column, spec)
    declared = (
        spec.special_numbers,
        spec.no_answer_codes,
        spec.no_information_codes,
    )
    every_code = [code for codes in declared for code in codes]
    if not np.isfinite([*every_code, *(spec.cuts or ())]).all():
        raise InputError(f"The cuts and codes of {name} must be finite numbers.")
    if spec.cuts is None:
        sample = values.take(outcomes.sample_rows(_QUANTILE_ROWS))
        cuts = candidate_cuts(sample[np.isfinite(sample) & ~np.isin(sample, every_code)])
    else:
        cuts = sorted(set(map(float, spec.cuts)))
    ordinary = len(cuts) + 1
    places, size = _place_declared(*declared, ordinary)
    blank = size + BLANKS
    if spec.blank_like is not None:
        like = as_numbers(pd.Series([spec.blank_like], name=f"blank_like of {name}"), spec)
        blank = int(NumberRouter(cuts, places, blank)(like)[0])
    rows = NumberRouter(cuts, places, blank)(values)
    fixed = 0 if spec.cuts is None else ordinary
    tally = Tally.of(rows, size, outcomes)
    return PreBins(name, spec, "number", rows, tally, ordinary, fixed, places, blank, cuts=cuts)


def _prebin_categories(
    name: str, column: "pd.Series[Any]", spec: AttributeSpec, outcomes: Outcomes, least_rows: int
) -> PreBins:
    codes, values = distinct_values(column)
    keys = [category_key(value) for value in values]
    value_counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(keys) + 1)[1:].tolist()
    counts: dict[str, int] = {}
    for key, count in zip(keys, value_counts, strict=True):
        if key and count:
            counts[key] = counts.get(key, 0) + count

    meanings = (spec.special_codes, spec.no_answer, spec.no_information)
    declared = [[category_key(value) for value in meaning] for meaning in meanings]
    by_hand = [[category_key(value) for value in group] for group in spec.groups or () if group]
    grouped = [key for group in by_hand for key in dict.fromkeys(group)]
    if len(set(grouped)) < len(grouped):
        raise InputError(f"A category of {name} is in two groups. Keep it in one.")
    taken = set(grouped).union(*declared)
    free = sorted(counts.keys() - taken, key=lambda key: (-counts[key], key))
    common = min(sum(counts[key] >= least_rows for key in free), _MOST_CATEGORIES)
    members = [*by_hand, *([key] for key in sorted(free[:common]))]
    if free[common:] or not members:
        members.append(sorted(free[common:]))

    extras, size = _place_declared(declared[0], declared[1], declared[2], len(members))
    places = {key: place for place, group in enumerate(members) for key in group} | extras
    blank = size + BLANKS
    if spec.blank_like is not None:
        if category_key(spec.blank_like) not in places:
            raise InputError(
                f"blank_like of {name} names a category that is neither in the data nor in its"
                " groups. Name one that is."
            )
        blank = places[category_key(spec.blank_like)]
    rows = np.array([*(places.get(key, blank) for key in keys), blank], np.uint16).take(codes)
    tally = Tally.of(rows, size, outcomes)
    layout = (len(members), len(by_hand), places, blank)
    return PreBins(
        name, spec, "category", rows, tally, *layout, spellings=category_spellings(values)
    )


def _place_declared(
    special: Sequence[Any], no_answer: Sequence[Any], lost: Sequence[Any], ordinary: int
) -> tuple[dict[Any, int], int]:
    """The pre-bin of each declared value, and the number of pre-bins in all."""
    own = [code for code in dict.fromkeys(special) if code not in (*no_answer, *lost)]
    size = ordinary + len(own) - BLANKS
    places = {code: ordinary + place for place, code in enumerate(own)}
    places |= dict.fromkeys(lost, size + LOST) | dict.fromkeys(no_answer, size + NO_ANSWERS)
    return places, size
