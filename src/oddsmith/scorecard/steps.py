"""Turn a smooth shape into the few steps of a card that never contradicts its own bad rates."""

import numpy as np
from scipy import optimize

from oddsmith.binning.evidence import Outcomes, Tally, span_sums
from oddsmith.binning.optimal import rank_categories
from oddsmith.binning.partition import best_partition
from oddsmith.binning.prebins import PreBins
from oddsmith.binning.rules import LevelRules
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.attributes import Trend

# What a turn in the trend must gain, as a chi-squared and as a share of the whole.
_TURN_COST = 4.0
_TURN_SHARE = 0.01
# Just over one point at 20 points to double the odds.
LEAST_STEP = 0.035
# Smoothing guards a small level, so less is asked of it than in plain binning.
_USUAL_SHARE = 0.01
_TINY = 1e-9


def cut_shape(
    pre: PreBins, shape: Floats, weight: Floats, outcomes: Outcomes, rules: LevelRules
) -> Integers:
    """The level of each ordinary pre-bin: the steps nearest to `shape` in least squares.

    Each step must go the same way as the bad rates on either side of it.
    """
    if not is_adjustable(pre, rules):
        return np.arange(pre.ordinary)
    free = slice(pre.fixed, pre.ordinary)
    tally, shape, weight = pre.tally[free], shape[free], weight[free] + _TINY
    shape = shape - weight @ shape / weight.sum()
    trends: tuple[Trend, ...] = (pre.spec.trend,)
    rank = np.arange(len(shape))
    if pre.kind == "category":
        trends, rank = ("rising",), rank_categories(-shape.round(9), tally.rows)
    elif pre.spec.trend == "auto":
        trends = ("rising", "falling", "peak", "valley")

    spans = tally.merged(rank).spans()
    mass, moment = span_sums(np.array([np.bincount(rank, w) for w in (weight, weight * shape)]))
    mean = moment / np.maximum(mass, _TINY)
    gain = np.where(rules.allow(spans, outcomes, _USUAL_SHARE), moment * mean - _TINY, -np.inf)
    risk, room = -spans.woe(outcomes), max(1, rules.max_levels - pre.fixed)

    def worth(option: tuple[Trend, tuple[Integers, float]]) -> float:
        trend, (_, fit) = option
        return fit * (1 - _TURN_SHARE) - _TURN_COST if trend in ("peak", "valley") else fit

    options = [(trend, best_partition(gain, -mean, risk, trend, room)) for trend in trends]
    _, (level_of_rank, _) = max(options, key=worth)
    return np.append(np.arange(pre.fixed), pre.fixed + level_of_rank[rank])


def is_adjustable(pre: PreBins, rules: LevelRules) -> bool:
    """Whether any of the attribute's levels are left to the data."""
    by_rule = pre.kind == "category" and rules.categories == "each"
    return pre.ordinary - pre.fixed > 1 and not by_rule


def follow_woe(values: Floats, weight: Floats, woe: Floats) -> Floats:
    """The nearest values that never fall as the Weight of Evidence rises."""
    _, rank = np.unique(woe.round(11), return_inverse=True)
    mass = np.bincount(rank, weight + _TINY)
    means = np.bincount(rank, (weight + _TINY) * values) / mass
    return np.asarray(optimize.isotonic_regression(means, weights=mass).x[rank])


def join_small_steps(
    values: Floats, weight: Floats, tally: Tally, adjustable: slice, outcomes: Outcomes
) -> Integers:
    """Each level's new number, once neighbours that would score alike are joined."""
    joined = np.arange(len(values))
    first, last = adjustable.start, adjustable.stop
    while last - first > 1:
        mass = np.bincount(joined, weight + _TINY).astype(np.float64)
        means = np.bincount(joined, (weight + _TINY) * values) / mass
        ordered = follow_woe(means, mass, tally.merged(joined).woe(outcomes))
        steps = np.abs(np.diff(ordered[first:last]))
        if steps.min() >= LEAST_STEP:
            break
        joined[joined > first + steps.argmin()] -= 1
        last -= 1
    return joined
