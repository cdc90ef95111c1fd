"""Estimates of the share of applicants whose decision a fault changes, by which alarms rank."""

import numpy as np
from scipy.special import expit, logit

from oddsmith.common.arrays import Floats
from oddsmith.monitoring.rows import Rows

_QUANTILES = (np.arange(100) + 0.5) / 100


def effect_of_shifts(rows: Rows, shifts: Floats) -> float:
    """Were each applicant's log-odds of bad to move by one of `shifts`, drawn at random."""
    return _crossing(rows, expit(logit(_cutoff(rows)) - shifts))


def effect_of_miscalibration(rows: Rows, bad_rate: float, mean_pd: float) -> float:
    """Were the PDs corrected by the ratio of the observed odds to the predicted."""
    observed, predicted = logit(np.clip([bad_rate, mean_pd], 1e-6, 1 - 1e-6))
    return effect_of_shifts(rows, np.array([observed - predicted]))


def effect_of_weaker_ranking(rows: Rows, gini: float, baseline: float) -> float:
    """Were the PDs drawn towards their mean until they promised only the Gini observed."""
    kept = np.clip(gini / max(baseline, 1e-6), 1e-6, 1)
    mean = np.average(rows.pd, weights=rows.weight)
    return _crossing(rows, np.array([mean + (_cutoff(rows) - mean) / kept]))


def shifts_back(log_odds: Floats, before: Floats, now: Floats) -> Floats:
    """The least moves in log-odds that would restore the levels' counts from `now` to `before`."""
    old, new = (
        np.quantile(log_odds, _QUANTILES, weights=counts, method="inverted_cdf")
        for counts in (before, now)
    )
    return np.asarray(old - new)


def _cutoff(rows: Rows) -> float:
    highest = rows.pd[rows.passes].max() if rows.passes.any() else rows.pd.min() * (1 - 1e-6)
    return float(np.clip(highest, 1e-9, 1 - 1e-9))


def _crossing(rows: Rows, cutoffs: Floats) -> float:
    """The mean share of applicants who lie between the cut-off and one of `cutoffs`."""
    cutoffs = np.sort(cutoffs)
    between = np.bincount(np.searchsorted(cutoffs, rows.pd), rows.weight, len(cutoffs) + 1)
    passing = between.cumsum()[:-1] / rows.weight.sum()
    return float(np.abs(passing - np.average(rows.passes, weights=rows.weight)).mean())
