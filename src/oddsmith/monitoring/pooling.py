"""Figures over several periods, and the covariance of the periods' errors."""

from collections.abc import Callable, Sequence

import numpy as np

from oddsmith.common.arrays import Floats
from oddsmith.metrics.auc import AucEstimate, auc_and_influence
from oddsmith.monitoring.cohorts import Period
from oddsmith.monitoring.performance import MEASURED, Assessment, Figures
from oddsmith.monitoring.rows import Rows
from oddsmith.monitoring.sequential import dependence

POOLED_PERIODS = 6


class GiniSeries:
    """The measured periods' Ginis. Pooling compares loans within a period only.

    So a bad rate that moves between periods cannot pass for a change in ranking.
    """

    def __init__(self, assessments: Sequence[Assessment]) -> None:
        self.measured = [one for one in assessments if one.figures["status"] == MEASURED]
        self.dependence = period_dependence([one.period for one in self.measured], _gini_influence)

    def rolling(self) -> dict[str, Figures]:
        """By period: the Gini pooled over that period and the five measured before it."""
        errors = np.array([one.auc_error for one in self.measured])
        scaled = np.where(np.isinf(errors), np.nan, errors) / np.sqrt(self.dependence.diagonal())
        figures = {}
        for last, one in enumerate(self.measured):
            run = slice(max(0, last + 1 - POOLED_PERIODS), last + 1)
            parts = _weights(self.measured[run]) * scaled[run]
            error = float(np.sqrt(parts @ self.dependence[run, run] @ parts))
            pooled = AucEstimate(pooled_figure(self.measured[run], "auc"), error)
            low, high = pooled.gini_interval
            figures[one.period.label] = {
                "pooled_from": self.measured[run.start].period.first_cohort,
                "pooled_gini": pooled.gini,
                "pooled_gini_low": low,
                "pooled_gini_high": high,
            }
        return figures


def pooled_figure(assessments: Sequence[Assessment], name: str) -> float:
    """The mean of a figure of ranking, each period weighing bads * goods / loans."""
    return float(_weights(assessments) @ [one.figures[name] for one in assessments])


def period_dependence(periods: Sequence[Period], influence: Callable[[Rows], Floats]) -> Floats:
    """The covariance of the periods' errors, were each variance 1 with no borrower recurring."""
    if not periods or not periods[0].among.borrowers_recur:
        return np.eye(len(periods))
    loans = [period.rows.with_outcomes for period in periods]
    return dependence([*map(influence, loans)], [np.asarray(one.borrower) for one in loans])


def _weights(assessments: Sequence[Assessment]) -> Floats:
    bads, loans = np.array([(one.figures["bads"], one.figures["loans"]) for one in assessments]).T
    weights = bads * (1 - bads / loans)
    return np.asarray(weights / weights.sum())


def _gini_influence(loans: Rows) -> Floats:
    return auc_and_influence(loans.bad == 1, loans.pd, loans.weight)[1]
