"""Turn raw attributes into the matrix that scikit-learn's and statsmodels' models need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.columns import as_categories, as_numbers, kind_of

_MOST_CATEGORIES = 30
_TAIL = 0.01


class Preparation:
    """Learned from training loans alone. `attribute_of` names the attribute behind each column."""

    def __init__(self, X: pd.DataFrame, specs: Mapping[str, AttributeSpec]) -> None:
        self._coders: dict[str, _Number | _Category] = {}
        for name in X.columns:
            spec = specs.get(name, AttributeSpec())
            coder = _Number if kind_of(X[name], spec) == "number" else _Category
            self._coders[name] = coder.learn(X[name], spec)
        self.attribute_of = [n for n, coder in self._coders.items() for _ in range(coder.width)]

    def matrix(self, X: pd.DataFrame) -> Floats:
        columns = [c for name, coder in self._coders.items() for c in coder.columns(X[name])]
        return np.array(columns, dtype=np.float64).T


@dataclass(frozen=True)
class _Number:
    """The clipped, standardised quantity, and a 0/1 column for blanks and for each code seen."""

    spec: AttributeSpec
    bounds: tuple[float, float]
    mean: float
    spread: float
    marked: list[float]

    @classmethod
    def learn(cls, column: "pd.Series[Any]", spec: AttributeSpec) -> Self:
        values = as_numbers(column, spec)
        is_quantity = _is_quantity(values, spec)
        marked = np.unique(values[~is_quantity]).tolist()
        quantities = values[is_quantity] if is_quantity.any() else np.zeros(1)
        low, high = np.quantile(quantities, [_TAIL, 1 - _TAIL])
        if low == high:
            low, high = quantities.min(), quantities.max()
        clipped = quantities.clip(low, high)
        spread = float(clipped.std()) if low < high else 1.0
        return cls(spec, (low, high), float(clipped.mean()), spread, marked)

    @property
    def width(self) -> int:
        return 1 + len(self.marked)

    def columns(self, column: "pd.Series[Any]") -> list[NDArray[Any]]:
        values = as_numbers(column, self.spec)
        standard = (values.clip(*self.bounds) - self.mean) / self.spread
        marks = (np.isnan(values) if np.isnan(code) else values == code for code in self.marked)
        return [np.where(_is_quantity(values, self.spec), standard, 0), *marks]


@dataclass(frozen=True)
class _Category:
    """A 0/1 column for each of the commonest categories, of which a blank can be one."""

    keys: list[str]

    @classmethod
    def learn(cls, column: "pd.Series[Any]", _: AttributeSpec) -> Self:
        found = as_categories(column)
        keys = ["", *found.keys]
        counts = np.bincount(found.codes + 1, minlength=len(keys))
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        return cls([keys[place] for place in commonest if counts[place]])

    @property
    def width(self) -> int:
        return len(self.keys)

    def columns(self, column: "pd.Series[Any]") -> list[NDArray[Any]]:
        found = as_categories(column)
        code_of = {key: code for code, key in enumerate(["", *found.keys], start=-1)}
        return [found.codes == code_of.get(key, len(found.keys)) for key in self.keys]


def _is_quantity(values: Floats, spec: AttributeSpec) -> NDArray[np.bool_]:
    codes = [*spec.special_numbers, *spec.no_answer_codes, *spec.no_information_codes]
    return np.asarray(np.isfinite(values) & ~np.isin(values, codes))
