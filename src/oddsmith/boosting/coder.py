"""Map an attribute's values to levels, and its levels to the codes that the trees split on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from oddsmith.boosting.kernels import Codes, find_levels
from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import AttributeSpec, Kind, category_key, with_truth_spellings
from oddsmith.common.cells.text import tidy_value
from oddsmith.common.columns import as_numbers, distinct_values

LEVELS = 256
NO_ANSWER, NO_INFORMATION = 254, 255
BLANK_ROUTE = 253
"""No other value has this level, so it can keep blanks apart from what they score as."""


@dataclass(frozen=True)
class Coder:
    """Ordinary levels come first: a number's intervals, or categories from safe to risky."""

    name: str
    kind: Kind
    ordinary_levels: int
    blank_level: int
    codes: Codes
    """A row for each of the attribute's features, a column for each level.

    The first feature is the scale, on which a blank or a special code is blank. A second one
    tells those apart, where there are several.
    """
    cuts: tuple[float, ...] = ()
    """A value equal to a cut falls in the level above it."""
    specials: tuple[float, ...] = ()
    keys: tuple[str, ...] = ()
    named_levels: tuple[int, ...] = ()
    """The level of each of `specials`, or of each of `keys`."""
    special_words: tuple[str, ...] = ()
    no_answer_words: tuple[str, ...] = ()
    no_information_words: tuple[str, ...] = ()
    """What a numeric column may hold in place of a number."""
    spellings: tuple[str, ...] = ()
    """Each of `keys` as the loans spelt it, where that is known."""

    def levels(self, column: "pd.Series[Any]") -> Codes:
        if self.kind == "number":
            return self.levels_of_numbers(as_numbers(column, self.reading))
        places, values = distinct_values(column)
        levels = [*map(self._level_of_category, values), self.blank_level]
        return np.array(levels, dtype=np.uint8).take(places)

    def level_of_one(self, value: Any) -> Codes:
        """`levels` for one value, without the cost of making a column."""
        if self.kind == "number" and isinstance(value, float | int):
            return self.levels_of_numbers(np.array([value], dtype=np.float64))
        if pd.isna(value) is True:
            return np.array([self.blank_level], dtype=np.uint8)
        if self.kind == "category":
            return np.array([self._level_of_category(tidy_value(value))], dtype=np.uint8)
        return self.levels(pd.Series([value], name=self.name))

    def levels_of_numbers(self, values: Floats) -> Codes:
        # One array type for the kernel, whatever pandas hands over: each would be compiled anew.
        view = np.ascontiguousarray(values).view()
        view.flags.writeable = False
        return find_levels(view, *self._search_tables, self.blank_level)

    def with_substitutes(self, *, riskiest: int, neutral: int) -> Self:
        codes = self.codes.copy()
        codes[:, [NO_ANSWER, NO_INFORMATION]] = self.codes[:, [riskiest, neutral]]
        return replace(self, codes=codes)

    def _level_of_category(self, value: object) -> int:
        return self._level_of_key.get(category_key(value), NO_INFORMATION)

    @cached_property
    def reading(self) -> AttributeSpec:
        """The words that a numeric column may hold."""
        return AttributeSpec(
            special_codes=self.special_words,
            no_answer=self.no_answer_words,
            no_information=self.no_information_words,
        )

    @cached_property
    def _search_tables(self) -> tuple[Floats, Floats, Codes]:
        cuts = np.full(LEVELS, np.nan)
        cuts[: len(self.cuts)] = self.cuts
        return cuts, np.array(self.specials, dtype=float), np.array(self.named_levels, np.uint8)

    @cached_property
    def _level_of_key(self) -> dict[str, int]:
        levels = dict(zip(self.keys, self.named_levels, strict=True))
        return with_truth_spellings(levels) | {"": self.blank_level}

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "ordinary_levels": self.ordinary_levels,
            "blank_level": self.blank_level,
            "codes": [row.tobytes().hex() for row in self.codes],
            **{name: list(getattr(self, name)) for name in _SEQUENCES},
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        codes = np.array([list(bytes.fromhex(row)) for row in stored["codes"]], dtype=np.uint8)
        tuples: dict[str, Any] = {name: tuple(stored.get(name, ())) for name in _SEQUENCES}
        values: dict[str, Any] = {**stored, **tuples, "codes": codes}
        return cls(**values)


_SEQUENCES = (
    "cuts",
    "specials",
    "keys",
    "named_levels",
    "special_words",
    "no_answer_words",
    "no_information_words",
    "spellings",
)
