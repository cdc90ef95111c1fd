"""A model version's manifest: what it was made from, how, and how good it is."""

import datetime as dt
from typing import Any, Literal

from pydantic import BaseModel

from oddsmith.schemas.loans import ModelKind
from oddsmith.schemas.records import Record
from oddsmith.schemas.rejects import RejectInference
from oddsmith.schemas.validation import ValidationSummary

TOO_GOOD = (
    "Its holdout AUC is too good to be true: look for attributes that were recorded after the"
    " outcome."
)

ChangeKind = Literal["first", "promote", "automatic", "force", "rollback"]


class Source(BaseModel):
    sha256: str
    validation: ValidationSummary


class LoanCounts(BaseModel):
    """`rows_in` is the sum of the next five."""

    rows_in: int
    quarantined: int
    superseded: int
    """Copies of a loan that another file holds."""
    not_mature: int
    no_outcome: int
    mature: int
    bads: int
    """Among the mature."""
    cohorts_left_out: int


class Part(BaseModel):
    rows: int
    bads: int
    first_date: dt.date | None = None
    last_date: dt.date | None = None


class SplitSummary(BaseModel):
    method: str
    development: Part
    holdout: Part
    holdout_from: dt.datetime | None
    set_aside: int
    """Loans outside the retraining window, or whose id is on the other side."""


class Performance(BaseModel):
    auc: float
    auc_interval: tuple[float, float]
    gini: float
    gini_interval: tuple[float, float]
    ks: float
    mean_pd: float
    bad_rate: float


class Choice(BaseModel):
    served: ModelKind
    why: str


class Gate(Record):
    """The verdict on a challenger."""

    against: int
    """The champion at the time."""
    passed: bool
    needs_review: bool = True
    """A person must look before it serves."""
    needs_reason: bool | None = None
    """It would move decisions or PDs far. None in a verdict of store format 1."""
    recalibration_helps: bool = False
    findings: list[str]
    figures: dict[str, Any] = {}


class Lineage(BaseModel):
    as_of: dt.date
    outcomes_known_by: dt.date | None
    """The day on which the last outcome used became known."""
    data_hash: str
    fingerprint: str
    """Of the data and of the settings that shape a model."""
    sources: list[Source]
    outcome_sources: list[Source] = []
    declined: Source | None = None
    """The file of declined applicants, under reject inference."""
    counts: LoanCounts
    notices: list[str]

    def has_read(self, sha256: str) -> bool:
        return any(source.sha256 == sha256 for source in (*self.sources, *self.outcome_sources))


class NotBooked(BaseModel):
    """The applicants who were declined, or did not take the loan."""

    share: float
    """Of all applicants."""
    pds: list[float]
    """Evenly spaced quantiles of the served model's PD."""


class Manifest(Record):
    version: int
    created_at: dt.datetime
    lineage: Lineage
    seed: int
    settings: dict[str, Any]
    """oddsmith.toml with its defaults filled in, less the tables that may hold an address."""
    libraries: dict[str, str]
    split: SplitSummary
    attributes: list[str]
    """Those offered to the models."""
    leaks: dict[str, str]
    """Attributes held out of both models as likely leaks, each with its reason."""
    dominant: dict[str, str] = {}
    """Attributes in use that are strong enough to be leaks, each with its reason."""
    left_out: dict[str, str]
    """Attributes kept from both models for another reason."""
    choice: Choice
    holdout: dict[ModelKind, Performance]
    delong_p_value: float
    """For the difference between the two holdout AUCs."""
    too_good: bool
    default_cutoff_pd: float
    """Derived by the first champion, and inherited since."""
    recalibrates: int | None = None
    """The version whose models these are, with only the level of PD moved."""
    rejects: RejectInference | None = None
    not_booked: NotBooked | None = None
    gate: Gate | None = None
    files: dict[str, str] = {}
    """The SHA-256 of each of the version's other files."""


class Change(Record):
    """A change of champion."""

    at: dt.datetime
    by: str
    action: ChangeKind
    version: int
    previous: int | None
    reason: str
    gate: Gate | None = None
    """The verdict against `previous`, for a promotion."""
