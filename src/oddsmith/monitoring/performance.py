"""Ranking and calibration in one period, overall and by grade."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.metrics.auc import AucEstimate, estimate_auc
from oddsmith.metrics.calibration import (
    brier_score,
    jeffreys_interval,
    jeffreys_p,
    standard_error_of_mean,
)
from oddsmith.metrics.ranking import ecb_auc_p, estimate_ks, expected_gini
from oddsmith.monitoring.baseline import Baseline, Expectation
from oddsmith.monitoring.rows import Floats, Period, Rows

Figures = dict[str, Any]

MEASURED, TOO_FEW, NOT_EVALUABLE, NOT_MATURE = "measured", "too few", "not evaluable", "not mature"


@dataclass(frozen=True)
class Assessment:
    """A mature period, and its ranking where that can be measured."""

    period: Period
    ranking: AucEstimate | None
    expected: Expectation | None

    @property
    def loans(self) -> Rows:
        return self.period.rows.with_outcomes


def assess(period: Period, baseline: Baseline) -> Assessment:
    loans = period.rows.with_outcomes
    ranking = None
    if min(loans.bads, loans.goods) >= 2:
        ranking = estimate_auc(
            loans.bad, loans.pd, sample_weight=loans.weight, groups=loans.borrower
        )
    return Assessment(period, ranking, baseline.like(loans) if len(loans) else None)


def mature_figures(assessment: Assessment) -> Figures:
    loans, ranking = assessment.loans, assessment.ranking
    figures = _applicant_figures(assessment.period) | {"loans": len(loans), "bads": loans.bads}
    figures |= _status(assessment) | _baseline_figures(assessment.expected)
    if len(loans):
        overall = _calibration(loans, np.zeros(len(loans), dtype=np.intp), 1)
        figures |= {name: values[0] for name, values in overall.items()}
        figures["brier"] = brier_score(loans.bad, loans.pd, sample_weight=loans.weight)
    if ranking is None:
        return figures
    ks = estimate_ks(loans.bad, loans.pd, sample_weight=loans.weight, groups=loans.borrower)
    for name, values in (
        ("auc", (ranking.auc, *ranking.interval)),
        ("gini", (ranking.gini, *ranking.gini_interval)),
        ("ks", ks),
    ):
        figures |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
    if assessment.expected is not None:
        figures["ecb_p"] = ecb_auc_p(assessment.expected.estimate.auc, ranking)
    return figures


def immature_figures(period: Period, baseline: Baseline, declines_booked: float) -> Figures:
    """No outcome is used. `declines_booked` is the share of declines that become loans."""
    figures = _applicant_figures(period) | {"status": NOT_MATURE}
    weight = period.rows.weight * np.where(period.rows.approved, 1, declines_booked)
    loans = replace(period.rows, weight=weight).take(weight > 0)
    if period.full and len(loans):
        figures["estimated_gini"] = expected_gini(loans.pd, sample_weight=loans.weight)
        figures |= _baseline_figures(baseline.like(loans))
    return figures


def grade_figures(period: Period, grades: list[str], *, mature: bool) -> list[Figures]:
    """A row for each grade: the mix of applicants and, once mature, calibration."""
    rows, count = period.rows, len(grades)
    figures: Figures = {
        "grade": grades,
        "applicants": np.bincount(rows.grade, minlength=count),
        "share": np.bincount(rows.grade, rows.weight, count) / rows.weight.sum(),
    }
    if mature and len(loans := rows.with_outcomes):
        figures |= _calibration(loans, loans.grade, count) | {
            "loans": np.bincount(loans.grade, minlength=count),
            "bads": np.bincount(loans.grade[loans.bad == 1], minlength=count),
        }
    by_grade = zip(*figures.values(), strict=True)
    return [period.names | dict(zip(figures, row, strict=True)) for row in by_grade]


def grade_migration(periods: list[Period], grades: list[str]) -> pd.DataFrame:
    """Each recurring borrower's last grade in a period, beside that in the period before."""
    moves: list[Figures] = []
    before = None
    for period in periods:
        if period.rows.borrower is None:
            break
        now = pd.Series(period.rows.grade, index=period.rows.borrower)
        now = now[~now.index.duplicated(keep="last")]
        if before is not None:
            pairs = pd.concat([before, now], axis=1, join="inner").to_numpy(np.intp)
            counts = np.bincount(pairs[:, 0] * len(grades) + pairs[:, 1])
            moves += [
                period.names
                | {"before": grades[pair // len(grades)], "after": grades[pair % len(grades)]}
                | {"borrowers": counts[pair]}
                for pair in np.flatnonzero(counts)
            ]
        before = now
    return pd.DataFrame(moves)


def _applicant_figures(period: Period) -> Figures:
    rows = period.rows
    return period.names | {
        "applicants": len(rows),
        "approval_rate": np.average(rows.approved, weights=rows.weight),
    }


def _status(assessment: Assessment) -> Figures:
    loans = assessment.loans
    counted = f"{loans.bads:,} bad and {loans.goods:,} good loans"
    if not assessment.period.full:
        return {"status": TOO_FEW, "note": f"{counted}; later cohorts will be pooled with them"}
    if assessment.ranking is None:
        return {"status": NOT_EVALUABLE, "note": f"{counted}; ranking needs two of each"}
    if assessment.expected is None:
        note = "the holdout has too few loans like these, so no Gini alarm can be raised"
        return {"status": MEASURED, "note": note}
    return {"status": MEASURED}


def _baseline_figures(expected: Expectation | None) -> Figures:
    if expected is None:
        return {}
    low, high = expected.estimate.gini_interval
    return {
        "baseline_auc": expected.estimate.auc,
        "baseline_gini": expected.estimate.gini,
        "baseline_gini_low": low,
        "baseline_gini_high": high,
        "baseline_ks": expected.ks,
    }


def _calibration(loans: Rows, part: Any, parts: int) -> dict[str, Floats]:
    """Jeffreys' test for each part, at the number of independent loans that it is worth."""
    weight, squares, bad, chance = (
        np.bincount(part, loans.weight * values, parts)
        for values in (1, loans.weight, loans.bad, loans.pd)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        count = weight**2 / squares / _design_effect(loans)
        bad_rate, mean_pd = bad / weight, chance / weight
    low, high = jeffreys_interval(count, count * bad_rate)
    return {
        "mean_pd": mean_pd,
        "bad_rate": bad_rate,
        "bad_rate_low": np.where(weight > 0, low, np.nan),
        "bad_rate_high": np.where(weight > 0, high, np.nan),
        "jeffreys_p": jeffreys_p(count, count * bad_rate, mean_pd),
    }


def _design_effect(loans: Rows) -> float:
    """How many times the variance of the bad rate grows because borrowers recur."""
    if loans.borrower is None:
        return 1.0
    together, apart = (
        standard_error_of_mean(loans.bad - loans.pd, sample_weight=loans.weight, groups=groups)
        for groups in (loans.borrower, None)
    )
    return float(np.clip((together / apart) ** 2, 1, len(loans))) if 0 < apart < np.inf else 1.0
