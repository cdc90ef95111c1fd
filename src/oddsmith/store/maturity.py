"""Which cohorts are old and complete enough to train or judge a model."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_GRACE_MONTHS = 2
_NEXT_TO_NONE, _CLEARLY_FEWER, _SURE = 0.15, 0.75, 1e-4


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

    def cut_short(self, cohorts: pd.DataFrame) -> list[pd.Timestamp]:
        """The last mature cohorts, where they have far too few `bads` to have run their window.

        That is how an extract looks that is older than its stated date.
        """
        mature, most = cohorts[cohorts["mature"]], -(-self.window_months // _MONTHS[self.cohort])
        loans, bads, end = mature["outcomes"].to_numpy(), mature["bads"].to_numpy(), len(mature)
        for share in (_NEXT_TO_NONE, *[_CLEARLY_FEWER] * most):
            starts = np.arange(max(len(mature) - most, 1), end)
            chances = np.ones(len(starts))
            for place, start in enumerate(starts):
                before, own = slice(max(start - most, 0), start), slice(start, end)
                expected = bads[before].sum() / max(loans[before].sum(), 1) * loans[own].sum()
                if bads[own].sum() < share * expected:
                    chances[place] = special.pdtr(bads[own].sum(), expected)
            if not (chances < _SURE).any():
                break
            end = starts[chances.argmin()]
        return list(mature["cohort"][end:])
