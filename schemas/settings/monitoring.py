"""Settings of monitoring: what it takes to raise an alarm, and the segments to report."""

from pydantic import Field

from oddsmith.schemas.section import Section, Share

BUDGET_PERIODS = 24
"""A false-alarm budget is the chance of an alarm in this many periods of a sound model."""


class MonitoringSettings(Section):
    false_alarm_budget: float = Field(default=0.05, ge=0.01, le=0.25)
    """The chance of a false Gini alarm in 24 periods. The other alarms share as much again."""
    material_gini_fall: Share = 0.05
    material_odds_ratio: float = Field(default=1.25, gt=1)
    """Observed over predicted odds of bad, or the reverse."""
    material_psi: float = Field(default=0.25, gt=0)
    least_bads: int = Field(default=20, ge=10)
    """Mature cohorts are pooled until they have, or should have, this many bads and goods."""
    least_applicants: int = Field(default=100, ge=30)
    """Other cohorts are pooled until they have this many applicants."""
    segments: tuple[str, ...] = ()
    """Columns by whose values every measure is also reported."""
