"""The one mapping from a value to its level, shared by fitting, scoring, drift and export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import (
    NO_ANSWER_CODE,
    NO_INFORMATION_CODE,
    AttributeSpec,
    Kind,
    Trend,
    Value,
    category_key,
    with_truth_spellings,
)
from oddsmith.common.cells.text import tidy_value
from oddsmith.common.columns import as_numbers, distinct_values
from oddsmith.common.parallel import kernel

Codes = NDArray[np.uint16]

BLANK_LABEL, UNSEEN_LABEL = "Blank", "Unseen"
NO_ANSWER_LABEL, NO_INFORMATION_LABEL = "No Answer", "No Information"

_BLOCK = 1024


@dataclass(frozen=True)
class AttributeBins:
    """An attribute's levels. Every integer below is a place in `labels`.

    A blank goes to `blank`. A number goes to its entry in `codes`, or else to the interval that
    holds it: level i runs from `cuts[i - 1]`, included, up to `cuts[i]`, excluded. A category goes
    to the entry for its `category_key` in `categories`, or else to `unknown`; text that is empty
    once trimmed is a blank.
    """

    name: str
    kind: Kind
    labels: tuple[str, ...]
    """Ordinary levels, then special codes, a learned blank, No Answer and No Information."""
    ordinary: int
    """How many levels are intervals or groups of categories."""
    cuts: tuple[float, ...]
    codes: Mapping[float, int]
    """Numbers that are no quantity: special codes, and those for No Answer or No Information."""
    words: Mapping[str, float]
    """The entry of `codes` that a declared word in a numeric column is read as."""
    categories: Mapping[str, int]
    blank: int
    unknown: int
    """Takes lost and unseen values: No Information, or the riskiest level if that is removed."""
    no_answer: int | None
    no_information: int | None
    blank_is_lost: bool
    """Whether blanks were too few to learn from, and so go to `unknown`."""
    lost: tuple[Value, ...]
    """The entries of `codes` or `categories` that go to `unknown` for want of information."""
    trend: Trend
    """The shape of the bad rate over the intervals; "free" for categories."""
    edits: tuple[str, ...]
    """The hand edits in force."""

    def locate(self, column: "pd.Series[Any]") -> Codes:
        """Each row's level."""
        return self.level_of_route.take(self.route(column))

    def drift_levels(self, column: "pd.Series[Any]") -> pd.Categorical:
        """Each row's level, with blanks and unseen categories apart whatever they score as."""
        places, dtype = self._drift_layout
        return pd.Categorical.from_codes(places.take(self.route(column)), dtype=dtype)

    def route(self, column: "pd.Series[Any]") -> Codes:
        """Each row's level, or one of three places past the last: blank, unseen and lost."""
        if self.kind == "number":
            return self._number_router(as_numbers(column, self._reading))
        codes, values = distinct_values(column)
        routes = [*map(self._route_category, values), self._blank_route]
        return np.array(routes, dtype=np.uint16).take(codes)

    def route_value(self, value: Any) -> int:
        """`route` for one value, without the cost of making a column."""
        if self.kind == "number" and isinstance(value, float | int):
            return int(self._number_router(np.array([value], dtype=np.float64))[0])
        if pd.isna(value):
            return self._blank_route
        if self.kind == "category":
            return self._route_category(tidy_value(value))
        return int(self.route(pd.Series([value], name=self.name))[0])

    @cached_property
    def level_of_route(self) -> Codes:
        levels = [*range(len(self.labels)), self.blank, self.unknown, self.unknown]
        return np.array(levels, dtype=np.uint16)

    @cached_property
    def route_is_uninformed(self) -> NDArray[np.bool_]:
        """Which routes raise the No Information flag."""
        return np.array([False] * len(self.labels) + [self.blank_is_lost, True, True])

    def to_dict(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        lists = {name: list(value) for name, value in stored.items() if isinstance(value, tuple)}
        return stored | lists | {"codes": [list(pair) for pair in self.codes.items()]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        tuples = {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        values: dict[str, Any] = {**stored, **tuples, "codes": dict(stored["codes"])}
        return cls(**values)

    @property
    def _blank_route(self) -> int:
        return len(self.labels)

    def _route_category(self, value: object) -> int:
        return self._routes.get(category_key(value), self._blank_route + 1)

    @cached_property
    def _routes(self) -> dict[Any, int]:
        lost: dict[Any, int] = dict.fromkeys(self.lost, self._blank_route + 2)
        if self.kind == "number":
            return {**self.codes, **lost}
        return with_truth_spellings({**self.categories, **lost, "": self._blank_route})

    @cached_property
    def _number_router(self) -> "NumberRouter":
        return NumberRouter(self.cuts, self._routes, self._blank_route)

    @cached_property
    def _reading(self) -> AttributeSpec:
        words = self.words.items()
        return AttributeSpec(
            special_codes=tuple(word for word, code in words if code < NO_INFORMATION_CODE),
            no_answer=tuple(word for word, code in words if code == NO_ANSWER_CODE),
            no_information=tuple(word for word, code in words if code == NO_INFORMATION_CODE),
        )

    @cached_property
    def _drift_layout(self) -> tuple[NDArray[np.int32], pd.CategoricalDtype]:
        names = [*self.labels, BLANK_LABEL, UNSEEN_LABEL, NO_INFORMATION_LABEL]
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        dtype = pd.CategoricalDtype(pd.Index(list(places), dtype="str"))
        return np.array([places[name] for name in names], dtype=np.int32), dtype


class NumberRouter:
    """Sends blanks and listed codes to their places, and other numbers to their interval."""

    def __init__(self, cuts: Sequence[float], places: Mapping[float, int], blank: int) -> None:
        # The kernel takes four cuts at a time, and no number reaches a NaN.
        self._cuts = np.array([*cuts, *[np.nan] * (-len(cuts) % 4)], dtype=np.float64)
        self._codes = np.array(list(places), dtype=np.float64)
        self._places = np.array([*places.values(), blank], dtype=np.int64)

    def __call__(self, values: Floats) -> Codes:
        # One array type, so that the kernel is compiled once.
        values = np.ascontiguousarray(values).view()
        values.flags.writeable = False
        routes = np.empty(len(values), dtype=np.uint16)
        _route_numbers(values, self._cuts, self._codes, self._places, routes, np.empty(_BLOCK, int))
        return routes


@kernel
def _route_numbers(
    values: Floats,
    cuts: Floats,
    codes: Floats,
    places: NDArray[np.int64],
    routes: Codes,
    found: NDArray[np.int64],
) -> None:
    # Comparing a cached block with each cut in turn vectorises; a binary search does not.
    blank = places[len(codes)]
    for start in range(0, len(values), _BLOCK):
        block, out = values[start : start + _BLOCK], routes[start : start + _BLOCK]
        for row in range(len(block)):
            found[row] = blank if np.isnan(block[row]) else 0
        for first in range(0, len(cuts), 4):
            a, b, c, d = cuts[first], cuts[first + 1], cuts[first + 2], cuts[first + 3]
            for row in range(len(block)):
                value = block[row]
                found[row] += (value >= a) + (value >= b) + (value >= c) + (value >= d)
        for entry in range(len(codes)):
            code, place = codes[entry], places[entry]
            for row in range(len(block)):
                found[row] = place if block[row] == code else found[row]
        for row in range(len(block)):
            out[row] = found[row]
