"""Order attributes by what each adds, and prune those that repeat a stronger one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from oddsmith.binning.evidence import Outcomes
from oddsmith.binning.prebins import PreBins
from oddsmith.common.arrays import Floats
from oddsmith.scorecard.smoothing import Smoother

_CORRELATION_ROWS = 100_000
_CHUNK = 10_000


@dataclass(frozen=True)
class Candidate:
    pre: PreBins
    smoother: Smoother
    woe: Floats
    """The smoothed Weight of Evidence of each pre-bin."""

    @classmethod
    def of(cls, pre: PreBins, outcomes: Outcomes) -> Self:
        smoother = Smoother(pre)
        return cls(pre, smoother, smoother.alone(outcomes))

    @property
    def forced(self) -> bool:
        return self.pre.spec.force == "in"


def rank_and_prune(
    candidates: Sequence[Candidate], outcomes: Outcomes, max_correlation: float
) -> tuple[list[Candidate], dict[str, str]]:
    """Forward selection on the weights of evidence: the order found, and why others were pruned.

    Attributes that are forced in come first and are never pruned.
    """
    candidates = sorted(candidates, key=lambda one: one.pre.name)
    features = [_standardised(one) for one in candidates]
    correlation = _correlations(candidates, features, outcomes)
    # What each attribute says of the outcome, and how it varies, beyond those already taken.
    signal = np.array(
        [-f @ one.pre.tally.bads for f, one in zip(features, candidates, strict=True)]
    )
    remaining = correlation + 1e-3 * np.eye(len(candidates))
    waiting = np.ones(len(candidates), dtype=bool)
    forced = np.array([one.forced for one in candidates], dtype=bool)
    ranked, pruned = [], {}
    while waiting.any():
        pool = np.flatnonzero(waiting & forced if (waiting & forced).any() else waiting)
        best = pool[(signal[pool] / np.sqrt(remaining.diagonal()[pool])).argmax()]
        ranked.append(candidates[best])
        waiting[best] = False
        for twin in np.flatnonzero(waiting & ~forced & (correlation[best] > max_correlation)):
            waiting[twin] = False
            pruned[candidates[twin].pre.name] = (
                f"repeats {candidates[best].pre.name} (correlation {correlation[best, twin]:.2f})"
            )
        explained = remaining[best] / remaining[best, best]
        signal = signal - explained * signal[best]
        remaining -= np.outer(explained, remaining[best])
    return ranked, pruned


def _standardised(one: Candidate) -> Floats:
    share = one.pre.tally.weight / one.pre.tally.weight.sum()
    centred = one.woe - share @ one.woe
    return np.asarray(centred / (np.sqrt(share @ centred**2) or 1.0))


def _correlations(
    candidates: Sequence[Candidate], features: Sequence[Floats], outcomes: Outcomes
) -> Floats:
    rows = outcomes.sample_rows(_CORRELATION_ROWS)
    products = np.zeros((len(candidates), len(candidates)))
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        values = np.empty((len(candidates), len(chunk)))
        for place, (one, feature) in enumerate(zip(candidates, features, strict=True)):
            values[place] = feature.take(one.pre.rows.take(chunk))
        values *= np.sqrt(outcomes.weight[chunk])
        products += values @ values.T
    spread = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    return np.asarray((products / np.outer(spread, spread)).clip(-1, 1))
