"""Settings of reject inference."""

from typing import Annotated, Literal

from pydantic import Field

from oddsmith.schemas.section import Section, Share

OddsFactor = Annotated[float, Field(gt=0, le=100)]


class RejectSettings(Section):
    file: str | None = Field(default=None, min_length=1)
    """Declined applicants; a relative path starts at the project folder. Unset, none are used."""
    method: Literal["fuzzy", "parcelling"] = "fuzzy"
    """Count each applicant as part bad and part good, or draw an outcome within score bands."""
    odds_factor: OddsFactor = 2
    """A declined applicant's assumed odds of bad, over those of a booked loan that scores alike."""
    compare: tuple[OddsFactor, ...] = Field(default=(1, 2, 4), max_length=10)
    """The other factors in the sensitivity table. Each costs one more fit of the card."""
    declined_share: Share | None = None
    """The declined as a share of all applicants. Unset, each row of the file is one applicant."""
