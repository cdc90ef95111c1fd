"""The test that keeps noise off the card. It sees only pre-bins, which never saw the outcome."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.prebins import PreBins

_COARSE_BINS = 6
_ANY_SIGNAL = 0.01
_FALSE_DISCOVERIES = 0.05
_WEAKEST = 0.1


def p_value(pre: PreBins, outcomes: Outcomes) -> float:
    """The chance of so strong a link with the outcome in pure noise.

    Several tests look for different shapes, and share the error rate between them.
    """
    rate, tally = outcomes.evidence_rate, pre.tally
    if pre.kind == "category":
        overall = _independence(tally, rate)
        if np.count_nonzero(tally.rows) <= 2:
            return overall
        return min(1.0, overall / 0.8, _best_split(tally, outcomes) / 0.2)
    ordinary, extras = tally[: pre.ordinary], tally[pre.ordinary :]
    if np.count_nonzero(tally.rows) <= 2:
        return _independence(tally, rate)
    rank = (ordinary.weight.cumsum() - ordinary.weight / 2) / (ordinary.weight.sum() or 1)
    coarse = ordinary.merged((rank * _COARSE_BINS).astype(np.int64))
    overall = _independence(Tally(np.hstack([coarse.sums, extras.sums])), rate)
    splits = Tally(np.hstack([ordinary.sums.cumsum(axis=1), extras.sums]))
    spread = ordinary.weight @ (rank - 0.5) ** 2 * rate * (1 - rate)
    trend = special.chdtrc(1, (ordinary.bads @ (rank - 0.5)) ** 2 / spread) if spread > 0 else 1
    return float(min(1.0, trend / 0.6, overall / 0.2, _best_split(splits, outcomes) / 0.2))


def significant(p_values: Mapping[str, float]) -> set[str]:
    """The attributes that pass, with the share of false discoveries held down.

    This is the adaptive step-down of Gavrilov, Benjamini and Sarkar (2009): the more attributes
    prove real, the less is asked of the next. The first must pass a stricter test.
    """
    count, passed = len(p_values), set[str]()
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__), start=1):
        bar = rank * _FALSE_DISCOVERIES / (count + 1 - rank * (1 - _FALSE_DISCOVERIES))
        if p_values[name] > (_ANY_SIGNAL / count if rank == 1 else min(bar, _WEAKEST)):
            break
        passed.add(name)
    return passed


def _independence(cells: Tally, rate: float) -> float:
    cells = cells[cells.rows > 0]
    if len(cells.rows) < 2:
        return 1.0
    pearson = ((cells.bads - cells.weight * rate) ** 2 / cells.weight).sum() / (rate * (1 - rate))
    # Each statistic is too eager on some kinds of sparse table, so the smaller one counts.
    return float(special.chdtrc(len(cells.rows) - 1, min(pearson, cells.deviance(rate).sum())))


def _best_split(sides: Tally, outcomes: Outcomes) -> float:
    """The best of several sets of rows against all the rest, with Bonferroni's correction."""
    rows = len(outcomes.bad)
    sides = sides[(sides.rows > 0) & (sides.rows < rows)]
    if len(sides.rows) == 0:
        return 1.0
    whole = np.array([[rows], [0], [outcomes.goods], [outcomes.bads]])
    rest = Tally((whole - sides.sums).clip(min=0))
    deviance = sides.deviance(outcomes.evidence_rate) + rest.deviance(outcomes.evidence_rate)
    return float(special.chdtrc(1, deviance.max()) * len(sides.rows))
