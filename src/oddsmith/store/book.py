"""The inbox's applications joined to their outcomes, as they stood on a day."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.decisions.policy import APPROVE
from oddsmith.keys import DATE, ID, Hashes, hash_keys, is_among
from oddsmith.monitoring.maturity import MaturityRule
from oddsmith.monitoring.outcomes import OutcomeCounts, match_outcomes
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.staged import BOOKED, KNOWN_ON
from oddsmith.store import ledger, received
from oddsmith.store.project import Project
from oddsmith.store.versions import Version

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Book:
    loans: pd.DataFrame
    """One row for each key that the version scored, from the first file that had it.

    The columns are `id`, `date` and `cohort` (where there is a date), `batch`, `source` and
    `position` (the inputs are `received.open_batch(project, "applications", batch)`), the
    version's `score`, `pd`, `grade` and `decision`, and `booked`, `bad` (NaN where unknown),
    `mature` and `trained_on`.
    """
    cohorts: pd.DataFrame | None
    """As `MaturityRule.judge_cohorts` gives it; None where there is no date."""
    outcomes: OutcomeCounts


def maturity_rule(project: Project) -> MaturityRule:
    return MaturityRule(**project.settings.outcomes.model_dump())


def read_book(version: Version, *, as_of: dt.date) -> Book | None:
    """None where the version has scored no inbox file."""
    project, rule = version.project, maturity_rule(version.project)
    frames = []
    for record in ledger.records(project):
        if record.model_version == version.number:
            scores = ledger.read_scores(project, record, ["score", "grade", "decision"])
            stated = received.open_batch(project, "applications", record.batch).read([BOOKED])
            scores["booked"] = as_numbers(stated[BOOKED].reindex(scores[POSITION]))
            frames.append(scores.assign(batch=record.batch, source=record.source))
    if not frames:
        return None
    loans = first_of_each_key(frames)
    outcomes, counts = match_outcomes(loans, outcome_reports(project), rule=rule, as_of=as_of)
    keys = hash_keys(loans)
    loans["bad"] = outcomes["bad"]
    stated_booked = outcomes["booked"].fillna(loans["booked"])
    loans["booked"] = is_booked(stated_booked, loans["bad"], not_approved(project, keys))
    loans["trained_on"] = is_among(keys, hash_keys(version.trained_on()))
    loans = dated_up_to(loans, as_of)
    loans, cohorts = with_maturity(loans, rule, as_of)
    return Book(loans, cohorts, counts)


def first_of_each_key(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The frames as one, without the rows whose key an earlier frame has."""
    if len(frames) == 1:
        return frames[0]
    loans = pd.concat(frames, ignore_index=True)
    frame = np.repeat(np.arange(len(frames)), [len(rows) for rows in frames])
    first = pd.Series(frame).groupby(hash_keys(loans), sort=False).transform("first").to_numpy()
    return loans.take(np.flatnonzero(frame == first)).reset_index(drop=True)


def outcome_reports(project: Project) -> pd.DataFrame:
    """Every outcome received, in order of arrival, in the form that `match_outcomes` takes."""
    frames = [
        as_reports(batch.keys([batch.receipt.target_column, BOOKED, KNOWN_ON]), batch)
        for batch in received.latest_readings(project, "outcomes")
    ]
    empty = {ID: "str", "bad": "float64", "booked": "float64", "known_on": "datetime64[ms]"}
    return pd.concat(frames or [pd.DataFrame(columns=list(empty)).astype(empty)], ignore_index=True)


def as_reports(rows: pd.DataFrame, batch: received.Batch) -> pd.DataFrame:
    """A staged file's keys and outcomes, with the latter as `bad`, `booked` and `known_on`."""
    return rows.filter([ID, DATE, POSITION]).assign(
        bad=as_numbers(rows[batch.receipt.target_column]),
        booked=as_numbers(rows[BOOKED]),
        known_on=rows[KNOWN_ON],
    )


def as_numbers(column: pd.Series) -> NDArray[np.float64]:
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def not_approved(project: Project, keys: Hashes) -> Mask:
    """Whether each key's decision of record was to decline or to refer."""
    refused = [np.empty(0, dtype=np.uint64)]
    for record in ledger.records(project):
        if record.summary.rescores < record.summary.validation.rows_used:
            for part in ledger.score_parts(project, record, ["decision", "rescore"]):
                refused.append(hash_keys(part[~part["rescore"] & (part["decision"] != APPROVE)]))
    return is_among(keys, np.concatenate(refused))


def is_booked(stated: pd.Series, bad: pd.Series, refused: Mask) -> Mask:
    """What the files say; failing that, any loan that has an outcome or was not refused."""
    return np.where(stated.notna(), stated == 1, bad.notna() | ~refused)


def dated_up_to(loans: pd.DataFrame, day: dt.date) -> pd.DataFrame:
    if DATE not in loans:
        return loans
    return loans[loans[DATE] < pd.Timestamp(day) + pd.Timedelta(days=1)].reset_index(drop=True)


def with_maturity(
    loans: pd.DataFrame, rule: MaturityRule, as_of: dt.date
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The loans with `cohort` and `mature`, and the cohorts. With no date, all are mature.

    An outcome on an application that was never booked is dropped.
    """
    loans = loans.assign(bad=loans["bad"].where(loans["booked"]))
    if DATE not in loans:
        return loans.assign(mature=True), None
    cohort = rule.cohort_of(loans[DATE].to_numpy())
    cohorts = rule.judge_cohorts(
        cohort,
        booked=loans["booked"].to_numpy(),
        has_outcome=loans["bad"].notna().to_numpy(),
        as_of=as_of,
    )
    mature = cohorts["mature"].to_numpy()[np.searchsorted(cohorts["cohort"].to_numpy(), cohort)]
    return loans.assign(cohort=cohort, mature=mature), cohorts
