"""Find an applicant's age, and the values of it that mean 62 or over."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Mask
from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.columns import as_numbers, kind_of
from oddsmith.common.names import name_words

SENIOR_AGE = 62

_AGE = r"ages?|aged|edad|idade|alter|lebensalter|eta|leeftijd|wiek|alder|yas|usia|umur|возраст"
_AGE += r"|年龄|年齡|年齢|나이|연령|years old|days (?:since |from )?birth"
_PERSON = r"(?:co)?(?:applicant|borrower)s?|app|appl|customers?|cust|cliente?|person|member|user"
_PERSON += r"|(?:card|account)? ?holder|debtor|obligor|owner|guarantor|spouse|kunden?|solicitante"
_PERSON += r"|客户|申请人|借款人"
_QUALIFIER = r"in|of|at|the|on|de|del|do|du|s|n|num|\d|co|main|primary|joint|current|calc|demo"
_QUALIFIER += r"|years?|yrs?|y|months?|days?|anos|jahren?|band|group|grp|bracket|range|bucket|bin"
_QUALIFIER += r"|cat|category|class|application|origination|orig|time|entry|opening|decision|last"
_QUALIFIER += r"|birthday"
# Any other word could name what else is that old, as in account_age and AgeOfCar.
_NAME = re.compile(
    rf"(?:(?:{_PERSON}|{_QUALIFIER}) ?)*(?:{_AGE})(?: ?(?:{_PERSON}|{_QUALIFIER}))*"
    rf"|(?:.* )?(?:applicant|borrower) (?:s )?(?:{_AGE})"
)
_OPEN_ENDED = re.compile(r"[+>≥]|over|above|older|plus|more|up\b|inf")
_UP_TO = re.compile(r"<(?!=)|under|below|less")
_OLD = re.compile(r"\b(?:senior|elder|old\b|retire|pension)")
_UNITS_IN_A_YEAR = (1, 12, 365.25, -365.25)
_YOUNGEST, _OLDEST_MEDIAN = 15, 90
_CODES_FROM = 200
_SAMPLE_ROWS = 10_000


@dataclass(frozen=True)
class Age:
    """How a column states age."""

    cut: float | None
    """The number that parts seniors from the rest; None where ages are categories."""
    counts_back: bool = False
    """Whether it is minus the days since birth, so that seniors are below the cut."""

    def in_intervals(self, cuts: Sequence[float]) -> tuple[Mask, Mask]:
        """Which of the intervals between these cuts hold anyone younger, and any senior."""
        edges = np.array([-np.inf, *cuts, np.inf])
        below, above = edges[:-1] < self.cut, edges[1:] > self.cut
        return (above, below) if self.counts_back else (below, above)


def find_age(name: str, column: "pd.Series[Any]", spec: AttributeSpec) -> Age | None:
    """None unless the name is that of a person's age, and any numbers are those of adults."""
    if not _NAME.fullmatch(name_words(name)):
        return None
    if kind_of(column, spec) == "category":
        return Age(None)
    values = as_numbers(column.iloc[:: max(1, len(column) // _SAMPLE_ROWS)], spec)
    codes = [0, *spec.special_numbers, *spec.no_answer_codes, *spec.no_information_codes]
    values = values[np.isfinite(values) & ~np.isin(values, codes)]
    for units in _UNITS_IN_A_YEAR if len(values) else ():
        young, median = np.quantile(values / units, [0.1, 0.5])
        if young >= _YOUNGEST and median <= _OLDEST_MEDIAN:
            cut = math.floor(SENIOR_AGE * abs(units))
            return Age(float(cut if units > 0 else 1 - cut), counts_back=units < 0)
    return None


def ages_in_bands(places: Iterable[tuple[str, int]], count: int) -> tuple[Mask, Mask]:
    """Which of `count` places hold anyone younger, and any senior, given each category's place."""
    young, senior = np.zeros((2, count), dtype=bool)
    for key, place in places:
        if place < count:
            youngest, oldest = _band(key)
            young[place] |= youngest < SENIOR_AGE
            senior[place] |= oldest >= SENIOR_AGE
    return young, senior


def _band(key: str) -> tuple[float, float]:
    """The ends of a category such as `55-64`, `60+` or `senior`."""
    ages = [age for age in map(float, re.findall(r"\d+(?:\.\d+)?", key)) if age < _CODES_FROM]
    if not ages:
        return (SENIOR_AGE, math.inf) if _OLD.search(key) else (0, 0)
    if _UP_TO.search(key) and len(ages) == 1:
        return 0, ages[0] - 1
    return min(ages), math.inf if _OPEN_ENDED.search(key) and len(ages) == 1 else max(ages)
