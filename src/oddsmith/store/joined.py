"""One filed cohort joined to its outcomes, as it stood on a day."""

import datetime as dt
from bisect import bisect_right
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats, Mask
from oddsmith.common.keys import DATE
from oddsmith.monitoring.outcomes import OutcomeCounts, days_of_change, match_outcomes
from oddsmith.store import book
from oddsmith.store.cache import Cache
from oddsmith.store.filing import FiledLoans, FiledReports
from oddsmith.store.maturity import MaturityRule


class JoinedCohort:
    """Its tables are read only if they have changed, or if a day on which it changes has come."""

    def __init__(
        self,
        cache: Cache,
        loans: FiledLoans,
        reports: FiledReports | None,
        rule: MaturityRule,
        as_of: dt.date,
    ) -> None:
        self.filed, self._cache, self._rule, self._as_of = loans, cache, rule, as_of
        self._reports = reports.table if reports else None
        tables = [loans.table, self._reports]
        days = cache.remember(["days", *tables], self._days_of_change)
        past = bisect_right(days, as_of.isoformat())
        joined = cache.remember(["joined", *tables, past], self._join)

        self.outcomes = OutcomeCounts(**joined["outcomes"])
        self.watched: int = joined["watched"]
        """Applications up to the day that the version was not trained among."""
        self.left_out: int = joined["left out"]
        self.booked: int = joined["booked"]
        self.with_outcome: int = joined["with outcome"]
        self.applicants_fingerprint = f"{loans.table} {self.watched}"
        self.outcomes_fingerprint: str = joined["bad"]

    @cached_property
    def loans(self) -> pd.DataFrame:
        """As `FiledLoans.table`, whatever their date."""
        return self._cache.read(self.filed.table)

    @cached_property
    def is_watched(self) -> Mask:
        return np.asarray(self.loans["unseen"] & book.is_dated_up_to(self.loans, self._as_of))

    @cached_property
    def bad(self) -> Floats:
        """Each of `loans`' outcome; NaN where it has none."""
        return self._cache.columns(self.outcomes_fingerprint)["bad"].astype(float)

    def _read_reports(self) -> pd.DataFrame:
        return self._cache.read(self._reports) if self._reports else book.no_reports()

    def _days_of_change(self) -> Any:
        return np.datetime_as_string(days_of_change(self.loans, self._read_reports(), self._rule))

    def _join(self) -> dict[str, Any]:
        loans, reports = self.loans, self._read_reports()
        told, counts = match_outcomes(loans, reports, rule=self._rule, as_of=self._as_of)
        stated = told["booked"].fillna(loans["booked"])
        booked = book.is_booked(stated, told["bad"], loans["refused"].to_numpy())
        bad = told["bad"].where(booked)
        arrived = book.is_dated_up_to(loans, self._as_of)
        # A dated cohort matures as a whole, as it does for training.
        counted = arrived if DATE in loans else self.is_watched
        return {
            "outcomes": asdict(counts),
            "watched": self.is_watched.sum(),
            "left out": (arrived & ~self.is_watched).sum(),
            "booked": (counted & booked).sum(),
            "with outcome": (counted & bad.notna()).sum(),
            "bad": self._cache.write(bad.astype(np.float32).to_frame("bad")),
        }
