"""Measures of ranking that monitoring adds to the AUC."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oddsmith.metrics.auc import Z_95, AucEstimate
from oddsmith.metrics.calibration import standard_error_of_mean
from oddsmith.metrics.curves import cumulative_shares


def estimate_ks(
    y: ArrayLike,
    risk: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> tuple[float, float, float]:
    """The KS statistic and its 95% interval, taking the place of the widest gap as fixed."""
    bad = np.asarray(y) == 1
    weight = np.ones(len(bad)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    curve = cumulative_shares(bad, risk, sample_weight=weight)
    cut, bads, goods = (curve[name].to_numpy() for name in ("risk", "bads", "goods"))
    widest = np.abs(bads - goods).argmax()
    above, rate = np.asarray(risk) >= cut[widest], np.average(bad, weights=weight)
    influence = np.where(bad, (above - bads[widest]) / rate, (goods[widest] - above) / (1 - rate))
    spread = Z_95 * standard_error_of_mean(influence, sample_weight=weight, groups=groups)
    ks = float(abs(bads[widest] - goods[widest]))
    return ks, max(ks - spread, 0.0), min(ks + spread, 1.0)


def ecb_auc_p(baseline_auc: float, now: AucEstimate) -> float:
    """The AUC test of the ECB's validation reporting. It treats the baseline as exact."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(special.ndtr(np.divide(now.auc - baseline_auc, now.standard_error)))


def expected_gini(pd: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The Gini that these loans would have if every PD were true. It needs no outcomes."""
    chance, tie = np.unique(np.asarray(pd, dtype=float), return_inverse=True)
    loans = np.bincount(tie, None if sample_weight is None else np.asarray(sample_weight, float))
    bads, goods = loans * chance, loans * (1 - chance)
    return float(2 * bads @ (np.cumsum(goods) - goods / 2) / (bads.sum() * goods.sum()) - 1)
