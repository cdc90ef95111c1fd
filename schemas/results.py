"""What the training and rescoring flows return."""

from pathlib import Path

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
    report: Path


class ScoringResult(BaseModel):
    model_version: int
    policy: Policy
    scored: list[ScoreSummary] = []
    already_scored: int = 0
    arriving: list[str] = []
    refused: dict[str, str] = {}
    out: Path | None = None
