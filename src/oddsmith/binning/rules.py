"""The constraints on an attribute's levels."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.common.errors import InputError

CategoryLevels = Literal["grouped", "each"]

_STRONG_WOE = 0.5
_STRONG_DEVIANCE = 25


@dataclass(frozen=True)
class LevelRules:
    """The parameters of the same names on `AttributeBinner` and `Scorecard`."""

    max_levels: int = 10
    min_level_share: float | None = None
    min_level_bads: int = 0
    categories: CategoryLevels = "grouped"
    no_answer_level: bool = True
    no_information_level: bool = True

    def __post_init__(self) -> None:
        if not (isinstance(self.max_levels, Integral) and self.max_levels >= 2):
            raise InputError(f"max_levels must be a whole number from 2; it is {self.max_levels}.")
        if not 0 <= (self.min_level_share or 0) < 1:
            raise InputError(f"min_level_share must be from 0 to 1; it is {self.min_level_share}.")
        if self.min_level_bads < 0:
            raise InputError(f"min_level_bads must be 0 or more; it is {self.min_level_bads}.")
        if self.categories not in ("grouped", "each"):
            raise InputError(f'categories must be "grouped" or "each"; it is {self.categories!r}.')

    def allow(
        self, levels: Tally, outcomes: Outcomes, usual_share: float = 0.05
    ) -> NDArray[np.bool_]:
        """Which of these levels are large enough. Sizes count rows, whatever their weight.

        With no `min_level_share`, a level needs `usual_share` of the rows or strong evidence.
        """
        share = levels.rows / len(outcomes.bad)
        enough = (levels.rows > 0) & (levels.bad_rows >= self.min_level_bads)
        if self.min_level_share is not None:
            return enough & (share >= self.min_level_share)
        enough &= levels.rows >= outcomes.few_rows
        strong = (np.abs(levels.woe(outcomes)) >= _STRONG_WOE) & (
            levels.deviance(outcomes.evidence_rate) >= _STRONG_DEVIANCE
        )
        return np.asarray(enough & ((share >= usual_share) | strong))
