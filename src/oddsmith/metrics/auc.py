"""AUC, its DeLong standard error, and DeLong's paired test. A tie counts as one half."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from oddsmith.common.arrays import Floats
from oddsmith.common.errors import InputError

Z_95, Z_99 = 1.959963984540054, 2.5758293035489004
"""Two-sided."""


@dataclass(frozen=True)
class AucEstimate:
    auc: float
    standard_error: float

    @property
    def interval(self) -> tuple[float, float]:
        """95%, symmetric in log-odds so that it stays between 0 and 1."""
        if not 0 < self.auc < 1:
            return self.auc, self.auc
        centre = special.logit(self.auc)
        spread = Z_95 * self.standard_error / (self.auc * (1 - self.auc))
        return float(special.expit(centre - spread)), float(special.expit(centre + spread))

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @property
    def gini_interval(self) -> tuple[float, float]:
        low, high = self.interval
        return 2 * low - 1, 2 * high - 1


@dataclass(frozen=True)
class DelongResult:
    auc_a: float
    auc_b: float
    statistic: float
    """Chi-squared, with one degree of freedom."""
    p_value: float
    standard_error: float
    """Of the difference between the two AUCs."""


def estimate_auc(
    y: ArrayLike,
    risk: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> AucEstimate:
    """The chance that a bad loan (`y` = 1) has a higher `risk` than a good one.

    `groups` marks rows of one borrower; the error then allows for their dependence.
    """
    bad, weight = _checked_outcomes(y, sample_weight)
    auc, influence = auc_and_influence(bad, risk, weight)
    return AucEstimate(auc, float(np.sqrt(_variance(influence, bad, groups))))


def delong_test(
    y: ArrayLike,
    risk_a: ArrayLike,
    risk_b: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> DelongResult:
    """Test whether two models rank the same loans equally well."""
    bad, weight = _checked_outcomes(y, sample_weight)
    auc_a, influence_a = auc_and_influence(bad, risk_a, weight)
    auc_b, influence_b = auc_and_influence(bad, risk_b, weight)
    variance = _variance(influence_a - influence_b, bad, groups)
    if variance > 0:
        statistic = (auc_a - auc_b) ** 2 / variance
    else:
        statistic = 0.0 if auc_a == auc_b else float("inf")
    p_value = float(special.chdtrc(1, statistic))
    return DelongResult(auc_a, auc_b, statistic, p_value, float(np.sqrt(variance)))


def _checked_outcomes(
    y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[NDArray[np.bool_], Floats]:
    outcomes = np.asarray(y)
    bad = outcomes == 1
    if outcomes.ndim != 1 or not (bad | (outcomes == 0)).all():
        raise InputError("y must be a column of 1 (bad) and 0 (good), with no blanks.")
    weight = np.ones(len(bad)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weight.shape != bad.shape or not (weight >= 0).all():
        raise InputError("sample_weight must hold one number, zero or more, for each outcome.")
    if not (weight @ bad > 0 and weight @ ~bad > 0):
        raise InputError("AUC needs at least one good loan and one bad loan.")
    return bad, weight


def auc_and_influence(
    bad: NDArray[np.bool_], risk: ArrayLike, weight: Floats
) -> tuple[float, Floats]:
    """The AUC, and each row's share of its error: DeLong's structural components, centred."""
    risks = np.asarray(risk, dtype=float)
    if risks.shape != bad.shape or np.isnan(risks).any():
        raise InputError(f"Each of the {len(bad):,} outcomes needs one risk, with no blanks.")
    _, tie = np.unique(risks, return_inverse=True)
    bads, goods = np.bincount(tie, weight * bad), np.bincount(tie, weight * ~bad)
    all_bads, all_goods = bads.sum(), goods.sum()
    goods_below = (np.cumsum(goods) - goods / 2) / all_goods
    bads_above = 1 - (np.cumsum(bads) - bads / 2) / all_bads
    auc = float(bads @ goods_below / all_bads)
    by_class = np.stack([(bads_above - auc) / all_goods, (goods_below - auc) / all_bads], axis=1)
    return auc, weight * by_class[tie, bad.view(np.int8)]


def _variance(influence: Floats, bad: NDArray[np.bool_], groups: ArrayLike | None) -> float:
    if groups is not None:
        # Obuchowski (1997): borrowers, not rows, are the independent units.
        totals = np.bincount(pd.factorize(np.asarray(groups))[0], influence)
        if len(totals) < len(influence):
            return _sum_of_squares(totals.astype(float))
    return _sum_of_squares(influence[bad]) + _sum_of_squares(influence[~bad])


def _sum_of_squares(parts: Floats) -> float:
    if len(parts) < 2:
        return float("inf")
    return float(parts @ parts) * len(parts) / (len(parts) - 1)
