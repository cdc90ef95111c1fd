"""Settings of training: the split, the served model, the points scale and label maturity."""

from typing import Literal

from pydantic import Field

from oddsmith.schemas.section import Section, Share


class TrainingSettings(Section):
    seed: int = Field(default=0, ge=0, lt=2**31)
    holdout_share: float = Field(default=0.25, gt=0, le=0.5)
    model: Literal["auto", "scorecard", "booster"] = "auto"
    """The model that a version serves."""
    population_bad_rate: Share | None = None
    """The true bad rate, where the file is a sample with another."""
    age_rule: bool = True
    """Applicants of 62 and over score no worse than any younger age, in both models."""


class ScaleSettings(Section):
    odds: float = Field(default=50, gt=0)
    at_points: float = 600
    pdo: float = Field(default=20, gt=0)
    swap_points: bool = False


class OutcomeSettings(Section):
    window_months: int = Field(default=12, ge=0, le=600)
    """How long a loan is watched before its outcome is known."""
    mature_share: float = Field(default=0.95, gt=0, le=1)
    """The share of a cohort's booked loans that need an outcome before it is mature."""
    cohort: Literal["month", "quarter", "year"] = "month"


class RetrainingSettings(Section):
    window_months: int = Field(default=36, ge=1)
    """How far back from the newest mature loan a retraining reaches."""
    promote_automatically: bool = False
    """Promote a challenger that passes the gate without waiting for `promote`."""
