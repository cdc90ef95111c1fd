"""Settings of the boosted model."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from oddsmith.schemas.section import Section


class BoosterSettings(Section):
    """After the first two, each is the `BoostedClassifier` parameter of the same name."""

    trends_from_card: bool = False
    """Constrain each attribute whose points only rise or only fall on the card."""
    tuning_seconds: NonNegativeFloat = 0
    """The time budget for tuning by cross-validation; 0 turns tuning off."""
    max_depth: PositiveInt | None = None
    """The most splits from a tree's root to a leaf. Unset, it is chosen from the data."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of each tree that is kept. Unset, it rises with the number of loans."""
    min_leaf_rows: PositiveInt | None = None
    """The fewest loans in a leaf. Unset, it is chosen from the data."""
    l2: NonNegativeFloat | None = None
    """The penalty on the square of a leaf's value. Unset, it is chosen from the data."""
    max_trees: PositiveInt | None = None
    """The most boosting rounds. Early stopping usually ends sooner."""
