"""Whether PDs match the bad rate: the level shift, Jeffreys' test and the Brier score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from oddsmith.common.arrays import Floats
from oddsmith.common.errors import InputError

_SMALLEST_PD = 1e-12


@dataclass(frozen=True)
class LevelEstimate:
    observed: float
    """The bad rate."""
    predicted: float
    """The mean PD."""
    standard_error: float
    """Of the bad rate, given the PDs."""

    @property
    def z(self) -> float:
        """Positive where the PDs are too low."""
        return (self.observed - self.predicted) / self.standard_error

    @property
    def odds_ratio(self) -> float:
        """The observed odds of bad over the predicted odds."""
        return float(np.exp(special.logit(self.observed) - special.logit(self.predicted)))


def estimate_level(
    bad: ArrayLike,
    pd: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> LevelEstimate:
    """The bad rate beside the mean PD. `groups` marks rows of one borrower."""
    outcome, chance, weight = _checked(bad, pd, sample_weight)
    observed, predicted = float(weight @ outcome), float(weight @ chance)
    # The spread that the PDs promise is too small just when they are too low, and the spread seen
    # is too small when bads are few, so the larger stands.
    promised = float(np.sqrt(weight**2 @ (chance * (1 - chance))))
    seen = standard_error_of_mean(outcome - chance, sample_weight=weight, groups=groups)
    return LevelEstimate(observed, predicted, max(promised, seen))


def level_shift(bad: ArrayLike, pd: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """What to add to every log-odds of bad so that the mean PD equals the bad rate."""
    outcome, chance, weight = _checked(bad, pd, sample_weight)
    if not (weight @ outcome > 0 and weight @ (1 - outcome) > 0):
        raise InputError("Calibration needs at least one good loan and one bad loan.")
    return calibrating_shift(special.logit(chance), weight, float(weight @ outcome))


def calibrating_shift(log_odds: Floats, weight: Floats, bad_rate: float) -> float:
    """What to add to the log-odds for the weighted mean PD to be `bad_rate`."""
    from scipy import optimize

    share, centre = weight / weight.sum(), special.logit(bad_rate)

    def excess(shift: float) -> float:
        # Not a dot product: BLAS would make the last digits depend on the number of threads.
        return float((share * special.expit(log_odds + shift)).sum() - bad_rate)

    return float(optimize.brentq(excess, centre - log_odds.max() - 1, centre - log_odds.min() + 1))


def jeffreys_p(loans: ArrayLike, bads: ArrayLike, pd: ArrayLike) -> Floats:
    """Near 0 where `pd` is too low for so many bads, and near 1 where it is too high."""
    count, bad = np.asarray(loans, dtype=float), np.asarray(bads, dtype=float)
    return np.asarray(special.betainc(bad + 0.5, count - bad + 0.5, pd), dtype=float)


def jeffreys_interval(loans: ArrayLike, bads: ArrayLike) -> tuple[Floats, Floats]:
    """The 95% interval of a rate."""
    count, bad = np.asarray(loans, dtype=float), np.asarray(bads, dtype=float)
    low, high = (special.betaincinv(bad + 0.5, count - bad + 0.5, p) for p in (0.025, 0.975))
    return np.where(bad > 0, low, 0.0), np.where(bad < count, high, 1.0)


def jeffreys_figures(
    loans: ArrayLike, bad_rate: ArrayLike, mean_pd: ArrayLike
) -> dict[str, Floats]:
    """A bad rate with its interval, and the test of its mean PD, for so many independent loans."""
    rate = np.asarray(bad_rate, dtype=float)
    bads = np.asarray(loans, dtype=float) * rate
    low, high = (np.where(np.isnan(rate), np.nan, end) for end in jeffreys_interval(loans, bads))
    return {
        "mean_pd": np.asarray(mean_pd, dtype=float),
        "bad_rate": rate,
        "bad_rate_low": low,
        "bad_rate_high": high,
        "jeffreys_p": jeffreys_p(loans, bads, mean_pd),
    }


def brier_score(bad: ArrayLike, pd: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    outcome, chance, weight = _checked(bad, pd, sample_weight)
    return float(weight @ (outcome - chance) ** 2)


def standard_error_of_mean(
    values: ArrayLike, *, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
) -> float:
    """With `groups`, borrowers and not rows are the independent units."""
    numbers = np.asarray(values, dtype=float)
    weight = np.ones(len(numbers)) if sample_weight is None else np.asarray(sample_weight, float)
    weight = weight / weight.sum()
    parts = weight * (numbers - weight @ numbers)
    if groups is not None:
        parts = np.bincount(pd.factorize(np.asarray(groups))[0], parts).astype(float, copy=False)
    if len(parts) < 2:
        return float("inf")
    return float(np.sqrt(parts @ parts * len(parts) / (len(parts) - 1)))


def _checked(
    bad: ArrayLike, pd: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """The outcomes, the PDs, and weights that sum to one."""
    outcome, chance = np.asarray(bad, dtype=float), np.asarray(pd, dtype=float)
    if outcome.ndim != 1 or not ((outcome == 0) | (outcome == 1)).all():
        raise InputError("Outcomes must be a column of 1 (bad) and 0 (good), with no blanks.")
    if chance.shape != outcome.shape or not ((chance >= 0) & (chance <= 1)).all():
        raise InputError(f"Each of the {len(outcome):,} outcomes needs one PD between 0 and 1.")
    weight = np.ones(len(outcome)) if sample_weight is None else np.asarray(sample_weight, float)
    if weight.shape != outcome.shape or not ((weight >= 0).all() and weight.sum() > 0):
        raise InputError("Calibration needs at least one loan, and no negative or blank weight.")
    return outcome, chance.clip(_SMALLEST_PD, 1 - _SMALLEST_PD), weight / weight.sum()
