"""Settings of monitoring."""

from oddsmith.schemas.section import Section


class MonitoringSettings(Section):
    pass
