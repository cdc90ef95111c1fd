"""Which cohorts are old and complete enough to train or judge a model."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Mask

Dates = NDArray[np.datetime64]

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_GRACE_MONTHS = 2


@dataclass(frozen=True)
class MaturityRule:
    window_months: int = 12
    mature_share: float = 0.95
    cohort: Literal["month", "quarter", "year"] = "month"

    def cohort_of(self, dates: Dates) -> Dates:
        """The first day of each date's cohort."""
        months = dates.astype("datetime64[M]").astype(np.int64)
        first = months - months % _MONTHS[self.cohort]
        return first.astype("datetime64[M]").astype("datetime64[ms]")

    def window_end(self, dates: Dates) -> Dates:
        """The day on which each loan's outcome window closes."""
        days = pd.DatetimeIndex(dates.astype("datetime64[D]"))
        return (days + pd.DateOffset(months=self.window_months)).to_numpy("datetime64[ms]")

    def judge_cohorts(
        self, cohorts: Dates, *, booked: Mask, has_outcome: Mask, as_of: dt.date
    ) -> pd.DataFrame:
        """A row for each of these loans' cohorts, as `judge_counts` gives it."""
        counted = {"booked": booked, "outcomes": booked & has_outcome}
        table = pd.DataFrame({"cohort": cohorts, **counted}).groupby("cohort").sum().reset_index()
        return self.judge_counts(table, as_of=as_of)

    def judge_counts(self, counts: pd.DataFrame, *, as_of: dt.date) -> pd.DataFrame:
        """Adds the day that each `cohort` `closes`, and whether it is `mature` or `overdue`.

        It is overdue when it is still short of outcomes two months after its window closed.
        """
        months = _MONTHS[self.cohort] + self.window_months
        closes = counts["cohort"] + pd.DateOffset(months=months, days=-1)
        complete, day = self.is_complete(counts), pd.Timestamp(as_of)
        overdue = ~complete & (closes < day - pd.DateOffset(months=_GRACE_MONTHS))
        return counts.assign(closes=closes, mature=complete & (closes <= day), overdue=overdue)

    def is_complete(self, counts: pd.DataFrame) -> "pd.Series[bool]":
        """Whether there are enough `outcomes`. Only `booked` loans can hold a cohort back."""
        return counts["outcomes"] >= self.mature_share * counts["booked"] - 1e-9
