"""The holdout under the same cut-off as the loans being monitored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.common.arrays import Floats
from oddsmith.metrics.auc import AucEstimate, auc_and_influence, estimate_auc
from oddsmith.metrics.curves import ks_statistic
from oddsmith.monitoring.rows import Rows

_LEAST_OF_EACH_CLASS = 10
_CLEAR_SHORTFALL = 3.0


@dataclass(frozen=True)
class Expectation:
    """How a sound model ranks loans like those of a period."""

    estimate: AucEstimate
    ks: float
    bad_variance: float
    """What one bad loan adds to the AUC's variance, before dividing by their number."""
    good_variance: float


class Baseline:
    def __init__(self, holdout: Rows) -> None:
        loans = holdout.with_outcomes
        self._loans = loans.take(np.argsort(loans.pd))

    def like(self, loans: Rows) -> Expectation | None:
        """None where too few of the holdout's loans are like these.

        Declining the riskiest lowers the Gini of the rest, with no change in the model. So the
        holdout's loans beyond the riskiest of `loans` are left out, and those beyond the cut-off
        count only as much as they do among `loans`, where they are overrides.
        """
        if not len(self._loans):
            return None
        weight = self._thinned(self._loans.weight, loans, loans.pd.max())
        if loans.approved.any():
            weight = self._thinned(weight, loans, loans.pd[loans.approved].max())
        return self._whole if weight is self._loans.weight else self._expect(weight)

    def _thinned(self, weight: Floats, loans: Rows, cutoff: float) -> Floats:
        beyond = self._loans.pd > cutoff
        if not weight[~beyond].any():
            return weight
        share = np.average(beyond, weights=weight)
        seen = np.average(loans.pd > cutoff, weights=loans.weight)
        error = np.sqrt(share * (1 - share) * (1 / len(loans) + 1 / len(weight)))
        if share - seen <= _CLEAR_SHORTFALL * error:
            return weight
        return weight * np.where(beyond, seen * (1 - share) / (share * (1 - seen)), 1)

    @cached_property
    def _whole(self) -> Expectation | None:
        return self._expect(self._loans.weight)

    def _expect(self, weights: Floats) -> Expectation | None:
        loans, weight = self._loans.take(weights > 0), weights[weights > 0]
        if min(loans.bads, loans.goods) < _LEAST_OF_EACH_CLASS:
            return None
        bad = loans.bad == 1
        estimate = estimate_auc(bad, loans.pd, sample_weight=weight, groups=loans.borrower)
        if np.isinf(estimate.standard_error):
            return None
        _, influence = auc_and_influence(bad, loans.pd, weight)
        bad_variance, good_variance = (
            float((influence[side] ** 2 / weight[side]).sum() * weight[side].sum())
            for side in (bad, ~bad)
        )
        return Expectation(
            estimate,
            ks_statistic(bad, loans.pd, sample_weight=weight),
            bad_variance,
            good_variance,
        )
