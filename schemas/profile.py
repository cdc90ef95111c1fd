"""What a version's attributes looked like in development."""

from pydantic import BaseModel

from oddsmith.schemas.records import Record


class ColumnProfile(BaseModel):
    shares: dict[str, float]
    """Of all rows: the blanks, under "", and each common category or special code, by its key."""
    labels: dict[str, str] = {}
    """A category's spelling, by its key."""
    quantiles: list[float] = []
    """Of the ordinary numbers, evenly spaced."""
    limits: tuple[float, float] | None = None
    """A number beyond these is far from any that was seen."""
    risks: dict[str, float] = {}
    """Each category's mean PD, which gives the categories an order."""
    partners: dict[str, float] = {}
    """The attributes that best predict this one's rank, with their coefficients."""
    agreement: float = 0.0
    """The correlation of that prediction with this attribute's rank."""

    @property
    def is_number(self) -> bool:
        return not self.labels


class Profile(Record):
    rows: int
    columns: dict[str, ColumnProfile]
