"""The monitor: scored applications in, tidy tables and alarms out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddsmith.monitoring.alarms import Alarm, ranked
from oddsmith.monitoring.baseline import Baseline
from oddsmith.monitoring.cohorts import Cohorts, Period
from oddsmith.monitoring.performance import assess_immature, assess_mature, grade_migration
from oddsmith.monitoring.performance_alarms import calibration_alarms, gini_alarms
from oddsmith.monitoring.pooling import GiniSeries
from oddsmith.monitoring.population import (
    SCORE,
    ConstantColumn,
    LevelCounts,
    measure_stability,
    score_counts,
)
from oddsmith.monitoring.population_alarms import constant_column_alarms, population_alarms
from oddsmith.monitoring.rows import Rows
from oddsmith.schemas.settings.monitoring import MonitoringSettings


@dataclass(frozen=True)
class Findings:
    """`oddsmith.schemas.monitoring` describes the columns; one with no figure at all is absent."""

    periods: pd.DataFrame
    grades: pd.DataFrame
    stability: pd.DataFrame
    migration: pd.DataFrame
    alarms: list[Alarm]
    """The most pressing first."""


def evaluate_model(
    applications: pd.DataFrame,
    holdout: pd.DataFrame,
    *,
    mature: Collection[str],
    attributes: Mapping[str, LevelCounts] | None = None,
    rules: MonitoringSettings | None = None,
) -> Findings:
    """Judge one model on applications that it was not trained on.

    Both tables have `pd`, `grade` (categorical), `approved` and `bad` (NaN where unknown), and
    may have `passes`, `weight` and `borrower`; `Rows` describes them. `applications` also has
    `cohort`, a categorical in order of time. Outcomes are used only in the `mature` cohorts.
    """
    grades = [str(grade) for grade in applications["grade"].cat.categories]
    cohorts = Cohorts.of(applications, mature)
    return evaluate_cohorts(
        cohorts, Rows.of(holdout), grades, attributes or {}, rules or MonitoringSettings()
    )


def evaluate_cohorts(
    cohorts: Cohorts,
    holdout: Rows,
    grades: list[str],
    attributes: Mapping[str, LevelCounts],
    rules: MonitoringSettings,
    constants: Mapping[str, ConstantColumn] | None = None,
) -> Findings:
    """As `evaluate_model`, for applications that are already divided into cohorts.

    `constants` are the columns that had one value in training.
    """
    baseline = Baseline(holdout)
    ripe = [place for place in cohorts.present if cohorts.all[place].mature]
    unripe = [place for place in cohorts.present if not cohorts.all[place].mature]
    judged = [
        assess_mature(period, baseline, grades)
        for period in _pool_by_outcomes(cohorts, ripe, rules.least_bads)
    ]
    declines_booked = judged[-1].declines_booked if judged else 0.0
    waiting = [
        assess_immature(period, baseline, grades, declines_booked)
        for period in cohorts.pool_by_size(unripe, rules.least_applicants)
    ]

    # These periods ignore maturity, so that outcomes arriving never regroup a population alarm.
    intakes = cohorts.pool_by_size(cohorts.present, rules.least_applicants)
    counts = {SCORE: score_counts(cohorts, holdout), **attributes}
    stability = measure_stability(intakes, holdout, counts, rules)
    varying = {name: c for name, c in (constants or {}).items() if c.counts.cohorts[..., 1].any()}
    novelty = measure_stability(intakes, holdout, {n: c.counts for n, c in varying.items()}, rules)

    ginis = GiniSeries(judged)
    pooled = ginis.rolling()
    in_order = sorted(judged + waiting, key=lambda one: one.period.cohorts[0])
    table = pd.DataFrame([one.figures | pooled.get(one.period.label, {}) for one in in_order])
    if in_order:
        table["psi"] = _score_psi([one.period for one in in_order], holdout, counts[SCORE], rules)
    return Findings(
        periods=table,
        grades=pd.DataFrame([row for one in in_order for row in one.grades]),
        stability=stability.drop(columns="place", errors="ignore"),
        migration=grade_migration(intakes if cohorts.borrowers_recur else [], grades),
        alarms=ranked(
            [
                *gini_alarms(ginis, rules),
                *calibration_alarms(judged, rules),
                *population_alarms(intakes, holdout, counts, stability, rules),
                *constant_column_alarms(intakes, holdout, varying, novelty, rules),
            ]
        ),
    )


def _pool_by_outcomes(cohorts: Cohorts, ripe: list[int], least: int) -> list[Period]:
    """Predicted numbers count too, so that a large cohort with no bads is a finding, not a wait."""

    def tally(rows: Rows) -> tuple[int, int, float]:
        return len(loans := rows.with_outcomes), loans.bads, float(loans.pd.sum())

    tallies = {place: tally(cohorts.all[place].rows) for place in ripe}

    def enough(pooled: list[int]) -> bool:
        loans, *seen_or_due = np.sum([tallies[place] for place in pooled], axis=0)
        return bool(min(max(seen_or_due), loans - min(seen_or_due)) >= least)

    return cohorts.pool(ripe, enough)


def _score_psi(
    periods: list[Period], holdout: Rows, counts: LevelCounts, rules: MonitoringSettings
) -> "pd.Series[float]":
    """The larger of each period's comparisons."""
    return measure_stability(periods, holdout, {SCORE: counts}, rules).groupby("place")["psi"].max()
