"""The view of loans and the holdout, in the form that the monitor takes."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Mask
from oddsmith.common.database import as_literal, parquet_files
from oddsmith.engine.decisions import grade_of
from oddsmith.monitoring.cohorts import Cohort, Cohorts
from oddsmith.monitoring.constants import constant_values, differs, reading_also
from oddsmith.monitoring.levels import LevelCounter
from oddsmith.monitoring.population import ConstantColumn, LevelCounts
from oddsmith.monitoring.rows import Rows
from oddsmith.monitoring.segments import Segments
from oddsmith.schemas.loans import BAD, LOAN_ID, WEIGHT
from oddsmith.store import tables
from oddsmith.store.book import Book, application_reading
from oddsmith.store.loans import Loans
from oddsmith.store.versions import TRAINED_ON, Version

Segment = tuple[str | None, str | None]
"""A column and its value."""

WHOLE_BOOK: Segment = (None, None)
Columns = dict[str, NDArray[Any]]

_PASSES = "_passes"
_ARRIVAL = ", (booked::INT + (bad IS NOT NULL)::INT)::TINYINT AS arrival"
"""0 if not booked, 1 if booked, and 2 once it has an outcome."""
_COHORT_FORMS = {"month": "M", "quarter": "Q", "year": "Y"}


@dataclass(frozen=True)
class SegmentBook:
    """The arguments of `evaluate_cohorts` for one segment, and how its outcomes stand."""

    segment: Segment
    cohorts: Cohorts
    holdout: Rows
    attributes: dict[str, LevelCounts]
    constants: dict[str, ConstantColumn]
    arrivals: pd.DataFrame
    """By cohort, the loans that are `booked` and those that have `outcomes`."""


class MonitoredBook:
    """The applications that a version has scored up to a day, and was not trained among."""

    def __init__(self, book: Book, version: Version, as_of: dt.date) -> None:
        self.version, self.as_of, self._path = version, as_of, book.scratch / "monitored.parquet"
        self._segments = [
            Segments(version, name) for name in book.project.settings.monitoring.segments
        ]
        reading = application_reading(version.engine.contract)
        with book.loans(reading, as_of, version=version.number) as loans:
            self.outcomes, self.notices = loans.outcome_counts, loans.notices
            self._sources = [batch for batch, _ in loans.sources]
            self.applications = self._define_monitored(loans)
            """As `RunRecord.applications`."""
            self.cohorts = self._cohorts(loans)
            """Indexed by label, in order: `mature`, `overdue`, `booked`, `outcomes`, the days
            `start` and `end` where there is a date, and `first` and `last`, those days or else the
            file's number."""
            (recur,) = loans.one("SELECT coalesce(max(loans_of_id) > 1, false) FROM loans")
            loans.database.register(
                "places",
                self.cohorts[["key", "mature"]]
                .assign(place=np.arange(len(self.cohorts)))
                .reset_index(drop=True),
            )
            loans.database.execute(f"""
                COPY (
                    SELECT source, position::INT AS position, place::INT AS cohort, pd, approved,
                        if(mature, bad, NULL)::FLOAT AS bad {", borrower" if recur else ""}
                        {_ARRIVAL if self._segments else ""}
                    FROM candidates JOIN places USING (key) WHERE monitored ORDER BY source,
                        position
                ) TO {as_literal(self._path)} (FORMAT parquet, PRESERVE_ORDER true)""")

    def segment_books(self) -> Iterator[SegmentBook]:
        """The whole book, then each segment that has an application."""
        with tables.open_parquet(self._path) as parquet:
            names = parquet.schema_arrow.names
        loans = {name: tables.read_frame(self._path, [name])[name].to_numpy() for name in names}
        holdout, count = self._holdout(), len(self.cohorts)
        whole_holdout = self._holdout_rows(holdout)
        constants = {
            name: ConstantColumn.empty(value, count, whole_holdout)
            for name, value in constant_values(self.version).items()
        }
        counters, places = self._count_levels(loans, constants)
        del loans["source"], loans["position"]
        for by, counter, place in zip((None, *self._segments), counters, places, strict=True):
            values = by.values if by else [None]
            held = by.holdout if by else np.zeros(len(holdout), np.int8)
            before = LevelCounter(self.version, len(values))
            before.add(holdout, held, holdout[_PASSES].to_numpy(), holdout[WEIGHT].to_numpy())
            for number, value in enumerate(values):
                cohorts = self._cohorts_of(loans, place == number)
                if cohorts.present:
                    yield SegmentBook(
                        (by.name, value) if by else WHOLE_BOOK,
                        cohorts,
                        self._holdout_rows(holdout[held == number]) if by else whole_holdout,
                        counter.beside(
                            slice(number * count, (number + 1) * count),
                            {name: counts[number] for name, counts in before.counts.items()},
                        ),
                        {} if by else constants,
                        self._arrivals(loans, place == number) if by else self.cohorts,
                    )

    def _define_monitored(self, loans: Loans) -> dict[str, int]:
        version = self.version
        dated, last = (
            version.engine.contract.only("date"),
            version.manifest.split.development.last_date,
        )
        # What training left of its own time is declines and older loans: no fair sample.
        unseen = f"date::DATE > {as_literal(last)}"
        if not (dated and last):
            unseen = (
                f"id NOT IN (SELECT {LOAN_ID} FROM {parquet_files([version.file(TRAINED_ON)])})"
            )
        loans.database.execute(f"""
            CREATE VIEW candidates AS SELECT *, arrived AND {unseen} AS monitored FROM (
                SELECT *, {"cohort" if dated else "source"} AS key,
                    NOT coalesce(date >= {as_literal(loans.day_after)}, false) AS arrived
                FROM loans)""")
        distinct, arrived, monitored = loans.one(
            "SELECT count(*), count(*) FILTER (arrived), count(*) FILTER (monitored) FROM"
            " candidates"
        )
        (scored,) = loans.one(
            "SELECT count(*) FROM (SELECT DISTINCT content, position FROM scores SEMI JOIN contents"
            " USING (content) WHERE version = ?)",
            version.number,
        )
        rows_in = sum(validated.summary.rows_in for _, validated in loans.sources)
        return {
            "rows_in": rows_in,
            "monitored": monitored,
            "not_scored": rows_in - scored,
            "copies": scored - distinct,
            "trained_among": arrived - monitored,
            "later": distinct - arrived,
        }

    def _cohorts(self, loans: Loans) -> pd.DataFrame:
        if self.version.engine.contract.only("date"):
            # A dated cohort matures as a whole, as it does for training.
            where = "cohort IN (SELECT cohort FROM candidates WHERE monitored)"
            judged = loans.cohort_maturity(f"date < {as_literal(loans.day_after)} AND {where}")
            spans = pd.PeriodIndex(judged["cohort"], freq=_COHORT_FORMS[loans.rule.cohort])
            start, end = (
                ends.to_numpy("datetime64[D]") for ends in (spans.start_time, spans.end_time)
            )
            judged = judged.assign(
                key=judged["cohort"],
                start=start,
                end=end,
                first=start.astype(int),
                last=end.astype(int),
            )
            return judged.set_axis(spans.astype("str").str.replace("Q", "-Q"))
        # With no window to wait for, a file is mature once enough of its loans have an outcome.
        counts = loans.database.execute("""
            SELECT key, count(*) FILTER (booked) AS booked, count(bad) AS outcomes
            FROM candidates WHERE monitored GROUP BY key ORDER BY key""").df()
        receipts, labels, seen = (
            [self._sources[at].receipt for at in counts["key"]],
            [],
            Counter[str](),
        )
        for receipt in receipts:
            seen[name := receipt.source] += 1
            labels.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        numbers = [receipt.sequence for receipt in receipts]
        mature = (counts["outcomes"] > 0) & loans.rule.is_complete(counts)
        table = counts.assign(mature=mature, overdue=False, first=numbers, last=numbers)
        return table.set_axis(pd.Index(labels, dtype="str"))

    def _count_levels(
        self, loans: Columns, constants: dict[str, ConstantColumn]
    ) -> tuple[list[LevelCounter], list[NDArray[np.int8]]]:
        """For the whole book and for each of the segments: the counts, and each loan's place.

        The same pass over the files adds to `constants`.
        """
        version, cohorts = self.version, len(self.cohorts)
        sizes = [1, *(len(by.values) for by in self._segments)]
        counters = [LevelCounter(version, cohorts * size) for size in sizes]
        places = [np.zeros(len(loans["pd"]), np.int8) for _ in sizes]
        names = list(
            dict.fromkeys([*version.bins(), *(by.name for by in self._segments), *constants])
        )
        contract = reading_also(version.engine.contract, list(constants))
        starts = np.searchsorted(loans["source"], np.arange(len(self._sources) + 1))
        for batch, start, end in zip(self._sources, starts, starts[1:], strict=False):
            positions = loans["position"][start:end]
            for span, table in batch.values(contract, names, positions) if end > start else ():
                # A column that the file lacks is blank in it.
                values, rows = (
                    tables.to_frame(table).reindex(columns=names),
                    slice(start + span.start, start + span.stop),
                )
                passes = loans["pd"][rows] <= version.policy.highest_approved_pd
                for name, column in constants.items():
                    other = differs(values[name], column.value)
                    column.add(other, passes, *(loans[n][rows] for n in ("cohort", "bad", "pd")))
                for by, counter, place in zip(
                    (None, *self._segments), counters, places, strict=True
                ):
                    place[rows] = by.places_of(values) if by else 0
                    counter.add(
                        values,
                        place[rows].astype(np.intp) * cohorts + loans["cohort"][rows],
                        passes,
                    )
        return counters, places

    def _cohorts_of(self, loans: Columns, chosen: Mask) -> Cohorts:
        policy, cohorts = self.version.policy, []
        for place, (label, mature) in enumerate(self.cohorts["mature"].items()):
            own = np.flatnonzero(chosen & (loans["cohort"] == place))
            pds = loans["pd"][own]
            rows = Rows(
                pd=pds,
                grade=grade_of(pds, policy).codes,
                approved=loans["approved"][own],
                passes=pds <= policy.highest_approved_pd,
                bad=loans["bad"][own],
                weight=np.broadcast_to(1.0, len(own)),
                borrower=loans["borrower"][own] if "borrower" in loans else None,
            )
            cohorts.append(Cohort(str(label), mature, rows))
        return Cohorts(cohorts)

    def _arrivals(self, loans: Columns, chosen: Mask) -> pd.DataFrame:
        counts = {
            name: np.bincount(
                loans["cohort"][chosen & (loans["arrival"] >= least)], minlength=len(self.cohorts)
            )
            for name, least in (("booked", 1), ("outcomes", 2))
        }
        return self.cohorts.assign(**counts)

    def _holdout(self) -> pd.DataFrame:
        held = self.version.holdout()
        return held.assign(
            **{_PASSES: held[self.version.pd_column] <= self.version.policy.highest_approved_pd}
        )

    def _holdout_rows(self, held: pd.DataFrame) -> Rows:
        pds = held[self.version.pd_column]
        columns = {
            "pd": pds,
            "grade": grade_of(pds.to_numpy(), self.version.policy),
            "approved": held[_PASSES],
            "bad": held[BAD],
            "weight": held[WEIGHT],
            "borrower": held[LOAN_ID],
        }
        return Rows.of(pd.DataFrame(columns, copy=False))
