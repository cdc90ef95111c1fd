"""ROC and Lorenz curves, and the Kolmogorov-Smirnov statistic."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def cumulative_shares(
    y: ArrayLike,
    risk: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    most_points: int | None = None,
) -> pd.DataFrame:
    """The shares of `loans`, `bads` and `goods` at or above each `risk`, riskiest first.

    The first row is the origin. ROC is bads against goods, and Lorenz is bads against loans.
    """
    bad = np.asarray(y) == 1
    weight = np.ones(len(bad)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    safety, tie = np.unique(-np.asarray(risk, dtype=float), return_inverse=True)
    shares = {"risk": np.r_[np.inf, -safety]}
    for name, counted in (("loans", weight), ("bads", weight * bad), ("goods", weight * ~bad)):
        running = np.r_[0.0, np.cumsum(np.bincount(tie, counted))]
        shares[name] = running / running[-1]
    curve = pd.DataFrame(shares)
    if most_points is None or len(curve) <= most_points:
        return curve
    kept = np.searchsorted(shares["loans"], np.linspace(0, 1, most_points))
    return curve.iloc[np.unique(kept)].reset_index(drop=True)


def ks_statistic(y: ArrayLike, risk: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The widest gap between the distributions of risk among bads and among goods."""
    curve = cumulative_shares(y, risk, sample_weight=sample_weight)
    return float((curve["bads"] - curve["goods"]).abs().max())
