"""The alarms that rest on outcomes: Gini and calibration."""

from collections.abc import Callable, Sequence

import numpy as np

from oddsmith.common.arrays import Floats
from oddsmith.monitoring.alarms import RETRAIN, Alarm, in_cohorts, make_alarm
from oddsmith.monitoring.cohorts import Period
from oddsmith.monitoring.effects import effect_of_miscalibration, effect_of_weaker_ranking
from oddsmith.monitoring.performance import Assessment
from oddsmith.monitoring.pooling import GiniSeries, period_dependence, pooled_figure
from oddsmith.monitoring.rows import Rows
from oddsmith.monitoring.sequential import Episode, SequentialTest
from oddsmith.schemas.settings.monitoring import MonitoringSettings

TOO_LOW, TOO_HIGH = "PD too low", "PD too high"

_HARM = {
    TOO_LOW: "too low, so the cut-off lets in more risk than was meant",
    TOO_HIGH: "too high, so sound applicants are being declined",
}


def gini_alarms(series: GiniSeries, rules: MonitoringSettings) -> list[Alarm]:
    places = [place for place, one in enumerate(series.measured) if one.ranking]
    if not places:
        return []
    judged = [series.measured[place] for place in places]
    now, variance, before, baseline_error = np.array([one.ranking for one in judged]).T
    covariance = series.dependence[np.ix_(places, places)] * np.sqrt(np.outer(variance, variance))
    covariance += np.outer(baseline_error, baseline_error)

    # A holdout whose Gini is high by luck also understates every error. This widening is what
    # testing the log-odds of the AUC would do, to first order.
    gini = float(np.clip(before[0], 0, 0.9))
    test = SequentialTest(
        1 / variance, covariance, rules.false_alarm_budget, widening=gini / (1 - gini**2)
    )
    episodes = test.episodes(before - now, rules.material_gini_fall)
    return [_gini_alarm(judged, episode) for episode in episodes]


def calibration_alarms(assessments: Sequence[Assessment], rules: MonitoringSettings) -> list[Alarm]:
    judged = [one for one in assessments if one.calibration]
    if not judged:
        return []
    observed, predicted, promised, _ = np.array([one.calibration for one in judged]).T
    # On the arcsine scale a bad rate's error is nearly normal, even with few bads. Dividing by
    # the spread makes a gap close to the log of the odds ratio.
    spread = np.sqrt(predicted * (1 - predicted))
    gaps = 2 * (np.arcsin(np.sqrt(observed)) - np.arcsin(np.sqrt(predicted))) / spread
    variance = promised / spread**4
    shared = period_dependence([one.period for one in judged], _calibration_influence)
    covariance = shared * np.sqrt(np.outer(variance, variance))
    test = SequentialTest(1 / variance, covariance, rules.false_alarm_budget / 4)
    return [
        _calibration_alarm(subject, judged, episode)
        for subject, sign in ((TOO_LOW, 1), (TOO_HIGH, -1))
        for episode in test.episodes(sign * gaps, float(np.log(rules.material_odds_ratio)))
    ]


def _gini_alarm(judged: Sequence[Assessment], episode: Episode) -> Alarm:
    periods = [one.period for one in judged]

    def figure(run: slice) -> str:
        return f"{pooled_figure(judged[run], 'gini'):z.2f}"

    run = episode.latest_stage
    gini, baseline = (pooled_figure(judged[run], name) for name in ("gini", "baseline_gini"))
    finding = (
        f"Gini {'has fallen' if episode.open else 'fell'} to {figure(run)}"
        f" {in_cohorts(periods[run])}, against {baseline:.2f} for like loans in the holdout."
    )
    return make_alarm(
        "gini",
        "Gini",
        periods,
        episode,
        finding=finding + _course(periods, episode, figure),
        remedy=f"Check the attributes that have shifted, then {RETRAIN}.",
        newest=f"{figure(slice(-1, None))} in {periods[-1].label}",
        effect=effect_of_weaker_ranking(periods[episode.last].rows, gini, baseline),
    )


def _calibration_alarm(subject: str, judged: Sequence[Assessment], episode: Episode) -> Alarm:
    periods = [one.period for one in judged]
    observed, predicted, _, weight = np.array([one.calibration for one in judged]).T

    def rates(run: slice) -> tuple[float, float]:
        seen, meant = np.average([observed[run], predicted[run]], axis=1, weights=weight[run])
        return seen, meant

    def figure(run: slice) -> str:
        return "{:.1%} against {:.1%}".format(*rates(run))

    seen, meant = rates(run := episode.latest_stage)
    harm = f": PDs are {_HARM[subject]}" if episode.open else ""
    finding = (
        f"{seen:.1%} of loans went bad {in_cohorts(periods[run])}, against {meant:.1%}"
        f" predicted{harm}."
    )
    return make_alarm(
        "calibration",
        subject,
        periods,
        episode,
        finding=finding + _course(periods, episode, figure),
        remedy=f"To be offered a recalibration if ranking has held, {RETRAIN}.",
        newest=f"{figure(slice(-1, None))} in {periods[-1].label}",
        effect=effect_of_miscalibration(periods[episode.last].rows, seen, meant),
    )


def _course(periods: Sequence[Period], episode: Episode, figure: Callable[[slice], str]) -> str:
    """What came before an escalation, and the newest period where it is pooled with others."""
    stage, words = episode.latest_stage, ""
    if episode.escalations:
        earlier = slice(episode.since, stage.start)
        words += f" That is worse than the {figure(earlier)} {in_cohorts(periods[earlier])}."
    if episode.open and stage.start < episode.last:
        words += f" In {periods[-1].label}, the newest period, it was {figure(slice(-1, None))}."
    return words


def _calibration_influence(loans: Rows) -> Floats:
    surprise = loans.bad - loans.pd
    return np.asarray(loans.weight * (surprise - np.average(surprise, weights=loans.weight)))
