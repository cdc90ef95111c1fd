"""The training loans, checked and ready to pre-bin."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import pandas as pd
from numpy.typing import ArrayLike, NDArray

from oddsmith.binning.borrowers import find_borrowers
from oddsmith.binning.evidence import Outcomes
from oddsmith.binning.prebins import PreBins, prebin
from oddsmith.common.arrays import Integers
from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.columns import as_frame, as_outcomes, as_weights, find_columns
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import map_columns

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class TrainingSet:
    """Rows with no weight are left out."""

    columns: dict[str, "pd.Series[Any]"]
    specs: dict[str, AttributeSpec]
    outcomes: Outcomes
    classes: NDArray[Any]
    borrower: Integers | None
    """None where every row stands alone."""

    @classmethod
    def check(
        cls,
        X: Any,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        attributes: Mapping[str, AttributeSpec] | None,
        groups: ArrayLike | None = None,
    ) -> Self:
        frame = as_frame(X)
        bad, classes = as_outcomes(y, len(frame))
        weight = as_weights(sample_weight, len(frame))
        names = [str(name) for name in frame.columns]
        if not names:
            raise InputError("X has no columns. At least one attribute is needed.")
        find_columns(names, names)
        specs = dict.fromkeys(names, AttributeSpec())
        stated = attributes or {}
        # A misspelt name would silently void its hand edit; a column forced out need not be there.
        wanted = [name for name, spec in stated.items() if spec.force != "out" or name in specs]
        for name, position in zip(wanted, find_columns(names, wanted), strict=True):
            specs[names[position]] = stated[name]
        # A column forced out may be a row number, which would hide every copy.
        offered = [spec.force != "out" for spec in specs.values()]
        borrower = find_borrowers(frame.loc[:, offered], bad, groups)
        if not (counted := weight > 0).all():
            frame, bad, weight = frame[counted], bad[counted], weight[counted]
            borrower = None if borrower is None else borrower[counted]
        columns = dict(zip(names, (column for _, column in frame.items()), strict=True))
        return cls(columns, specs, Outcomes.weigh(bad, weight, borrower), classes, borrower)

    @property
    def candidates(self) -> list[str]:
        """The attributes that are not forced out."""
        return [name for name, spec in self.specs.items() if spec.force != "out"]

    def prebin(self, name: str, *, pool: bool = True) -> PreBins:
        return prebin(name, self.columns[name], self.specs[name], self.outcomes, pool=pool)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return map_columns(function, items, rows=len(self.outcomes.bad))
