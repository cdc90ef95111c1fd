"""The monitor: scored applications in, tidy tables and alarms out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddsmith.monitoring.alarms import Alarm, calibration_alarms, gini_alarms, population_alarms
from oddsmith.monitoring.baseline import Baseline
from oddsmith.monitoring.performance import (
    assess,
    grade_figures,
    grade_migration,
    immature_figures,
    mature_figures,
)
from oddsmith.monitoring.population import SCORE, LevelCounts, measure_stability, score_counts
from oddsmith.monitoring.rows import Cohorts, Period, Rows
from oddsmith.monitoring.rules import AlarmRules


@dataclass(frozen=True)
class Findings:
    """`oddsmith.schemas.monitoring` describes the columns; one with no figure at all is absent."""

    periods: pd.DataFrame
    grades: pd.DataFrame
    stability: pd.DataFrame
    migration: pd.DataFrame
    alarms: list[Alarm]


def watch(
    applications: pd.DataFrame,
    holdout: pd.DataFrame,
    *,
    mature: Collection[str],
    attributes: Mapping[str, LevelCounts] | None = None,
    rules: AlarmRules | None = None,
) -> Findings:
    """Judge one model on applications that it was not trained on.

    Both tables have `pd`, `grade` (categorical), `approved` and `bad` (NaN where unknown), and
    may have `passes`, `weight` and `borrower`; `Rows` describes them. `applications` also has
    `cohort`, a categorical in order of time. Outcomes are used only in the `mature` cohorts.
    """
    rules = rules or AlarmRules()
    cohorts, holdout_rows = Cohorts(applications), Rows.of(holdout)
    baseline = Baseline(holdout_rows)
    grades = [str(grade) for grade in applications["grade"].cat.categories]
    ripe = [cohort for cohort in cohorts.present if cohorts.labels[cohort] in mature]
    judged = _pool_by_outcomes(cohorts, ripe, rules.least_bads)
    unripe = (cohort for cohort in cohorts.present if cohort not in ripe)
    waiting = cohorts.pool_by_size(unripe, rules.least_applicants)
    assessments = [assess(period, baseline) for period in judged]

    # These periods ignore maturity, so that outcomes arriving never regroup a population alarm.
    intakes = cohorts.pool_by_size(cohorts.present, rules.least_applicants)
    counts = {SCORE: score_counts(cohorts, holdout_rows), **(attributes or {})}
    stability = measure_stability(intakes, holdout_rows, counts, rules)

    declines_booked = _share_of_declines_booked(judged)
    figures = [mature_figures(assessment) for assessment in assessments]
    figures += [immature_figures(period, baseline, declines_booked) for period in waiting]
    in_order = sorted(zip(judged + waiting, figures, strict=True), key=lambda p: p[0].cohorts[0])
    periods = [period for period, _ in in_order]
    table = pd.DataFrame([row for _, row in in_order])
    if periods:
        table["psi"] = _score_psi(periods, holdout_rows, counts[SCORE], rules)
    by_grade = [
        row
        for period in periods
        for row in grade_figures(period, grades, mature=period.cohorts[0] in ripe)
    ]
    return Findings(
        periods=table,
        grades=pd.DataFrame(by_grade),
        stability=stability.drop(columns="place", errors="ignore"),
        migration=grade_migration(intakes, grades),
        alarms=[
            *gini_alarms(assessments, rules),
            *calibration_alarms(assessments, rules),
            *population_alarms(intakes, stability, rules),
        ],
    )


def _pool_by_outcomes(cohorts: Cohorts, ripe: list[int], least: int) -> list[Period]:
    """Predicted numbers count too, so that a large cohort with no bads is a finding, not a wait."""
    rows = cohorts.rows
    known = ~np.isnan(rows.bad)
    loans = cohorts.total(known)
    bads = np.stack([cohorts.total(known & (rows.bad == 1)), cohorts.total(known * rows.pd)])

    def enough(pooled: list[int]) -> bool:
        seen_or_due = bads[:, pooled].sum(axis=1)
        return bool(min(seen_or_due.max(), loans[pooled].sum() - seen_or_due.min()) >= least)

    return cohorts.pool(ripe, enough)


def _share_of_declines_booked(judged: list[Period]) -> float:
    if not judged or judged[-1].rows.approved.all():
        return 0.0
    rows = judged[-1].rows
    return float(np.mean(~np.isnan(rows.bad[~rows.approved])))


def _score_psi(
    periods: list[Period], holdout: Rows, counts: LevelCounts, rules: AlarmRules
) -> "pd.Series[float]":
    """The larger of each period's comparisons."""
    return measure_stability(periods, holdout, {SCORE: counts}, rules).groupby("place")["psi"].max()
