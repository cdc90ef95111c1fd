"""Settings that turn a PD into a grade and a decision."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from oddsmith.schemas.section import Section, Share

_CUTOFF_RULES = ("cutoff_pd", "cutoff_score", "approval_rate", "bad_rate", "cost_ratio")
_HIGHEST_PDS = (0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 1.0)
_MASTER_SCALE = dict(zip("ABCDEFGHIJ", _HIGHEST_PDS, strict=True))


class DecisionSettings(Section):
    cutoff_pd: Share | None = None
    """The highest PD that is not declined."""
    cutoff_score: float | None = None
    """The riskiest score that is not declined."""
    approval_rate: Share | None = None
    """The share of the first version's development loans that the cut-off passes."""
    bad_rate: Share | None = None
    """The expected bad rate among those that it passes."""
    cost_ratio: float | None = Field(default=None, gt=0)
    """The cost of approving a bad loan over that of declining a good one."""
    refer_pd: Share | None = None
    """An applicant who passes the cut-off with a PD above this is referred."""
    reasons_against: Literal["cutoff", "average"] = "cutoff"
    grades: dict[str, float] = Field(default=_MASTER_SCALE)
    """The master scale: each grade's highest PD."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(chosen := [rule for rule in _CUTOFF_RULES if getattr(self, rule) is not None]) > 1:
            raise ValueError(f"{' and '.join(chosen)} both set the cut-off; keep one")
        bounds = [0, *self.grades.values()]
        if bounds[-1] != 1 or any(low >= high for low, high in pairwise(bounds)):
            raise ValueError("grades must list rising PDs that end at 1")
        return self
