"""Estimate log-odds by pre-bin without chasing noise. The data sets how much is smoothed."""

import numpy as np
from scipy import special

from oddsmith.binning.evidence import Outcomes
from oddsmith.binning.prebins import PreBins
from oddsmith.common.arrays import Floats

# The prior variances of a shape, averaged by how well each explains the data.
_VARIANCES = np.geomspace(0.04, 3, 12)[:, None] ** 2
_EXTRA_VARIANCE = 1.0
_TAIL_STRETCH = 0.3
_LONGEST_STEP = 1.5
_NO_CURVATURE = 1e-9
_MARGINAL_STEPS = 4


class Smoother:
    """Empirical Bayes estimates of one attribute's log-odds of good.

    The prior for a number is a straight line plus a random walk, both along its ranks. Categories,
    blanks and special codes are independent draws around the attribute's mean.
    """

    def __init__(self, pre: PreBins) -> None:
        self._pre = pre
        self._basis = _walk_basis(pre) if pre.kind == "number" and pre.ordinary > 1 else None

    def alone(self, outcomes: Outcomes) -> Floats:
        """A smoothed Weight of Evidence for each pre-bin."""
        tally, woe = self._pre.tally, np.zeros(self._pre.size)
        for _ in range(_MARGINAL_STEPS):
            risk = special.expit(-woe - np.log(outcomes.goods / outcomes.bads))
            curvature = tally.weight * risk * (1 - risk)
            woe = self.step(woe, tally.weight * risk - tally.bads, curvature, np.zeros_like(woe))
        return woe

    def step(self, table: Floats, gradient: Floats, curvature: Floats, centre: Floats) -> Floats:
        """One Newton step from `table`, drawn towards `centre` plus any constant."""
        weight = curvature + _NO_CURVATURE
        pull = gradient + weight * (table - centre)
        count = self._pre.ordinary
        if self._basis is None:
            ordinary = _shrink_categories(pull[:count], weight[:count])
        else:
            ordinary = _shrink_walk(self._basis, pull[:count], weight[:count])
        mean = weight[:count] @ ordinary / weight[:count].sum()
        extras = (pull[count:] + mean / _EXTRA_VARIANCE) / (weight[count:] + 1 / _EXTRA_VARIANCE)
        change = centre + np.append(ordinary, extras) - table
        return np.asarray(table + change.clip(-_LONGEST_STEP, _LONGEST_STEP))


def _walk_basis(pre: PreBins) -> Floats:
    weight = pre.tally.weight[: pre.ordinary] + _NO_CURVATURE
    rank = ((weight.cumsum() - weight / 2) / weight.sum()).clip(1e-4, 1 - 1e-4)
    # Risk goes on changing far into a tail, where plain ranks hardly move.
    place = (1 - _TAIL_STRETCH) * rank + _TAIL_STRETCH * special.ndtri(rank) / 3.5
    steps = np.tri(len(place), len(place) - 1, -1) * np.sqrt(np.diff(place).clip(min=0))
    return np.column_stack([steps, place])


def _shrink_walk(basis: Floats, pull: Floats, weight: Floats) -> Floats:
    centred = basis - weight @ basis / weight.sum()
    precision, axes = np.linalg.eigh((centred.T * weight) @ centred)
    precision, signal = precision.clip(min=0), pull @ centred @ axes
    kept = _VARIANCES / (1 + _VARIANCES * precision)
    belief = _belief((kept * signal**2 - np.log1p(_VARIANCES * precision)).sum(axis=1))
    return np.asarray(pull.sum() / weight.sum() + centred @ (axes @ (belief @ kept * signal)))


def _shrink_categories(pull: Floats, weight: Floats) -> Floats:
    damping = 1 / (1 + _VARIANCES * weight)
    mean = ((damping @ pull) / (damping @ weight))[:, None]
    surprise = pull - weight * mean
    own = _VARIANCES * damping * surprise
    fit = (own * surprise + mean * (pull + surprise) + np.log(damping)).sum(axis=1)
    return np.asarray(_belief(fit - np.log(damping @ weight)) @ (mean + own))


def _belief(twice_log_likelihood: Floats) -> Floats:
    likelihood = np.exp((twice_log_likelihood - twice_log_likelihood.max()) / 2)
    return np.asarray(likelihood / likelihood.sum())
