"""What monitoring and training both ask of the inbox's loans and their outcomes."""

import datetime as dt
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Mask
from oddsmith.common.keys import DATE, ID, Hashes, hash_keys, is_among
from oddsmith.monitoring.outcomes import BORROWER, KEY, hashed
from oddsmith.schemas.policy import APPROVE
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.staged import BOOKED, KNOWN_ON
from oddsmith.store import ledger, received
from oddsmith.store.maturity import MaturityRule
from oddsmith.store.project import Project


def maturity_rule(project: Project) -> MaturityRule:
    return MaturityRule(**project.settings.outcomes.model_dump())


def first_of_each_key(
    frames: list[pd.DataFrame], keys_of: Callable[[pd.DataFrame], Any] = hash_keys
) -> pd.DataFrame:
    """The frames as one, without the rows whose key an earlier frame has."""
    if len(frames) == 1:
        return frames[0]
    loans = pd.concat(frames, ignore_index=True)
    frame = np.repeat(np.arange(len(frames)), [len(rows) for rows in frames])
    first = pd.Series(frame).groupby(keys_of(loans), sort=False).transform("first").to_numpy()
    return loans.take(np.flatnonzero(frame == first)).reset_index(drop=True)


def outcome_reports(project: Project) -> pd.DataFrame:
    """Every outcome received, in order of arrival."""
    frames = [read_reports(batch) for batch in received.latest_readings(project, "outcomes")]
    return pd.concat(frames or [no_reports()], ignore_index=True)


def read_reports(batch: received.Batch) -> pd.DataFrame:
    """One outcome file, in the form that `match_outcomes` takes."""
    parts = batch.key_parts([batch.receipt.target_column, BOOKED, KNOWN_ON])
    reports = (hashed(as_reports(part, batch)).drop(columns=POSITION) for part in parts)
    return pd.concat(reports, ignore_index=True)


def no_reports() -> pd.DataFrame:
    kinds = {BORROWER: "u8", KEY: "u8", "bad": "f8", "booked": "f8", "known_on": "M8[ms]"}
    return pd.DataFrame({name: np.empty(0, kind) for name, kind in kinds.items()})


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


def is_dated_up_to(loans: pd.DataFrame, day: dt.date) -> Mask:
    """True throughout where there is no date."""
    if DATE not in loans:
        return np.ones(len(loans), dtype=bool)
    return np.asarray(loans[DATE].to_numpy() < np.datetime64(day) + np.timedelta64(1, "D"))
