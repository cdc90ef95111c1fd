"""The cut-offs and grades in force, which are recorded with every decision."""

from dataclasses import dataclass, field
from typing import Literal

APPROVE, REFER, DECLINE = DECISIONS = ("approve", "refer", "decline")
"""Only the first is an approval. A referral becomes a loan only if a file says so."""


@dataclass(frozen=True)
class Policy:
    cutoff_pd: float
    """The highest PD that is not declined."""
    grades: dict[str, float]
    """Each grade's highest PD, safest first."""
    refer_pd: float | None = None
    reasons_against: Literal["cutoff", "average"] = "cutoff"
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By attribute. A number beyond these is far from any that the model has seen."""

    @property
    def highest_approved_pd(self) -> float:
        return min(self.cutoff_pd, self.refer_pd or 1)
