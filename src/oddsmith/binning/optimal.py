"""The levels of the highest Information Value."""

import numpy as np

from oddsmith.binning.credibility import credible_rates
from oddsmith.binning.cuts import MOST_PREBINS
from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.partition import best_partition
from oddsmith.binning.prebins import PreBins
from oddsmith.binning.rules import LevelRules
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.attributes import Trend

# A turn in the trend must raise chi-squared by this much, and by this share.
_TURN_DEVIANCE = 12
_TURN_SHARE = 0.02
_CREDIBLE = 0.3


def optimal_levels(pre: PreBins, outcomes: Outcomes, rules: LevelRules) -> Integers:
    """The level of each ordinary pre-bin."""
    if pre.fixed == pre.ordinary or (pre.kind == "category" and rules.categories == "each"):
        return np.arange(pre.ordinary)
    if pre.kind == "category":
        return _group_categories(pre, outcomes, rules)
    spans = pre.tally[: pre.ordinary].spans()
    trend = pre.spec.trend if pre.spec.trend != "auto" else choose_trend(spans, outcomes)
    return partition(spans, spans.iv(outcomes), trend, outcomes, rules, rules.max_levels)[0]


def partition(
    spans: Tally, gain: Floats, trend: Trend, outcomes: Outcomes, rules: LevelRules, levels: int
) -> tuple[Integers, float]:
    """The allowed partition of the highest gain whose bad rates follow the trend."""
    allowed = np.where(rules.allow(spans, outcomes), gain, -np.inf)
    rate = spans.bads / np.where(spans.weight > 0, spans.weight, 1)
    # Rounding keeps equal bad rates equal, whatever the order of the sums behind them.
    risk = -spans.woe(outcomes).round(11)
    return best_partition(allowed, risk, rate.round(12), trend, levels)


def choose_trend(spans: Tally, outcomes: Outcomes) -> Trend:
    """Rising or falling, unless a turn fits clearly better.

    The choice is made under the default rules, so that loosening a rule can never lower the IV.
    """
    rules, whole = LevelRules(), spans[0, -1]
    if not (whole.goods > 0 and whole.bads > 0):
        return "rising"
    deviance = spans.deviance(float(whole.bads / whole.weight))
    allowed = np.where(rules.allow(spans, outcomes), deviance, -np.inf)
    risk = -spans.woe(outcomes)
    trends: tuple[Trend, ...] = ("rising", "falling", "peak", "valley")
    fit = {t: best_partition(allowed, risk, risk, t, rules.max_levels)[1] for t in trends}
    plain, turning = (max(pair, key=fit.__getitem__) for pair in (trends[:2], trends[2:]))
    return turning if fit[turning] > fit[plain] * (1 + _TURN_SHARE) + _TURN_DEVIANCE else plain


def _group_categories(pre: PreBins, outcomes: Outcomes, rules: LevelRules) -> Integers:
    free = pre.tally[pre.fixed : pre.ordinary]
    if len(free.rows) == 1:
        return np.arange(pre.ordinary)
    rate = free.bads / free.weight
    if len(rate) > rules.max_levels:
        # Among many categories the extremes are mostly luck, so the doubtful stay together.
        believed, credibility = credible_rates(free)
        doubtful = credibility < _CREDIBLE
        if doubtful.any():
            believed[doubtful] = free.bads[doubtful].sum() / free.weight[doubtful].sum()
        rate = believed
    rank = rank_categories(rate, free.rows)
    spans = free.merged(rank).spans()
    room = max(1, rules.max_levels - pre.fixed)
    level_of_rank, _ = partition(spans, spans.iv(outcomes), "rising", outcomes, rules, room)
    return np.append(np.arange(pre.fixed), pre.fixed + level_of_rank[rank])


def rank_categories(risk: Floats, rows: Floats) -> Integers:
    """Ranks from the safest, with neighbours joined where there would be too many to search."""
    _, rank = np.unique(risk, return_inverse=True)
    if rank.max() < MOST_PREBINS:
        return rank
    sizes = np.bincount(rank, rows)
    band = ((sizes.cumsum() - sizes / 2) / sizes.sum() * (MOST_PREBINS - 2)).astype(np.int64)
    # The two extremes stay apart, so that one outstanding category can be a level.
    band[0], band[-1] = -1, MOST_PREBINS
    return np.unique(band, return_inverse=True)[1][rank]
