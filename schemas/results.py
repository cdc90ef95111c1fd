"""What the flows and commands return."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from oddsmith.schemas.policy import Policy
from oddsmith.schemas.scores import ScoreSummary
from oddsmith.schemas.version import Lineage, Manifest


class TrainingResult(BaseModel):
    trained: bool
    """False where a version was already built from this data and these settings."""
    manifest: Manifest
    recalibration: Manifest | None
    lineage: Lineage
    """Of this run, which may have seen files that the version did not."""
    champion: int | None
    cutoff_pd: float
    cutoff_score: float
    approval_rate_of: Literal["applicants", "booked loans"] | None
    """Whom `decisions.approval_rate` is a rate of, where it is set."""
    report: Path
    held: dict[str, str] = {}


class ScoringResult(BaseModel):
    model_version: int
    policy: Policy
    scored: list[ScoreSummary] = []
    already_scored: int = 0
    arriving: list[str] = []
    refused: dict[str, str] = {}
    held: dict[str, str] = {}
    """Why each file is held, by the name that `accept` and `withdraw` take."""
    notices: list[str] = []
    out: Path | None = None


class ErasureResult(BaseModel):
    """It names the applicants, so it is for the terminal alone."""

    erased: list[str]
    erased_before: list[str]
    not_found: list[str]
    rows: int
    versions: list[int]
    """Those whose samples held one of them."""


class AcceptanceResult(BaseModel):
    file: str
    kind: str
    batch: str
    was: Literal["held", "withdrawn", "in use"]


class WithdrawalResult(BaseModel):
    file: str
    kind: str
    batch: str
    withdrawn_before: bool = False
    scores: int = 0
    """Taken out of the ledger."""
    now_of_record: int = 0
    """Later scores of the same keys, which have become the decisions of record."""
    trained: list[int] = []
    """The versions that were built with the file."""
