"""The straight line between a score and the log-odds of a good loan."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from oddsmith.common.errors import InputError


@dataclass(frozen=True)
class ScoreScale:
    """score = offset + factor * ln(odds of good). A negative factor makes higher riskier."""

    offset: float
    factor: float

    @classmethod
    def from_pdo(
        cls, *, odds: float, at_points: float, pdo: float, swap_points: bool = False
    ) -> Self:
        """Odds of `odds` to 1 score `at_points`, and the odds double every `pdo` points."""
        if not (odds > 0 and pdo > 0):
            raise InputError(f"odds and pdo must be above zero; they are {odds} and {pdo}.")
        factor = (-pdo if swap_points else pdo) / math.log(2)
        return cls(at_points - factor * math.log(odds), factor)

    def score_of_log_odds(self, log_odds_of_bad: ArrayLike) -> NDArray[np.float64]:
        return self.offset - self.factor * np.asarray(log_odds_of_bad, dtype=np.float64)

    def log_odds_of_score(self, score: ArrayLike) -> NDArray[np.float64]:
        """The log-odds of bad."""
        return (self.offset - np.asarray(score, dtype=np.float64)) / self.factor

    def pd_of_score(self, score: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(special.expit(self.log_odds_of_score(score)))

    def score_of_pd(self, pd: ArrayLike) -> NDArray[np.float64]:
        return self.score_of_log_odds(special.logit(pd))


def default_cutoff(bad_rate: float) -> float:
    """The PD at which the odds of a bad loan are twice the portfolio's."""
    return 2 * bad_rate / (1 + bad_rate)


def shifted_pd(pd: ArrayLike, shift: float) -> NDArray[np.float64]:
    """The PD whose log-odds are higher by `shift`."""
    return np.asarray(special.expit(special.logit(pd) + shift))
