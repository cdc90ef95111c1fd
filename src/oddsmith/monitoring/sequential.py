"""A sequential test of whether a measure has left its baseline, with a false-alarm budget.

After each period it weighs every run of periods that ends there. Its thresholds come from
simulated histories of a sound model whose errors have this history's covariance, so they allow for
the baseline's own error, for periods of unequal size and for borrowers who recur.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from oddsmith.common.arrays import Floats
from oddsmith.schemas.settings.monitoring import BUDGET_PERIODS

_LONGEST_RUN = 24
_SIMULATED_HISTORIES = 20_000
_CALM_PERIODS = 3
_CLEAR_Z = 3.0
# The rest is a reserve: errors are only roughly normal, and their covariance is an estimate.
_SPENT_SHARE = 0.5


class Signal(NamedTuple):
    """The positions of the first period that looks affected, and of the one that settled it."""

    since: int
    raised: int


@dataclass(frozen=True)
class Episode:
    """Positions among the periods."""

    since: int
    raised: int
    last: int
    open: bool
    escalations: tuple[Signal, ...] = ()

    @property
    def latest_stage(self) -> slice:
        """The periods since the last escalation, or else all."""
        return slice(self.escalations[-1].since if self.escalations else self.since, self.last + 1)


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
        """The alarm episodes: the gap is significantly above zero, and at least `material`.

        One ends after three periods in a row under both the material size and half the gap that
        raised it. It escalates when the gap grows, significantly, by `material` again.
        """
        found: list[Episode] = []
        start = 0
        while signal := self._first_signal(gaps, material, start):
            raised = signal.raised
            since, sharply = self._onset(gaps, material, start, raised)
            run = slice(signal.since, raised + 1)
            calm = gaps < min(material, np.average(gaps[run], weights=self._precision[run]) / 2)
            ends = range(raised + _CALM_PERIODS, len(gaps))
            end = next((e for e in ends if calm[e + 1 - _CALM_PERIODS : e + 1].all()), None)
            start = len(gaps) if end is None else end + 1 - _CALM_PERIODS
            worse = [Signal(sharply, raised)] if since < sharply else []
            worse += self._escalations(gaps[:start], material, signal)
            found.append(Episode(since, raised, start - 1, end is None, tuple(worse)))
        return found

    def _onset(self, gaps: Floats, material: float, start: int, raised: int) -> tuple[int, int]:
        """Where a clear and material gap began, and where the gap now seen most likely did.

        The signal's own run starts too late: the baseline's error hides what more periods add.
        """

        def likeliest(stop: int) -> tuple[int, float, float]:
            precision = self._precision[start:stop][::-1]
            gap = np.cumsum(precision * gaps[start:stop][::-1]) / precision.cumsum()
            z = gap * np.sqrt(precision.cumsum())
            return stop - 1 - int(z.argmax()), gap[z.argmax()], z.max()

        since = sharply = likeliest(raised + 1)[0]
        while since > start:
            earlier, gap, z = likeliest(since)
            if z < _CLEAR_Z or gap < material:
                break
            since = earlier
        return since, sharply

    def _escalations(self, gaps: Floats, material: float, told: Signal) -> Iterator[Signal]:
        """Each run since the last signal is set against the periods from that signal up to it."""
        for last in range(told.raised + 1, len(gaps)):
            run, means, _ = self._runs(told.raised + 1, last)
            span = slice(told.since, last + 1)
            later = np.pad(means, ((0, 0), (run.start - span.start, 0)))
            earlier = (later == 0) * self._precision[span]
            contrasts = later - earlier / earlier.sum(axis=1, keepdims=True)
            variance = ((contrasts @ self._covariance[span, span]) * contrasts).sum(axis=1)
            growth, errors = contrasts @ gaps[span], np.sqrt(variance.clip(0))
            if (since := self._strongest(growth, errors, material, last)) is not None:
                yield (told := Signal(run.start + since, last))

    def _first_signal(self, gaps: Floats, material: float, start: int) -> Signal | None:
        for last in range(start, len(gaps)):
            run, means, errors = self._runs(start, last)
            if (since := self._strongest(means @ gaps[run], errors, material, last)) is not None:
                return Signal(run.start + since, last)
        return None

    def _strongest(self, gap: Floats, errors: Floats, material: float, last: int) -> int | None:
        """The run with the most evidence, if that is enough."""
        errors = np.maximum(errors, 1e-12) * (1 + self._widening * np.abs(gap))
        z = np.where(gap >= material, gap / errors, 0)
        return int(z.argmax()) if z.max() > 0 and z.max() > self._threshold(last) else None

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
