"""The book and the holdout in the form that the monitor takes."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from oddsmith.common import files
from oddsmith.common.arrays import Floats
from oddsmith.common.keys import hash_ids
from oddsmith.engine.policy import grade_of
from oddsmith.monitoring.cohorts import Cohort, Cohorts
from oddsmith.monitoring.outcomes import BORROWER, OutcomeCounts
from oddsmith.monitoring.population import LevelCounts
from oddsmith.monitoring.rows import Rows
from oddsmith.schemas.loans import BAD, LOAN_ID, WEIGHT
from oddsmith.schemas.scores import BatchRecord
from oddsmith.store import book, ledger, received, registry
from oddsmith.store.cache import Cache, with_cache
from oddsmith.store.filing import bring_up_to_date
from oddsmith.store.joined import JoinedCohort
from oddsmith.store.level_counts import LevelCounter, levels_of
from oddsmith.store.project import Project
from oddsmith.store.segments import Places, Segments
from oddsmith.store.versions import Version, open_version

Result = TypeVar("Result")
Segment = tuple[str | None, str | None]
"""A column and its value."""

WHOLE_BOOK: Segment = (None, None)
_COHORT_FORMS = {"month": "M", "quarter": "Q", "year": "Y"}


@dataclass(frozen=True)
class SegmentBook:
    """The arguments of `watch_cohorts` for one segment."""

    segment: Segment
    cohorts: Cohorts
    holdout: Rows
    attributes: dict[str, LevelCounts]


def version_in_force(project: Project, replay: dt.date | None) -> Version | None:
    """The champion or, in a replay, the latest whose training outcomes were all known by then."""
    registry.require_champion(project)
    for number in reversed(registry.champions(project)):
        known_by = registry.read_manifest(project, number).lineage.outcomes_known_by
        if replay is None or known_by is None or known_by <= replay:
            return open_version(project, number)
    return None


def with_watched(
    version: Version, as_of: dt.date, work: "Callable[[Watched], Result]", *, replay: bool
) -> Result | None:
    """None where the version has scored no inbox file. `work` may be begun twice.

    A replay adds to the cache, and only a present run drops what it no longer needs.
    """
    project, records = version.project, ledger.records(version.project)
    folder = project.monitoring_cache(version.number)
    if not replay:
        for former in set(folder.parent.glob("*")) - {folder}:
            files.remove(former)
    if not any(record.model_version == version.number for record in records):
        return None
    settings = project.settings
    basis = repr(
        [version.manifest, version.policy, settings.outcomes, settings.monitoring.segments]
    )
    return with_cache(
        folder, basis, lambda cache: work(Watched(version, records, as_of, cache)), prune=not replay
    )


class Watched:
    def __init__(
        self, version: Version, records: list[BatchRecord], as_of: dt.date, cache: Cache
    ) -> None:
        project, rule = version.project, book.maturity_rule(version.project)
        self.version, self.as_of, self._cache = version, as_of, cache
        self._segments = [Segments(version, name) for name in project.settings.monitoring.segments]
        self._filing = filing = bring_up_to_date(version, records, self._segments, cache)
        joined = {
            name: JoinedCohort(cache, loans, filing.reports.get(name), rule, as_of)
            for name, loans in sorted(filing.loans.items())
        }
        self.left_out = sum(cohort.left_out for cohort in joined.values())
        """Applications from the time on which the version was trained."""
        self.files_keyed_otherwise = sum(
            record.model_version == version.number and bool(record.date_column) != filing.dated
            for record in records
        )
        """Those with a date column where the newest file has none, or the reverse."""
        self.outcomes = self._count_outcomes(joined)

        joined = {name: cohort for name, cohort in joined.items() if cohort.watched}
        self._joined = list(joined.values())
        counts = pd.DataFrame(
            [(cohort.booked, cohort.with_outcome) for cohort in self._joined],
            columns=["booked", "outcomes"],
            dtype=np.int64,
        )
        self.cohorts = (
            _dated_cohorts(project, list(joined), counts, as_of)
            if filing.dated
            else _files_as_cohorts(project, list(joined), counts)
        )
        """Indexed by label, in order: `mature`, `overdue`, `booked`, `outcomes`, the days `start`
        and `end` where there is a date, and `first` and `last`, those days or else the file's
        number."""

    def segment_books(self) -> Iterator[SegmentBook]:
        """The whole book, then each segment that has an application."""
        counter, holdout = LevelCounter(self.version), self._holdout
        for by in (None, *self._segments):
            now = np.array([self._count_cohort(counter, one, by) for one in self._joined])
            before = self._count_holdout(counter, by)
            for place, value in enumerate(by.values if by else [None]):
                segment = (by.name, value) if by else WHOLE_BOOK
                cohorts = self._cohorts_in(segment, by, place)
                if cohorts.present:
                    yield SegmentBook(
                        segment,
                        cohorts,
                        Rows.of(holdout[by.holdout == place] if by else holdout),
                        counter.by_attribute(now[:, place], before[place]),
                    )

    def _count_outcomes(self, joined: dict[str, JoinedCohort]) -> OutcomeCounts:
        filed = {name: reports.rows for name, reports in self._filing.reports.items()}
        counts = Counter(
            ambiguous=self._filing.arrivals - sum(filed.values()),
            unknown_ids=sum(rows for name, rows in filed.items() if name not in joined),
        )
        for cohort in joined.values():
            counts.update(asdict(cohort.outcomes))
        return OutcomeCounts(**counts)

    @cached_property
    def _holdout(self) -> pd.DataFrame:
        held = self.version.holdout([self.version.pd_column, BAD, LOAN_ID, WEIGHT])
        pds, policy = held[self.version.pd_column], self.version.policy
        columns = {
            "pd": pds,
            "grade": grade_of(pds.to_numpy(), policy),
            "approved": pds <= policy.cutoff_pd,
            "bad": held[BAD],
            "weight": held[WEIGHT],
            "borrower": hash_ids(held[LOAN_ID]),
        }
        return pd.DataFrame(columns, copy=False)

    def _cohorts_in(self, segment: Segment, by: Segments | None, place: int) -> Cohorts:
        both = zip(self._joined, self.cohorts["mature"].items(), strict=True)
        return Cohorts([Cohort(str(n), m, self._rows(one, m, by, place)) for one, (n, m) in both])

    def _rows(self, cohort: JoinedCohort, mature: bool, by: Segments | None, place: int) -> Rows:
        """No outcomes until it is mature, so that their arrival changes none of its figures."""
        loans, policy = cohort.loans, self.version.policy
        rows = np.flatnonzero(cohort.is_watched & (_places(loans, by) == place))
        pds = loans["pd"].to_numpy()[rows]
        return Rows(
            pd=pds,
            grade=grade_of(pds, policy).codes.astype(np.intp),
            approved=loans["approved"].to_numpy()[rows],
            passes=pds <= policy.cutoff_pd,
            bad=cohort.bad[rows] if mature else np.full(len(rows), np.nan),
            weight=np.ones(len(rows)),
            borrower=loans[BORROWER].to_numpy()[rows] if self._filing.borrowers_recur else None,
        )

    def _count_cohort(
        self, counter: LevelCounter, cohort: JoinedCohort, by: Segments | None
    ) -> Any:
        def count() -> Floats:
            unseen = cohort.loans["unseen"].to_numpy()
            return counter.count(
                map(self._cache.columns, cohort.filed.levels),
                segment=_places(cohort.loans, by)[unseen],
                segments=len(by.values) if by else 1,
                passes=cohort.loans["pd"].to_numpy()[unseen] <= self.version.policy.cutoff_pd,
                weight=cohort.is_watched[unseen],
            )

        key = ["levels", by and by.name, cohort.applicants_fingerprint, cohort.filed.levels]
        return self._cache.remember(key, count)

    def _count_holdout(self, counter: LevelCounter, by: Segments | None) -> Floats:
        def count() -> Floats:
            levels = levels_of(self.version, self.version.holdout(list(self.version.bins())))
            return counter.count(
                [dict(levels)],
                segment=by.holdout if by else np.zeros(len(self._holdout), np.int8),
                segments=len(by.values) if by else 1,
                passes=self._holdout["approved"].to_numpy(),
                weight=self._holdout["weight"].to_numpy(),
            )

        return np.array(self._cache.remember(["holdout levels", by and by.name], count))


def _places(loans: pd.DataFrame, by: Segments | None) -> Places:
    return loans[by.column].to_numpy() if by else np.zeros(len(loans), np.int8)


def _dated_cohorts(
    project: Project, days: list[str], counts: pd.DataFrame, as_of: dt.date
) -> pd.DataFrame:
    counts = counts.assign(cohort=np.array(days, "datetime64[ms]"))
    judged = book.maturity_rule(project).judge_counts(counts, as_of=as_of)
    spans = pd.PeriodIndex(judged["cohort"], freq=_COHORT_FORMS[project.settings.outcomes.cohort])
    start, end = (ends.to_numpy("datetime64[D]") for ends in (spans.start_time, spans.end_time))
    cohorts = judged.assign(start=start, end=end, first=start.astype(int), last=end.astype(int))
    return cohorts.set_axis(spans.astype("str").str.replace("Q", "-Q"))


def _files_as_cohorts(project: Project, batches: list[str], counts: pd.DataFrame) -> pd.DataFrame:
    """With no window to wait for, a file is mature once enough of its loans have an outcome."""
    receipts = [received.open_batch(project, "applications", name).receipt for name in batches]
    labels, seen = [], Counter[str]()
    for receipt in receipts:
        seen[name := receipt.source] += 1
        labels.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    numbers = [receipt.sequence for receipt in receipts]
    mature = (counts["outcomes"] > 0) & book.maturity_rule(project).is_complete(counts)
    table = counts.assign(mature=mature, overdue=False, first=numbers, last=numbers)
    return table.set_axis(pd.Index(labels, dtype="str"))
