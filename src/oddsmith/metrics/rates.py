"""Rates among some loans, with intervals that allow for weights and for recurring borrowers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.metrics.auc import Z_95
from oddsmith.metrics.calibration import jeffreys_figures, jeffreys_interval, standard_error_of_mean


@dataclass(frozen=True)
class Rate:
    value: float
    loans: float
    """The number of independent, unweighted loans that would give as sure a figure."""

    @property
    def interval(self) -> tuple[float, float]:
        """Jeffreys' 95% interval."""
        low, high = jeffreys_interval(self.loans, self.loans * self.value)
        return float(low), float(high)

    def ratio_interval(self, other: "Rate") -> tuple[float, float]:
        """The 95% interval of this rate over another: Katz's, with a half added to each count."""
        hits = np.array([rate.value * rate.loans + 0.5 for rate in (self, other)])
        loans = np.array([self.loans, other.loans]) + 0.5
        centre = hits[0] / loans[0] / (hits[1] / loans[1])
        spread = np.exp(Z_95 * np.sqrt((1 / hits - 1 / loans).sum()))
        ratio = self.value / other.value
        return min(float(centre / spread), ratio), max(float(centre * spread), ratio)


@dataclass(frozen=True)
class ScoredLoans:
    """Loans with outcomes, PDs and positive weights."""

    bad: NDArray[np.bool_]
    pd: Floats
    weight: Floats
    borrower: NDArray[Any] | None = None
    """None where no borrower recurs."""

    def take(self, rows: NDArray[np.bool_]) -> Self:
        places = np.flatnonzero(rows)
        borrower = None if self.borrower is None else self.borrower[places]
        return type(self)(self.bad[places], self.pd[places], self.weight[places], borrower)

    def rate(self, hit: NDArray[np.bool_]) -> Rate:
        """The weighted share of these loans for which `hit` holds."""
        weight, rows = self.weight, len(hit)
        if hit.all() or not hit.any():
            if self.borrower is not None:
                borrower = np.unique(self.borrower, return_inverse=True)[1]
                weight = np.bincount(borrower, weight).astype(float)
            return Rate(float(hit[0]), float(weight.sum() ** 2 / (weight @ weight)))
        value = float(np.average(hit, weights=weight))
        error = standard_error_of_mean(hit, sample_weight=weight)
        if self.borrower is not None:
            error = max(
                error, standard_error_of_mean(hit, sample_weight=weight, groups=self.borrower)
            )
        return Rate(value, max(value * (1 - value) / error**2 * rows / (rows - 1), 1.0))

    def calibration(self) -> dict[str, float]:
        """The bad rate and its interval beside the mean PD, with Jeffreys' test."""
        rate, mean_pd = self.rate(self.bad), float(np.average(self.pd, weights=self.weight))
        figures = jeffreys_figures(rate.loans, rate.value, mean_pd)
        counts = {"loans": len(self.bad), "bads": int(self.bad.sum())}
        return counts | {name: float(figure) for name, figure in figures.items()}
