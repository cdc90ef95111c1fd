"""Cohorts of applications, and the periods into which they are pooled.

Every figure that takes a pass over rows is asked for through `Cohorts.remember`. So where a
`Memory` outlives the run, a cohort that has not changed is never read.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from oddsmith.monitoring.rows import Rows

Memory = Callable[[Sequence[object], Callable[[], Any]], Any]
"""Gives what the function gave for this key, perhaps as JSON would: arrays and tuples as lists."""


@dataclass(frozen=True)
class Cohort:
    label: str
    mature: bool
    read: Callable[[], Rows]
    fingerprint: str = ""
    """Differs wherever the rows do."""

    @cached_property
    def rows(self) -> Rows:
        return self.read()


class Cohorts:
    """In order of time. A cohort is named by its place in that order."""

    def __init__(
        self, cohorts: Sequence[Cohort], *, borrowers_recur: bool, memory: Memory | None = None
    ) -> None:
        self.all, self.borrowers_recur, self._memory = cohorts, borrowers_recur, memory
        self._sizes = np.array(self.of_each("size", len, range(len(cohorts))))
        self.present: list[int] = np.flatnonzero(self._sizes).tolist()

    @classmethod
    def of(cls, applications: pd.DataFrame, mature: Collection[str]) -> Self:
        """From one table, whose `cohort` is a categorical in order of time."""
        if "weight" in applications:
            applications = applications[applications["weight"] > 0]
        rows, column = Rows.of(applications), applications["cohort"].cat
        codes, labels = column.codes.to_numpy(), [str(label) for label in column.categories]
        ends = np.cumsum(np.bincount(codes, minlength=len(labels)))
        members = np.split(np.argsort(codes, kind="stable"), ends)[:-1]
        cohorts = [
            Cohort(label, label in mature, partial(rows.take, places))
            for label, places in zip(labels, members, strict=True)
        ]
        return cls(cohorts, borrowers_recur=rows.borrower is not None)

    def remember(self, what: object, cohorts: Iterable[int], compute: Callable[[], Any]) -> Any:
        """`compute` may depend only on `what`, on these cohorts and on the holdout."""
        if self._memory is None:
            return compute()
        used = [(self.all[place].label, self.all[place].fingerprint) for place in cohorts]
        return self._memory([what, used, self.borrowers_recur], compute)

    def of_each(
        self, what: str, measure: Callable[[Rows], Any], cohorts: Iterable[int]
    ) -> list[Any]:
        def of_one(place: int) -> Any:
            return self.remember(what, [place], lambda: measure(self.all[place].rows))

        return [of_one(place) for place in cohorts]

    def pool(self, cohorts: Iterable[int], enough: Callable[[list[int]], bool]) -> "list[Period]":
        """Join cohorts in order, so that a later one never changes an earlier full period."""
        periods: list[Period] = []
        waiting: list[int] = []
        for cohort in cohorts:
            waiting.append(cohort)
            if enough(waiting):
                periods.append(Period(self, waiting, full=True))
                waiting = []
        return [*periods, Period(self, waiting, full=False)] if waiting else periods

    def pool_by_size(self, cohorts: Iterable[int], least: int) -> "list[Period]":
        return self.pool(cohorts, lambda pooled: bool(self._sizes[pooled].sum() >= least))


@dataclass(frozen=True)
class Period:
    among: Cohorts
    cohorts: list[int]
    full: bool
    """False for the newest cohorts, while they are still too few to stand alone."""

    @cached_property
    def rows(self) -> Rows:
        return Rows.joined([self.among.all[place].rows for place in self.cohorts])

    @property
    def first_cohort(self) -> str:
        return self.among.all[self.cohorts[0]].label

    @property
    def last_cohort(self) -> str:
        return self.among.all[self.cohorts[-1]].label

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


def remember(what: object, periods: Sequence[Period], compute: Callable[[], Any]) -> Any:
    """As `Cohorts.remember`, for a figure of one period or of several."""
    shape = [(len(period.cohorts), period.full) for period in periods]
    cohorts = [place for period in periods for place in period.cohorts]
    return periods[0].among.remember((what, shape), cohorts, compute)
