"""How far one distribution over levels has moved from another. Levels run along the last axis."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oddsmith.common.arrays import Floats


def stability_terms(before: ArrayLike, now: ArrayLike) -> Floats:
    """Each level's part of the stability index (PSI, or CSI for an attribute), from counts.

    A level that is empty on one side counts as half a row there, so that two samples with no
    level in common are far apart, and not equal. The terms are NaN where a sample is empty.
    """
    first, second = np.asarray(before, dtype=float), np.asarray(now, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        rows_before, rows_now = first.sum(-1, keepdims=True), second.sum(-1, keepdims=True)
        old, new = first / rows_before, second / rows_now
        old, new = (
            np.where(old == 0, np.minimum(0.5 / rows_before, new), old),
            np.where(new == 0, np.minimum(0.5 / rows_now, old), new),
        )
        return np.where(old == new, 0.0, (new - old) * np.log(new / old))


def same_distribution_p(before: ArrayLike, now: ArrayLike) -> Floats:
    """The G-test that two samples of counts come from one distribution."""
    table = np.stack(np.broadcast_arrays(np.asarray(before, float), np.asarray(now, float)))
    both = table.sum(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = table.sum(-1, keepdims=True) * both / both.sum(-1, keepdims=True)
    statistic = 2 * special.rel_entr(table, expected).sum((0, -1))
    freedom = np.maximum((both > 0).sum(-1) - 1, 1)
    return np.asarray(special.chdtrc(freedom, np.maximum(statistic, 0)))
