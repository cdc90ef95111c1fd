"""A sequential test of whether a measure has left its baseline, with a false-alarm budget.

After each period it weighs every run of periods that ends there. Its thresholds come from
simulated histories of a sound model whose errors have this history's covariance, so they allow for
the baseline's own error, for periods of unequal size and for borrowers who recur.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from oddsmith.common.arrays import Floats
from oddsmith.schemas.settings.monitoring import BUDGET_PERIODS

_LONGEST_RUN = 24
_SIMULATED_HISTORIES = 20_000
_CALM_PERIODS = 3
# The rest is a reserve: errors are only roughly normal, and their covariance is an estimate.
_SPENT_SHARE = 0.5


@dataclass(frozen=True)
class Episode:
    """Positions among the periods."""

    since: int
    raised: int
    last: int
    open: bool


class SequentialTest:
    """`precision` weighs the periods of a run, and `covariance` is that of their gaps.

    Where errors grow with the gap, `widening` is their relative growth for each unit of it.
    """

    def __init__(
        self, precision: Floats, covariance: Floats, budget: float, *, widening: float = 0.0
    ) -> None:
        self._widening = widening
        self._precision, self._covariance, self._budget = precision, covariance, budget
        self._thresholds: list[float] = []
        self._simulation = self._simulate_thresholds()

    def episodes(self, gaps: Floats, material: float) -> list[Episode]:
        """The spells in which the gap is significantly above zero, and at least `material`.

        A spell ends after three periods in a row under both the material size and half the gap
        that began it.
        """
        found: list[Episode] = []
        start = 0
        while signal := self._first_signal(gaps, material, start):
            since, raised = signal
            run = slice(since, raised + 1)
            calm = gaps < min(material, np.average(gaps[run], weights=self._precision[run]) / 2)
            ends = range(raised + _CALM_PERIODS, len(gaps))
            end = next((e for e in ends if calm[e + 1 - _CALM_PERIODS : e + 1].all()), None)
            if end is None:
                return [*found, Episode(since, raised, len(gaps) - 1, open=True)]
            found.append(Episode(since, raised, end - _CALM_PERIODS, open=False))
            start = end + 1 - _CALM_PERIODS
        return found

    def _first_signal(self, gaps: Floats, material: float, start: int) -> tuple[int, int] | None:
        for last in range(start, len(gaps)):
            run, means, errors = self._runs(start, last)
            gap = means @ gaps[run]
            z = np.where(gap >= material, gap / (errors * (1 + self._widening * np.abs(gap))), 0)
            if z.max() > 0 and z.max() > self._threshold(last):
                return run.start + int(z.argmax()), last
        return None

    def _runs(self, start: int, last: int) -> tuple[slice, Floats, Floats]:
        """For each run that ends at `last`: the weights of its mean, and that mean's error."""
        run = slice(max(start, last + 1 - _LONGEST_RUN), last + 1)
        means = np.triu(np.tile(self._precision[run], (run.stop - run.start, 1)))
        means /= means.sum(axis=1, keepdims=True)
        return run, means, np.sqrt(((means @ self._covariance[run, run]) * means).sum(axis=1))

    def _threshold(self, period: int) -> float:
        while len(self._thresholds) <= period:
            self._thresholds.append(next(self._simulation))
        return self._thresholds[period]

    def _simulate_thresholds(self) -> Iterator[float]:
        """Each period's threshold stops an equal share of the histories that are still quiet.

        The seed is fixed and the factor is triangular, so no later period moves an earlier one.
        """
        periods = len(self._precision)
        ridge = 1e-9 * np.diag(np.diag(self._covariance))
        factor = np.linalg.cholesky(self._covariance + ridge).astype(np.float32)
        noise = np.random.default_rng(0).standard_normal(
            (periods, _SIMULATED_HISTORIES), dtype=np.float32
        )
        gaps, quiet = factor @ noise, np.ones(_SIMULATED_HISTORIES, dtype=bool)
        for last in range(periods):
            run, means, errors = self._runs(0, last)
            highest = ((means / errors[:, None]).astype(np.float32) @ gaps[run]).max(axis=0)
            share = _SPENT_SHARE * self._budget / BUDGET_PERIODS
            threshold = float(np.quantile(highest[quiet], 1 - share, method="weibull"))
            quiet &= highest <= threshold
            yield threshold


def dependence(influences: Sequence[Floats], borrowers: Sequence[NDArray[np.intp]]) -> Floats:
    """The covariance of the periods' errors, over what independent rows would give each period.

    `influences` are each row's share of its period's error. A borrower's shares add up, within a
    period and across periods; with no borrower twice, the result is the identity.
    """
    sizes = np.array([np.linalg.norm(influence) for influence in influences])
    period = np.repeat(np.arange(len(sizes)), [len(influence) for influence in influences])
    shares = np.concatenate(influences) / np.where(sizes > 0, sizes, 1)[period]
    by_borrower = sparse.csr_array((shares, (period, pd.factorize(np.concatenate(borrowers))[0])))
    products: Floats = (by_borrower @ by_borrower.T).toarray()
    np.fill_diagonal(products, np.maximum(products.diagonal(), 1))
    return products
