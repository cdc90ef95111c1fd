"""Scored applications as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats, Integers, Mask
from oddsmith.common.errors import InputError


@dataclass(frozen=True)
class Rows:
    pd: Floats
    grade: NDArray[np.integer[Any]]
    approved: Mask
    """By the decision at the time. A referral is no approval."""
    passes: Mask
    """Approved under today's cut-offs, so that moving it is not mistaken for drift."""
    bad: Floats
    """NaN where there is no outcome."""
    weight: Floats
    borrower: NDArray[np.integer[Any]] | None
    """None where no borrower recurs."""

    @classmethod
    def of(cls, frame: Any) -> Self:
        if missing := [name for name in ("pd", "grade", "approved", "bad") if name not in frame]:
            raise InputError(f"Monitoring needs these columns too: {', '.join(missing)}.")
        borrower = None
        if "borrower" in frame:
            codes, distinct = pd.factorize(frame["borrower"])
            borrower = codes if len(distinct) < len(codes) else None
        return cls(
            pd=frame["pd"].to_numpy(float),
            grade=frame["grade"].cat.codes.to_numpy(np.intp),
            approved=frame["approved"].to_numpy(bool),
            passes=frame["passes" if "passes" in frame else "approved"].to_numpy(bool),
            bad=frame["bad"].to_numpy(float, na_value=np.nan),
            weight=frame["weight"].to_numpy(float) if "weight" in frame else np.ones(len(frame)),
            borrower=borrower,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        whole: list[Any] = [None if c[0] is None else np.concatenate(c) for c in columns]
        return cls(*whole)

    def __len__(self) -> int:
        return len(self.pd)

    def take(self, rows: Mask | Integers) -> Self:
        columns = (getattr(self, field.name) for field in fields(self))
        taken: list[Any] = [None if column is None else column[rows] for column in columns]
        return type(self)(*taken)

    @cached_property
    def with_outcomes(self) -> Self:
        return self.take(~np.isnan(self.bad))

    @property
    def bads(self) -> int:
        return int((self.bad == 1).sum())

    @property
    def goods(self) -> int:
        return int((self.bad == 0).sum())

    @property
    def independent(self) -> float:
        """How many independent rows these are worth, if a borrower's rows are all alike."""
        units = self.weight
        if self.borrower is not None:
            units = np.bincount(pd.factorize(self.borrower)[0], units).astype(float)
        return float(units.sum() ** 2 / (units @ units)) if units.any() else 0.0
