"""Candidate cuts: short numbers near the quantiles, chosen without sight of the outcome."""

import math

import numpy as np

from oddsmith.common.arrays import Floats

MOST_PREBINS = 64
_QUANTILES = 32
# Risk often hides in a thin tail, so the tails are cut finer.
_TAILS = np.array([0.001, 0.0025, 0.005, 0.01, 0.02])
_SHARES = np.concatenate([_TAILS, np.arange(1, _QUANTILES) / _QUANTILES, 1 - _TAILS[::-1]])
_GAPS = np.diff(_SHARES, prepend=0, append=1)
# A cut may stray this share of the rows from its quantile, to land on a rounder number.
_SLACK = 0.3 * np.minimum(_GAPS[:-1], _GAPS[1:])
_SHORT_DIGITS, _REACH = 4, 0.003


def candidate_cuts(values: Floats) -> list[float]:
    """Rising cuts for finite `values`. A value that many rows share gets an interval to itself."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MOST_PREBINS:
        below = np.arange(len(distinct) - 1)
        above = below + 1
    else:
        common = counts > len(values) / _QUANTILES
        ranks = np.cumsum(np.minimum(counts, len(values) / _QUANTILES))
        below = np.searchsorted(ranks, (_SHARES - _SLACK) * ranks[-1]).clip(max=len(ranks) - 2)
        above = np.searchsorted(ranks, (_SHARES + _SLACK) * ranks[-1]).clip(min=below + 1)
        edges = np.flatnonzero(common[:-1] | common[1:])
        below, above = np.append(below, edges), np.append(above, edges + 1)
    found = []
    for lower, upper in zip(below.tolist(), above.tolist(), strict=True):
        low, high = float(distinct[lower]), float(distinct[upper])
        cut = shortest_between(low, high)
        if float(f"{cut:.{_SHORT_DIGITS}g}") != cut:
            # Values this close, such as 0.85 and 0.8500001, stay together beside the commoner.
            reach = _REACH * min(abs(cut), float(distinct[-1] / 2 - distinct[0] / 2) * 2)
            if counts[lower] >= counts[upper]:
                cut = shortest_between(low, max(high, low + reach))
            else:
                cut = shortest_between(min(low, high - reach), high)
        if distinct[0] < cut <= distinct[-1]:
            found.append(cut)
    cuts = np.unique(found)
    # Two cuts with no value between them would make an empty interval.
    _, first = np.unique(np.searchsorted(distinct, cuts), return_index=True)
    return [float(cut) for cut in cuts[first]]


def shortest_between(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    coarsest = -math.floor(math.log10(max(abs(low), abs(high))))
    for decimals in range(max(coarsest, -307), coarsest + 16):
        for near in (middle, high):
            if low < (cut := round(near, decimals)) <= high:
                return cut
    return high


def print_number(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number)).removesuffix(".0")
