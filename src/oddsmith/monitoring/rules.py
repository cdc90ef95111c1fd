"""What it takes to raise an alarm."""

from dataclasses import dataclass

BUDGET_PERIODS = 24
"""A false-alarm budget is the chance of an alarm in this many periods of a sound model."""


@dataclass(frozen=True)
class AlarmRules:
    false_alarm_budget: float = 0.05
    """The Gini alarm's. Calibration and population alarms have half as much each."""
    material_gini_fall: float = 0.05
    material_odds_ratio: float = 1.25
    material_psi: float = 0.25
    least_bads: int = 20
    """Mature cohorts are pooled until they have, or should have, this many bads and goods."""
    least_applicants: int = 100
    """Other cohorts are pooled until they have this many applicants."""
