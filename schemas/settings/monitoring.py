"""Settings of monitoring: what it takes to raise an alarm, and the segments to report."""

from pydantic import Field

from oddsmith.monitoring.rules import AlarmRules
from oddsmith.schemas.section import Section, Share


class MonitoringSettings(Section):
    false_alarm_budget: float = Field(default=AlarmRules.false_alarm_budget, ge=0.01, le=0.25)
    """The chance of a false Gini alarm in 24 periods. The other alarms share as much again."""
    material_gini_fall: Share = AlarmRules.material_gini_fall
    material_odds_ratio: float = Field(default=AlarmRules.material_odds_ratio, gt=1)
    """Observed over predicted odds of bad, or the reverse."""
    material_psi: float = Field(default=AlarmRules.material_psi, gt=0)
    least_bads: int = Field(default=AlarmRules.least_bads, ge=10)
    """Mature cohorts are pooled until they have this many bad loans, and as many good."""
    least_applicants: int = Field(default=AlarmRules.least_applicants, ge=30)
    """Other cohorts are pooled until they have this many applicants."""
    segments: tuple[str, ...] = ()
    """Columns by whose values every measure is also reported."""

    def rules(self) -> AlarmRules:
        return AlarmRules(**self.model_dump(exclude={"segments"}))
