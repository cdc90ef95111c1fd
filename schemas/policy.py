"""The cut-offs and grades in force, which are recorded with every decision."""

from dataclasses import dataclass, field
from typing import Literal

APPROVE, REFER, DECLINE = DECISIONS = ("approve", "refer", "decline")
"""Only the first is an approval. A referral becomes a loan only if a file says so."""


@dataclass(frozen=True)
class Limits:
    """A number beyond these is far from any that a model has seen, unless it is one of its
    codes."""

    low: float
    high: float
    codes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Policy:
    cutoff_pd: float
    """The highest PD that is not declined."""
    grades: dict[str, float]
    """Each grade's highest PD, safest first."""
    refer_pd: float | None = None
    reasons_against: Literal["cutoff", "average"] = "cutoff"
    limits: dict[str, Limits] = field(default_factory=dict)

    @property
    def highest_approved_pd(self) -> float:
        return min(self.cutoff_pd, self.refer_pd or 1)
