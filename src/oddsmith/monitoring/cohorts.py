"""Cohorts of applications, and the periods into which they are pooled."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from oddsmith.monitoring.rows import Rows


@dataclass(frozen=True)
class Cohort:
    label: str
    mature: bool
    rows: Rows


class Cohorts:
    """In order of time. A cohort is named by its place in that order."""

    def __init__(self, cohorts: Sequence[Cohort]) -> None:
        self.all = cohorts
        self.present = [place for place, cohort in enumerate(cohorts) if len(cohort.rows)]
        self.borrowers_recur = any(cohort.rows.borrower is not None for cohort in cohorts)

    @classmethod
    def of(cls, applications: pd.DataFrame, mature: Collection[str]) -> Self:
        """From one table, whose `cohort` is a categorical in order of time."""
        if "weight" in applications:
            applications = applications[applications["weight"] > 0]
        rows, cohort = Rows.of(applications), applications["cohort"].cat
        codes = cohort.codes.to_numpy()
        return cls(
            [
                Cohort(str(label), label in mature, rows.take(codes == place))
                for place, label in enumerate(cohort.categories)
            ]
        )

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
        return self.pool(cohorts, lambda some: sum(len(self.all[n].rows) for n in some) >= least)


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
