"""Settings of the points scorecard. Each is the `Scorecard` parameter of the same name."""

from oddsmith.schemas.section import Section


class CardSettings(Section):
    pass
