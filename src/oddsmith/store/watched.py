"""The book and the holdout in the form that the monitor takes."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddsmith.decisions.policy import DECLINE
from oddsmith.keys import DATE, ID, hash_ids
from oddsmith.schemas.loans import BAD, LOAN_ID, WEIGHT
from oddsmith.schemas.scores import POSITION
from oddsmith.store import received, registry
from oddsmith.store.book import Book
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version, open_version

_COHORT_FORMS = {"month": "M", "quarter": "Q", "year": "Y"}


@dataclass(frozen=True)
class Watched:
    version: Version
    applications: pd.DataFrame
    """The monitor's columns, with `batch` and `POSITION` to find each row's inputs."""
    holdout: pd.DataFrame
    cohorts: pd.DataFrame
    """Indexed by label, in order: `mature`, `overdue`, `booked`, `outcomes`, the days `start` and
    `end` where there is a date, and `first` and `last`, those days or else the file's number."""
    left_out: int
    """Applications from the time on which the version was trained."""


def version_in_force(project: Project, replay: dt.date | None) -> Version | None:
    """The champion or, in a replay, the latest whose training outcomes were all known by then."""
    registry.require_champion(project)
    for number in reversed(registry.champions(project)):
        known_by = registry.read_manifest(project, number).lineage.outcomes_known_by
        if replay is None or known_by is None or known_by <= replay:
            return open_version(project, number)
    return None


def watched(version: Version, book: Book) -> Watched:
    loans = book.loans
    unseen = ~loans["trained_on"]
    if DATE in loans and (last := version.manifest.split.development.last_date) is not None:
        # What training left of its own time is declines and older loans: no fair sample.
        unseen &= loans[DATE] >= pd.Timestamp(last) + pd.Timedelta(days=1)
    loans = loans if unseen.all() else loans[unseen].reset_index(drop=True)
    if book.cohorts is None:
        cohorts, cohort = _files_as_cohorts(version.project, loans)
    else:
        cohorts, cohort = _dated_cohorts(version.project, loans, book.cohorts)
    applications = _scored(version, loans["pd"], loans["bad"], loans[ID]).assign(
        cohort=pd.Categorical.from_codes(cohort, cohorts.index),
        approved=loans["decision"] != DECLINE,
        batch=loans["batch"].astype("category"),
        **{POSITION: loans[POSITION]},
    )
    held = version.holdout([version.pd_column, BAD, LOAN_ID, WEIGHT])
    holdout = _scored(version, held[version.pd_column], held[BAD], held[LOAN_ID])
    holdout = holdout.assign(approved=holdout["passes"], weight=held[WEIGHT])
    return Watched(version, applications, holdout, cohorts, len(book.loans) - len(loans))


def by_batch(project: Project, applications: pd.DataFrame) -> Iterator[tuple[Batch, pd.Index]]:
    for name, rows in applications.groupby("batch", observed=True).groups.items():
        yield received.open_batch(project, "applications", str(name)), rows


def _scored(version: Version, pds: pd.Series, bad: pd.Series, ids: pd.Series) -> pd.DataFrame:
    columns = {
        "pd": pds,
        "grade": version.policy.grade(pds.to_numpy()),
        "passes": pds <= version.policy.cutoff_pd,
        "bad": bad,
        "borrower": hash_ids(ids),
    }
    return pd.DataFrame(columns, copy=False)


def _dated_cohorts(
    project: Project, loans: pd.DataFrame, judged: pd.DataFrame
) -> tuple[pd.DataFrame, np.ndarray]:
    judged = judged[judged["cohort"].isin(loans["cohort"].unique())]
    spans = pd.PeriodIndex(judged["cohort"], freq=_COHORT_FORMS[project.settings.outcomes.cohort])
    days = {"start": spans.start_time, "end": spans.end_time}
    start, end = (moments.to_numpy("datetime64[D]") for moments in days.values())
    cohorts = judged.assign(start=start, end=end, first=start.astype(int), last=end.astype(int))
    labels = spans.astype("str").str.replace("Q", "-Q")
    return cohorts.set_axis(labels), np.searchsorted(judged["cohort"], loans["cohort"])


def _files_as_cohorts(project: Project, loans: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """With no window to wait for, a file is mature once enough of its loans have an outcome."""
    cohort, batches = pd.factorize(loans["batch"], sort=True)
    receipts = [received.open_batch(project, "applications", name).receipt for name in batches]
    labels, seen = [], Counter[str]()
    for receipt in receipts:
        seen[name := receipt.source] += 1
        labels.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    booked, outcomes = (
        np.bincount(cohort, counted, len(labels)).astype(int)
        for counted in (loans["booked"], loans["bad"].notna())
    )
    numbers = [receipt.sequence for receipt in receipts]
    enough = (outcomes > 0) & (outcomes >= project.settings.outcomes.mature_share * booked)
    columns = {"mature": enough, "overdue": False, "booked": booked, "outcomes": outcomes}
    table = pd.DataFrame(columns | {"first": numbers, "last": numbers})
    return table.set_axis(pd.Index(labels, dtype="str")), cohort
