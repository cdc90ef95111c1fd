"""Settings of the boosted model."""

from oddsmith.schemas.section import Section


class BoosterSettings(Section):
    trends_from_card: bool = False
    """Constrain each attribute whose points only rise or only fall on the card."""
    tuning_seconds: float = 0
    """The time budget for tuning by cross-validation; 0 turns tuning off."""
