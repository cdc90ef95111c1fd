"""Ranking and calibration in one period, overall and by grade."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats
from oddsmith.metrics.auc import AucEstimate, estimate_auc
from oddsmith.metrics.calibration import brier_score, jeffreys_figures, standard_error_of_mean
from oddsmith.metrics.ranking import ecb_auc_p, estimate_ks, expected_gini
from oddsmith.monitoring.baseline import Baseline, Expectation
from oddsmith.monitoring.cohorts import Period
from oddsmith.monitoring.rows import Rows

Figures = dict[str, Any]

MEASURED, TOO_FEW, NOT_EVALUABLE, NOT_MATURE = "measured", "too few", "not evaluable", "not mature"


class RankingEvidence(NamedTuple):
    gini: float
    variance: float
    """That of a sound model's Gini on so many loans: a small period's own estimate is erratic."""
    baseline_gini: float
    baseline_error: float


class CalibrationEvidence(NamedTuple):
    bad_rate: float
    mean_pd: float
    variance: float
    """That of the bad rate, if the PDs are true."""
    weight: float


@dataclass(frozen=True)
class Assessment:
    """A period's row of figures, a row for each grade, and what it gives the alarms."""

    period: Period
    figures: Figures
    grades: list[Figures]
    ranking: RankingEvidence | None = None
    calibration: CalibrationEvidence | None = None
    """This and `ranking` need a period that is mature and full."""
    declines_booked: float = 0.0
    """The share of declined applications that have an outcome."""
    auc_error: float = np.nan


def assess_mature(period: Period, baseline: Baseline, grades: list[str]) -> Assessment:
    rows, loans, ranking = period.rows, period.rows.with_outcomes, None
    if min(loans.bads, loans.goods) >= 2:
        ranking = estimate_auc(
            loans.bad, loans.pd, sample_weight=loans.weight, groups=loans.borrower
        )
    expected = baseline.like(loans) if len(loans) else None
    declined = rows.bad[~rows.approved]
    return Assessment(
        period,
        _mature_figures(period, ranking, expected),
        _grade_figures(period, grades, mature=True),
        _ranking_evidence(loans, ranking, expected) if period.full else None,
        _calibration_evidence(loans) if period.full else None,
        float(np.mean(~np.isnan(declined))) if len(declined) else 0.0,
        ranking.standard_error if ranking else np.nan,
    )


def assess_immature(
    period: Period, baseline: Baseline, grades: list[str], declines_booked: float
) -> Assessment:
    """No outcome is used. `declines_booked` is the share of declines that become loans."""
    figures = _applicant_figures(period) | {"status": NOT_MATURE}
    weight = period.rows.weight * np.where(period.rows.approved, 1, declines_booked)
    loans = replace(period.rows, weight=weight).take(weight > 0)
    if period.full and len(loans):
        figures["estimated_gini"] = expected_gini(loans.pd, sample_weight=loans.weight)
        figures |= _baseline_figures(baseline.like(loans))
    return Assessment(period, figures, _grade_figures(period, grades, mature=False))


def grade_migration(periods: list[Period], grades: list[str]) -> pd.DataFrame:
    """Each recurring borrower's last grade in a period, beside that in the period before."""
    return pd.DataFrame([move for pair in pairwise(periods) for move in _moves(*pair, grades)])


def _moves(before: Period, now: Period, grades: list[str]) -> list[Figures]:
    both = (pd.Series(period.rows.grade, index=period.rows.borrower) for period in (before, now))
    last = [grade[~grade.index.duplicated(keep="last")] for grade in both]
    pairs = pd.concat(last, axis=1, join="inner").to_numpy(np.intp)
    counts = np.bincount(pairs[:, 0] * len(grades) + pairs[:, 1])
    return [
        now.names
        | {"before": grades[pair // len(grades)], "after": grades[pair % len(grades)]}
        | {"borrowers": counts[pair]}
        for pair in np.flatnonzero(counts)
    ]


def _mature_figures(
    period: Period, ranking: AucEstimate | None, expected: Expectation | None
) -> Figures:
    loans = period.rows.with_outcomes
    figures = _applicant_figures(period) | {"loans": len(loans), "bads": loans.bads}
    figures |= _status(period, ranking, expected) | _baseline_figures(expected)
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
    if expected is not None:
        figures["ecb_p"] = ecb_auc_p(expected.estimate.auc, ranking)
    return figures


def _ranking_evidence(
    loans: Rows, ranking: AucEstimate | None, expected: Expectation | None
) -> RankingEvidence | None:
    if ranking is None or expected is None:
        return None
    bads, goods = loans.weight[loans.bad == 1], loans.weight[loans.bad == 0]
    variance = expected.bad_variance * (bads @ bads) / bads.sum() ** 2
    variance += expected.good_variance * (goods @ goods) / goods.sum() ** 2
    # A holdout ranked without a fault shows no variance; one misplaced pair is the least there is.
    variance = max(float(variance), 1 / (len(bads) * len(goods)) ** 2)
    baseline = expected.estimate
    return RankingEvidence(ranking.gini, 4 * variance, baseline.gini, 2 * baseline.standard_error)


def _calibration_evidence(loans: Rows) -> CalibrationEvidence:
    total = float(loans.weight.sum())
    weight, chance = loans.weight / total, loans.pd.clip(1e-9, 1 - 1e-9)
    observed, variance = min(float(weight @ loans.bad), 1.0), weight**2 @ (chance * (1 - chance))
    return CalibrationEvidence(observed, float(weight @ chance), float(variance), total)


def _grade_figures(period: Period, grades: list[str], *, mature: bool) -> list[Figures]:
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


def _applicant_figures(period: Period) -> Figures:
    rows = period.rows
    return period.names | {
        "applicants": len(rows),
        "approval_rate": np.average(rows.approved, weights=rows.weight),
    }


def _status(period: Period, ranking: AucEstimate | None, expected: Expectation | None) -> Figures:
    loans = period.rows.with_outcomes
    counted = f"{loans.bads:,} bad and {loans.goods:,} good loans"
    if not period.full:
        return {"status": TOO_FEW, "note": f"{counted}; later cohorts will be pooled with them"}
    if ranking is None:
        return {"status": NOT_EVALUABLE, "note": f"{counted}; ranking needs two of each"}
    if expected is None:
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
        return jeffreys_figures(count, bad / weight, chance / weight)


def _design_effect(loans: Rows) -> float:
    """How many times the variance of the bad rate grows because borrowers recur."""
    if loans.borrower is None:
        return 1.0
    together, apart = (
        standard_error_of_mean(loans.bad - loans.pd, sample_weight=loans.weight, groups=groups)
        for groups in (loans.borrower, None)
    )
    return float(np.clip((together / apart) ** 2, 1, len(loans))) if 0 < apart < np.inf else 1.0
