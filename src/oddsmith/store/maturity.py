"""Which cohorts are old and complete enough to train or judge a model."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import pandas as pd

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_GRACE_MONTHS = 2


@dataclass(frozen=True)
class MaturityRule:
    window_months: int = 12
    mature_share: float = 0.95
    cohort: Literal["month", "quarter", "year"] = "month"

    def cohort_maturity(self, counts: pd.DataFrame, *, as_of: dt.date) -> pd.DataFrame:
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
