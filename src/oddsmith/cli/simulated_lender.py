"""The demo's lender, who puts simulated files in a project as a real one would."""

import datetime as dt
import os
import time
from pathlib import Path

import pandas as pd

from oddsmith.schemas.policy import APPROVE, DECLINE
from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio
from oddsmith.sources.inbox import QUIET_SECONDS
from oddsmith.store.project import Project

# A year of history, a year in which it matures, and then three years of business.
_HISTORY_ENDS, _BUSINESS_STARTS, _SHIFT, _TODAY = 12, 24, 36, 60
_LOANS_A_MONTH = 2_000


class SimulatedLender:
    def __init__(self, project: Project, *, today: dt.date) -> None:
        self.project = project
        self._start = pd.Timestamp(today.replace(day=1)) - pd.DateOffset(months=_TODAY)
        self._loans = simulate_portfolio(
            _TODAY * _LOANS_A_MONTH, months=_TODAY, start=self._start.date(), shift_month=_SHIFT
        )
        self.shift_date = self._month(_SHIFT)

    def write_history(self) -> Path:
        return _write(self._between(0, _HISTORY_ENDS), self.project.root / "past_loans.csv")

    def send_applications(self) -> None:
        for first in range(_BUSINESS_STARTS, _TODAY, 12):
            path = self.project.inbox("applications") / f"from-{self._month(first):%Y-%m}.csv"
            _write(self._between(first, first + 12).drop(columns=TARGET), path)

    def send_outcomes(self) -> None:
        """Only the approved became loans, and only those over a year old have an outcome."""
        ended = self._between(_BUSINESS_STARTS, _TODAY - 12)
        booked = ended[ended[ID].isin(self._decided(APPROVE))]
        _write(booked[[ID, TARGET]], self.project.inbox("outcomes") / "outcomes.csv")

    def a_declined_id(self) -> str:
        return str(self._decided(DECLINE).iloc[-1])

    def _decided(self, decision: str) -> "pd.Series[str]":
        scores = pd.read_parquet(self.project.ledger, columns=[ID, "decision", "rescore"])
        return scores[ID][~scores["rescore"] & (scores["decision"] == decision)]

    def _month(self, number: int) -> pd.Timestamp:
        return self._start + pd.DateOffset(months=number)

    def _between(self, first: int, last: int) -> pd.DataFrame:
        dates = self._loans[DATE]
        return self._loans[dates.between(self._month(first), self._month(last), inclusive="left")]


def _write(rows: pd.DataFrame, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, index=False)
    # The file is known to be whole, so the inbox need not wait to see whether it grows.
    written = time.time() - QUIET_SECONDS
    os.utime(path, (written, written))
    return path
