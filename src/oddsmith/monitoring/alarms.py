"""The alarms: what moved, since when, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from oddsmith.metrics.auc import AucEstimate, auc_and_influence
from oddsmith.monitoring.baseline import Expectation
from oddsmith.monitoring.performance import Assessment
from oddsmith.monitoring.population import APPROVED, HOLDOUT, SCORE
from oddsmith.monitoring.rows import Floats, Period, Rows
from oddsmith.monitoring.rules import AlarmRules
from oddsmith.monitoring.sequential import Episode, SequentialTest, dependence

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


def gini_alarms(assessments: Sequence[Assessment], rules: AlarmRules) -> list[Alarm]:
    judged = [
        (one.period, one.loans, one.ranking, one.expected)
        for one in assessments
        if one.period.full and one.ranking is not None and one.expected is not None
    ]
    if not judged:
        return []
    periods, loans, rankings, expected = zip(*judged, strict=True)
    variance = np.array([_gini_variance(*pair) for pair in zip(loans, expected, strict=True)])
    covariance = np.diag(variance)
    if loans[0].borrower is not None:
        influences = [auc_and_influence(one.bad == 1, one.pd, one.weight)[1] for one in loans]
        covariance = _allowing_for_borrowers(variance, influences, loans)
    baseline_error = np.array([2 * one.estimate.standard_error for one in expected])
    covariance += np.outer(baseline_error, baseline_error)

    now, before = _ginis(rankings), _ginis([one.estimate for one in expected])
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
            " Check the attributes that have shifted, then retrain with `oddsmith train`."
        )
        alarms.append(_alarm("gini", "Gini", periods, episode, words))
    return alarms


def calibration_alarms(assessments: Sequence[Assessment], rules: AlarmRules) -> list[Alarm]:
    periods = [one.period for one in assessments if one.period.full]
    if not periods:
        return []
    loans = [period.rows.with_outcomes for period in periods]
    observed, predicted, promised = np.array([_level(one) for one in loans]).T
    # On the arcsine scale a bad rate's error is nearly normal, even with few bads. Dividing by
    # the spread makes a gap close to the log of the odds ratio.
    spread = np.sqrt(predicted * (1 - predicted))
    gaps = 2 * (np.arcsin(np.sqrt(observed)) - np.arcsin(np.sqrt(predicted))) / spread
    variance = promised / spread**4
    covariance = np.diag(variance)
    if loans[0].borrower is not None:
        influences = [
            one.weight * (one.bad - one.pd - surprise)
            for one, surprise in zip(loans, observed - predicted, strict=True)
        ]
        covariance = _allowing_for_borrowers(variance, influences, loans)

    test = SequentialTest(1 / variance, covariance, rules.false_alarm_budget / 4)
    alarms = []
    for subject, sign, harm in (
        (TOO_LOW, 1, "too low, so the cut-off lets in more risk than was meant"),
        (TOO_HIGH, -1, "too high, so sound applicants are being declined"),
    ):
        for episode in test.episodes(sign * gaps, float(np.log(rules.material_odds_ratio))):
            weight = np.array([one.weight.sum() for one in loans])
            seen, meant = (_mean(rate, weight, episode) for rate in (observed, predicted))
            words = (
                f"{seen:.1%} of loans went bad {_when(periods, episode)}, against {meant:.1%}"
                f" predicted: PDs are {harm}. Retrain with `oddsmith train`, which offers a"
                " recalibration if ranking has held."
            )
            alarms.append(_alarm("calibration", subject, periods, episode, words))
    return alarms


def population_alarms(
    periods: Sequence[Period], stability: pd.DataFrame, rules: AlarmRules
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
                words = _population_words(signal)
                alarms.append(_alarm("population", attribute, periods, episode, words))
    return alarms


def _population_words(signal: dict[Any, Any]) -> str:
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
    return (
        f"{what} has shifted among {who} since {signal['first_cohort']} ({index}"
        f' {signal["psi"]:.2f}{worth}): "{signal["level"]}" holds {signal["share_now"]:.0%} of'
        f" them, against {signal['share_before']:.0%} in {before}. {remedy}"
    )


def _gini_variance(loans: Rows, expected: Expectation) -> float:
    """That of a sound model's Gini on so many loans: a small period's own estimate is erratic."""
    bads, goods = loans.weight[loans.bad == 1], loans.weight[loans.bad == 0]
    variance = expected.bad_variance * (bads @ bads) / bads.sum() ** 2
    variance += expected.good_variance * (goods @ goods) / goods.sum() ** 2
    # A holdout ranked without a fault shows no variance; one misplaced pair is the least there is.
    return 4 * max(float(variance), 1 / (len(bads) * len(goods)) ** 2)


def _level(loans: Rows) -> tuple[float, float, float]:
    """The bad rate, the mean PD, and the bad rate's variance if the PDs are true."""
    weight, chance = loans.weight / loans.weight.sum(), loans.pd.clip(1e-9, 1 - 1e-9)
    observed = min(float(weight @ loans.bad), 1.0)
    return observed, float(weight @ chance), float(weight**2 @ (chance * (1 - chance)))


def _allowing_for_borrowers(
    variance: Floats, influences: list[Floats], loans: Sequence[Rows]
) -> Floats:
    borrowers = [one.borrower for one in loans if one.borrower is not None]
    return np.asarray(dependence(influences, borrowers) * np.sqrt(np.outer(variance, variance)))


def _ginis(estimates: Sequence[AucEstimate]) -> Floats:
    return np.array([estimate.gini for estimate in estimates])


def _mean(values: Floats, weight: Floats, episode: Episode) -> float:
    run = slice(episode.since, episode.raised + 1)
    return float(np.average(values[run], weights=weight[run]))


def _when(periods: Sequence[Period], episode: Episode) -> str:
    first, last = periods[episode.since].first_cohort, periods[episode.raised].last_cohort
    return f"in the {first} cohort" if first == last else f"in the cohorts from {first} to {last}"


def _alarm(
    kind: AlarmKind, subject: str, periods: Sequence[Period], episode: Episode, words: str
) -> Alarm:
    until = periods[episode.last].last_cohort
    return Alarm(
        kind=kind,
        subject=subject,
        since=periods[episode.since].first_cohort,
        raised_in=periods[episode.raised].last_cohort,
        until=until,
        open=episode.open,
        message=words if episode.open else f"Over since {until}, so it may need no action: {words}",
    )
