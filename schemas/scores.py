"""The Arrow schemas of scores, and the record of each batch in the ledger."""

import datetime as dt

import pyarrow as pa
from pydantic import BaseModel

from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.policy import Policy
from oddsmith.schemas.records import Record
from oddsmith.schemas.validation import ValidationSummary

POSITION = "position"
"""The row's place among its file's data rows, counted from 1."""
MODEL_VERSION = "model_version"

WORDS = pa.dictionary(pa.int32(), pa.string())
"""Text with few distinct values. It is plain text to whoever reads the file."""

DECISION_FIELDS = [
    pa.field("score", pa.float64()),
    pa.field("pd", pa.float64()),
    *(pa.field(name, WORDS) for name in ("grade", "decision", *REASON_COLUMNS, "flags")),
]
"""All null but `flags` for a quarantined row."""

PROVENANCE_FIELDS = [
    pa.field("rescore", pa.bool_()),
    pa.field("source", WORDS),
    pa.field("scored_at", pa.timestamp("ms", tz="UTC")),
]
"""What the ledger adds. `model_version` and `batch` are in its folders' names."""

RESERVED_NAMES = {
    POSITION,
    MODEL_VERSION,
    "batch",
    *(field.name for field in (*DECISION_FIELDS, *PROVENANCE_FIELDS)),
}


class Move(BaseModel):
    before: str
    after: str
    rows: int


class ScoreSummary(BaseModel):
    validation: ValidationSummary
    quarantine: str | None
    decisions: dict[str, int]
    flagged: int
    """Scored rows with a No Information value."""
    notices: list[str] = []
    rescores: int = 0
    grade_migration: list[Move] = []
    """Against the previous score of the same id; it includes those that did not move."""
    changed_decisions: list[Move] = []

    @property
    def has_decisions_of_record(self) -> bool:
        return self.rescores < sum(self.decisions.values())


class BatchRecord(Record):
    """One received file as one version scored it, under one contract."""

    sequence: int
    """The order in which batches entered the ledger."""
    batch: str
    """Its folder's name: that of `received`, with a suffix if the version had scored it before."""
    received: str
    """The name of the received file that holds the inputs."""
    content: str
    source: str
    model_version: int
    id_column: str | None
    date_column: str | None
    scored_at: dt.datetime
    policy: Policy
    contract: Contract
    summary: ScoreSummary
    files: dict[str, str]
    """The SHA-256 of each part."""
    withdrawn: bool = False
    reasons_by_level: bool = False
    """False where each reason is only its attribute's name or set wording, as they once were."""
