"""Scored applications as arrays, and the periods into which their cohorts are pooled."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    pd: Floats
    grade: Integers
    approved: Mask
    """Not declined at the time; a referral counts."""
    passes: Mask
    """Not declined under today's cut-off, so that moving it is not mistaken for drift."""
    bad: Floats
    """NaN where there is no outcome."""
    weight: Floats
    borrower: Integers | None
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


@dataclass(frozen=True)
class Period:
    first_cohort: str
    last_cohort: str
    cohorts: list[int]
    rows: Rows
    full: bool
    """False for the newest cohorts, while they are still too few to stand alone."""

    @property
    def label(self) -> str:
        alone = len(self.cohorts) == 1
        return self.first_cohort if alone else f"{self.first_cohort} to {self.last_cohort}"

    @property
    def names(self) -> dict[str, Any]:
        """The columns that place a period in a table."""
        return {
            "period": self.label,
            "first_cohort": self.first_cohort,
            "last_cohort": self.last_cohort,
        }


class Cohorts:
    """Applications by cohort, which is an ordered categorical column."""

    def __init__(self, applications: pd.DataFrame) -> None:
        if "weight" in applications:
            applications = applications[applications["weight"] > 0]
        self.rows = Rows.of(applications)
        self.labels = [str(label) for label in applications["cohort"].cat.categories]
        self.codes = applications["cohort"].cat.codes.to_numpy()
        self.sizes = np.bincount(self.codes, minlength=len(self.labels))
        self.present = np.flatnonzero(self.sizes).tolist()
        self._members = np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])

    def total(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.codes, values, len(self.labels)).astype(float)

    def pool(self, cohorts: Iterable[int], enough: Callable[[list[int]], bool]) -> list[Period]:
        """Join cohorts in order, so that a later one never changes an earlier full period."""
        periods: list[Period] = []
        waiting: list[int] = []
        for cohort in cohorts:
            waiting.append(cohort)
            if enough(waiting):
                periods.append(self._period(waiting, full=True))
                waiting = []
        return [*periods, self._period(waiting, full=False)] if waiting else periods

    def pool_by_size(self, cohorts: Iterable[int], least: int) -> list[Period]:
        return self.pool(cohorts, lambda pooled: bool(self.sizes[pooled].sum() >= least))

    def _period(self, cohorts: Sequence[int], *, full: bool) -> Period:
        rows = self.rows.take(np.concatenate([self._members[cohort] for cohort in cohorts]))
        return Period(self.labels[cohorts[0]], self.labels[cohorts[-1]], list(cohorts), rows, full)
