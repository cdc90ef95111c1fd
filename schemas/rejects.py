"""What reject inference assumed, and how much the card hangs on it."""

from pydantic import BaseModel


class Sensitivity(BaseModel):
    """The card under one assumption, against a card built from the booked loans alone.

    Figures are over the development loans and the declined. Points are on the scale of the
    booked-only card.
    """

    odds_factor: float
    declined_bad_rate: float
    """As inferred."""
    booked_shift: float
    """The mean change in a booked loan's score."""
    declined_shift: float
    swapped: float
    """The share of applicants decided otherwise, when both cards pass as many as were booked."""
    most_moved: str | None
    """The attribute whose points change most; None where neither card has one."""
    most_moved_points: float
    """The mean size of that change."""


class RejectInference(BaseModel):
    source: str
    method: str
    odds_factor: float
    declined: int
    """The declined applicants that the models learned from."""
    also_booked: int
    """Left out, because a loan with a real outcome has the same id."""
    other_period: int
    """Left out, because they applied before or after the development loans."""
    declined_share: float
    """Of the weight that the models learned from."""
    booked_bad_rate: float
    not_collected: list[str]
    """Attributes left out of both models, because the declined lack them."""
    sensitivity: list[Sensitivity]
    """In rising order of `odds_factor`, the one in force included."""
