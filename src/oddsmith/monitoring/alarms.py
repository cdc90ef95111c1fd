"""The alarms: what moved, since when, and what to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats
from oddsmith.metrics.auc import auc_and_influence
from oddsmith.monitoring.cohorts import Period
from oddsmith.monitoring.performance import Assessment
from oddsmith.monitoring.population import APPROVED, HOLDOUT, SCORE
from oddsmith.monitoring.rows import Rows
from oddsmith.monitoring.sequential import Episode, SequentialTest, dependence
from oddsmith.schemas.settings.monitoring import MonitoringSettings

AlarmKind = Literal["gini", "calibration", "population"]

TOO_LOW, TOO_HIGH = "PD too low", "PD too high"


@dataclass(frozen=True)
class Alarm:
    """One spell of trouble. The message gives what was known when it was raised."""

    kind: AlarmKind
    subject: str
    since: str
    """The first cohort that looks affected."""
    raised_in: str
    """The cohort with which the evidence became enough."""
    until: str
    """The last cohort of the spell so far."""
    open: bool
    """False once the measure has recovered."""
    message: str


def gini_alarms(assessments: Sequence[Assessment], rules: MonitoringSettings) -> list[Alarm]:
    periods = [one.period for one in assessments if one.ranking]
    if not periods:
        return []
    now, variance, before, baseline_error = np.array(
        [one.ranking for one in assessments if one.ranking]
    ).T
    covariance = _covariance(periods, variance, _gini_influence)
    covariance += np.outer(baseline_error, baseline_error)

    # A holdout whose Gini is high by luck also understates every error. This widening is what
    # testing the log-odds of the AUC would do, to first order.
    gini = float(np.clip(before[0], 0, 0.9))
    test = SequentialTest(
        1 / variance, covariance, rules.false_alarm_budget, widening=gini / (1 - gini**2)
    )
    alarms = []
    for episode in test.episodes(before - now, rules.material_gini_fall):
        fallen, baseline = (_mean(gini, 1 / variance, episode) for gini in (now, before))
        words = (
            f"Gini has fallen to {fallen:.2f} {_when(periods, episode)}, against {baseline:.2f}"
            " for like loans in the holdout: the model tells bad loans from good less well."
        )
        remedy = "Check the attributes that have shifted, then retrain with `oddsmith train`."
        alarms.append(_alarm("gini", "Gini", periods, episode, words, remedy))
    return alarms


def calibration_alarms(assessments: Sequence[Assessment], rules: MonitoringSettings) -> list[Alarm]:
    periods = [one.period for one in assessments if one.level]
    if not periods:
        return []
    observed, predicted, promised, weight = np.array(
        [one.level for one in assessments if one.level]
    ).T
    # On the arcsine scale a bad rate's error is nearly normal, even with few bads. Dividing by
    # the spread makes a gap close to the log of the odds ratio.
    spread = np.sqrt(predicted * (1 - predicted))
    gaps = 2 * (np.arcsin(np.sqrt(observed)) - np.arcsin(np.sqrt(predicted))) / spread
    variance = promised / spread**4
    covariance = _covariance(periods, variance, _level_influence)
    test = SequentialTest(1 / variance, covariance, rules.false_alarm_budget / 4)
    alarms = []
    for subject, sign, harm in (
        (TOO_LOW, 1, "too low, so the cut-off lets in more risk than was meant"),
        (TOO_HIGH, -1, "too high, so sound applicants are being declined"),
    ):
        for episode in test.episodes(sign * gaps, float(np.log(rules.material_odds_ratio))):
            seen, meant = (_mean(rate, weight, episode) for rate in (observed, predicted))
            words = (
                f"{seen:.1%} of loans went bad {_when(periods, episode)}, against {meant:.1%}"
                f" predicted: PDs are {harm}."
            )
            remedy = "Run `oddsmith train`, which offers a recalibration if ranking has held."
            alarms.append(_alarm("calibration", subject, periods, episode, words, remedy))
    return alarms


def population_alarms(
    periods: Sequence[Period], stability: pd.DataFrame, rules: MonitoringSettings
) -> list[Alarm]:
    """A spell ends at the first full period whose shift is under half the material size."""
    if stability.empty:
        return []
    alarms = []
    for attribute in stability.loc[stability["alarming"], "attribute"].unique():
        rows = stability[stability["attribute"] == attribute]
        highest = rows.groupby("place")["psi"].max()
        calm = [p for p in highest.index[highest < rules.material_psi / 2] if periods[p].full]
        signals = rows[rows["alarming"]].sort_values(["place", "psi"], ascending=[True, False])
        last = -1
        for signal in signals.to_dict("records"):
            if (place := signal["place"]) > last:
                end = next((later for later in calm if later > place), len(periods))
                episode = Episode(place, place, last := end - 1, open=end == len(periods))
                words, remedy = _population_words(signal)
                alarms.append(_alarm("population", attribute, periods, episode, words, remedy))
    return alarms


def _population_words(signal: dict[Any, Any]) -> tuple[str, str]:
    """What was found, and what to do."""
    is_score = signal["attribute"] == SCORE
    what, index = ("The score", "PSI") if is_score else (f"Column {signal['attribute']}", "CSI")
    who = "approved applicants" if signal["population"] == APPROVED else "applicants"
    before = "the holdout" if signal["reference"] == HOLDOUT else signal["reference"]
    worth = "" if np.isnan(signal["points"]) else f", worth {signal['points']:+.1f} points"
    remedy = (
        "Look at the attributes that have shifted, and at the approval rate."
        if is_score
        else "Check how the column is collected; if the change is real, retrain once it matures."
    )
    words = (
        f"{what} has shifted among {who} since {signal['first_cohort']} ({index}"
        f' {signal["psi"]:.2f}{worth}): "{signal["level"]}" holds {signal["share_now"]:.0%} of'
        f" them, against {signal['share_before']:.0%} in {before}."
    )
    return words, remedy


def _gini_influence(loans: Rows) -> Floats:
    return auc_and_influence(loans.bad == 1, loans.pd, loans.weight)[1]


def _level_influence(loans: Rows) -> Floats:
    surprise = loans.bad - loans.pd
    return np.asarray(loans.weight * (surprise - np.average(surprise, weights=loans.weight)))


def _covariance(
    periods: Sequence[Period], variance: Floats, influence: Callable[[Rows], Floats]
) -> Floats:
    """That of the periods' gaps, given each one's variance were no borrower to recur."""
    if not periods[0].among.borrowers_recur:
        return np.diag(variance)
    loans = [period.rows.with_outcomes for period in periods]
    shared = dependence([*map(influence, loans)], [np.asarray(one.borrower) for one in loans])
    return np.asarray(shared * np.sqrt(np.outer(variance, variance)))


def _mean(values: Floats, weight: Floats, episode: Episode) -> float:
    run = slice(episode.since, episode.raised + 1)
    return float(np.average(values[run], weights=weight[run]))


def _when(periods: Sequence[Period], episode: Episode) -> str:
    first, last = periods[episode.since].first_cohort, periods[episode.raised].last_cohort
    return f"in the {first} cohort" if first == last else f"in the cohorts from {first} to {last}"


def _alarm(
    kind: AlarmKind,
    subject: str,
    periods: Sequence[Period],
    episode: Episode,
    words: str,
    remedy: str,
) -> Alarm:
    until = periods[episode.last].last_cohort
    recovered = f"It has since recovered, as of {until}, and may need no action."
    return Alarm(
        kind=kind,
        subject=subject,
        since=periods[episode.since].first_cohort,
        raised_in=periods[episode.raised].last_cohort,
        until=until,
        open=episode.open,
        message=f"{words} {remedy if episode.open else recovered}",
    )
