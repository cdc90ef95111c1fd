"""Settings of the points scorecard. Each is the `Scorecard` parameter of the same name."""

from typing import Literal

from pydantic import Field

from oddsmith.schemas.section import Section


class CardSettings(Section):
    max_levels: int = Field(default=10, ge=2)
    """The most intervals or groups of categories for an attribute."""
    min_level_share: float | None = Field(default=None, ge=0, lt=1)
    """The least share of rows in a level. Unset: 5%, or less where the evidence is strong."""
    min_level_bads: int = Field(default=0, ge=0)
    """The least number of bad loans in a level."""
    categories: Literal["grouped", "each"] = "grouped"
    """Group categories by risk, or give each a level."""
    no_answer_level: bool = True
    """False removes the No Answer level; such values then count as No Information."""
    no_information_level: bool = True
    """False removes the No Information level; such values then take the riskiest level."""
    max_attributes: int | None = Field(default=None, ge=1)
    """The most attributes on the card."""
    max_correlation: float = Field(default=0.9, gt=0, le=1)
    """Of two attributes whose weights of evidence correlate more than this, the weaker goes."""
    contribution: Literal["levels", "woe", "means"] = "levels"
    """One coefficient for each level, for each attribute's WoE, or for each raw number."""
    scaling: Literal["pdo", "max_points"] = "pdo"
    """Points to double the odds, or the strongest attribute running from 0 to `max_points`."""
    max_points: float = Field(default=100, gt=0)
    """The strongest attribute's range under Max Points scaling."""
    maximum_for_no_answer: bool = False
    """Score No Answer as the attribute's safest level and not its riskiest."""
    whole_points: bool = True
    """Round the points to whole numbers."""
