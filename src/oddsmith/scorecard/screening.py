"""The test that keeps noise off the card. It sees only pre-bins, which never saw the outcome."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import special

from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.prebins import PreBins

_COARSE_BINS = 6
_ANY_NOISE = 0.01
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
    """The attributes that pass.

    Clear cases pass by Holm's test. The doubtful rest get a hearing only if, taken together, they
    cannot be noise (Fisher's test). The adaptive step-down of Gavrilov, Benjamini and Sarkar then
    holds down their share of false discoveries.
    """
    names = sorted(p_values, key=p_values.__getitem__)
    p, count = np.array([p_values[name] for name in names]), len(names)
    rank = np.arange(1, count + 1)
    passed = _leading(p <= _ANY_NOISE / (count + 1 - rank))
    rest = p[passed:]
    if len(rest) and special.chdtrc(2 * len(rest), -2 * np.log(rest).sum()) <= _ANY_NOISE:
        bar = rank * _FALSE_DISCOVERIES / (count + 1 - rank * (1 - _FALSE_DISCOVERIES))
        passed = _leading(p <= np.minimum(bar, _WEAKEST))
    return set(names[:passed])


def _leading(passes: NDArray[np.bool_]) -> int:
    return int(passes.cumprod().sum())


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
