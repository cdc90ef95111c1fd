"""The alarms on who is applying, one for each cause."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats
from oddsmith.metrics.stability import same_distribution_p
from oddsmith.monitoring.alarms import RETRAIN, Alarm, in_cohorts, make_alarm
from oddsmith.monitoring.cohorts import Period
from oddsmith.monitoring.effects import effect_of_miscalibration, effect_of_shifts, shifts_back
from oddsmith.monitoring.population import (
    APPLICANTS,
    APPROVED,
    HOLDOUT,
    MISSING,
    SCORE,
    ConstantColumn,
    LevelCounts,
    population_counts,
    significance,
)
from oddsmith.monitoring.rows import Rows
from oddsmith.monitoring.sequential import Episode, Signal
from oddsmith.schemas.settings.monitoring import MonitoringSettings

Comparison = dict[Any, Any]
"""A row of the stability table."""

_ESCALATION = 2.0
_DEAD_SHARE = 0.95
_MOST_NAMED = 8


@dataclass(frozen=True)
class _Series:
    """One attribute's comparisons through time."""

    name: str
    levels: LevelCounts
    periods: Sequence[Period]
    holdout: Rows
    comparisons: pd.DataFrame

    @cached_property
    def worst(self) -> dict[int, Comparison]:
        """Each period's comparison that is alarming, or else the one that shows most."""
        rows = self.comparisons.sort_values(["place", "alarming", "psi"]).dropna(subset="psi")
        return {row["place"]: row for row in rows.to_dict("records")}

    def episodes(self, material: float, significant: float) -> Iterator[Episode]:
        """An episode ends at the first full period whose shift is under half the material size."""
        highest = self.comparisons.groupby("place")["psi"].max()
        calm = [
            place for place in highest.index[highest < material / 2] if self.periods[place].full
        ]
        signals = [place for place, row in self.worst.items() if row["alarming"]]
        while signals:
            end = next((place for place in calm if place > signals[0]), len(self.periods))
            stages = signals[:1]
            for place in signals:
                if place < end and self._is_worse(place, stages[-1], significant):
                    stages.append(place)
            first, *worse = (Signal(place, place) for place in stages)
            yield Episode(*first, end - 1, end == len(self.periods), tuple(worse))
            signals = [place for place in signals if place >= end]

    def newest(self, last: int) -> Comparison:
        """The newest comparison up to this period that rests on enough applicants."""
        return next(
            row
            for place, row in reversed(self.worst.items())
            if place <= last and (row["alarming"] or self.periods[place].full)
        )

    def counts(self, row: Comparison) -> tuple[Floats, Floats]:
        """What a comparison set side by side: the reference's counts, and the period's."""
        before, rows = self.levels.holdout, self.holdout
        if row["reference"] != HOLDOUT:
            reference = next(one for one in self.periods if one.label == row["reference"])
            before, rows = self.levels.in_period(reference), reference.rows
        population = row["population"]
        return population_counts(before, rows, population), self._counts(row["place"], population)

    def effect(self, place: int) -> float | None:
        """Judged on all applicants where it can be, since a shift also changes who is approved."""
        if (log_odds := self.levels.log_odds) is None:
            return None
        rows = self.comparisons[self.comparisons["place"] == place].dropna(subset="psi")
        row = max(rows.to_dict("records"), key=lambda row: row["population"] == APPLICANTS)
        shifts = shifts_back(np.array(log_odds), *self.counts(row))
        return effect_of_shifts(self.periods[place].rows, shifts)

    def _counts(self, place: int, population: str) -> Floats:
        period = self.periods[place]
        return population_counts(self.levels.in_period(period), period.rows, population)

    def _is_worse(self, place: int, told: int, significant: float) -> bool:
        now = self.worst[place]
        if now["psi"] < _ESCALATION * self.worst[told]["psi"]:
            return False
        both = (self._counts(one, now["population"]) for one in (told, place))
        return bool(same_distribution_p(*both) < significant)


@dataclass(frozen=True)
class _Shift:
    """An alarm episode of one attribute, and what is put down to the same cause."""

    series: _Series
    episode: Episode
    present: Comparison
    effect: float | None
    also: tuple[str, ...] = ()
    score: Comparison | None = None

    def covers(self, other: "_Shift") -> bool:
        """This is in force at the time of the other's figures, and open if the other is."""
        episode, place = self.episode, other.present["place"]
        return episode.since <= place <= episode.last and episode.open >= other.episode.open

    @property
    def is_dead(self) -> bool:
        """The column has gone blank or unseen, or nearly everyone has one value."""
        before, now = (counts / counts.sum() for counts in self.series.counts(self.present))
        gainer = int(np.argmax(now - before))
        return self.series.levels.labels[gainer] in MISSING or bool(now[gainer] >= _DEAD_SHARE)


def population_alarms(
    periods: Sequence[Period],
    holdout: Rows,
    counts: Mapping[str, LevelCounts],
    stability: pd.DataFrame,
    rules: MonitoringSettings,
) -> list[Alarm]:
    """`stability` is what `measure_stability` gives for the other arguments."""
    shifts = _shifts(periods, holdout, counts, stability, rules)
    shifts = _without_knock_ons(shifts, rules.material_psi)
    causes = _join_dead_columns([shift for shift in shifts if shift.series.name != SCORE])
    for score in (shift for shift in shifts if shift.series.name == SCORE):
        cause = _cause_of(score, shifts, causes)
        if cause is None:
            causes.append(score)
        else:
            causes[cause] = replace(causes[cause], score=score.present)
    return [_shift_alarm(shift) for shift in causes]


def constant_column_alarms(
    periods: Sequence[Period],
    holdout: Rows,
    columns: Mapping[str, ConstantColumn],
    stability: pd.DataFrame,
    rules: MonitoringSettings,
) -> list[Alarm]:
    """As `population_alarms`, for the columns that had one value in training."""
    counts = {name: column.counts for name, column in columns.items()}
    shifts = _shifts(periods, holdout, counts, stability, rules)
    return [_constant_alarm(shift, columns[shift.series.name]) for shift in shifts]


def _shifts(
    periods: Sequence[Period],
    holdout: Rows,
    counts: Mapping[str, LevelCounts],
    stability: pd.DataFrame,
    rules: MonitoringSettings,
) -> list[_Shift]:
    """From the greatest effect down, and then from the greatest index."""
    if stability.empty:
        return []
    shifts = []
    for name in stability.loc[stability["alarming"], "attribute"].unique():
        own = stability[stability["attribute"] == name]
        series = _Series(name, counts[name], periods, holdout, own)
        for episode in series.episodes(rules.material_psi, significance(rules, len(counts))):
            present = series.newest(episode.last)
            if not episode.open:
                present = series.worst[episode.latest_stage.start]
            shifts.append(_Shift(series, episode, present, series.effect(present["place"])))
    return sorted(shifts, key=lambda shift: (-(shift.effect or 0), -shift.present["psi"]))


def _without_knock_ons(shifts: list[_Shift], material: float) -> list[_Shift]:
    """A broken column changes who is approved, and so how sound columns look among the approved."""

    def among_approved_alone(shift: _Shift) -> bool:
        rows = shift.series.comparisons
        rows = rows[(rows["place"] == shift.present["place"]) & (rows["population"] == APPLICANTS)]
        return bool((rows["psi"] < material / 2).any())

    causes = [shift for shift in shifts if not among_approved_alone(shift)]
    return [
        shift
        for shift in shifts
        if not (among_approved_alone(shift) and any(cause.covers(shift) for cause in causes))
    ]


def _join_dead_columns(shifts: list[_Shift]) -> list[_Shift]:
    """Columns that die and recover together are taken to share a feed. The first one leads."""
    groups: dict[object, list[_Shift]] = {}
    for number, shift in enumerate(shifts):
        groups.setdefault(shift.episode if shift.is_dead else number, []).append(shift)
    return [
        replace(lead, also=tuple(other.series.name for other in others))
        for lead, *others in groups.values()
    ]


def _cause_of(score: _Shift, shifts: list[_Shift], causes: list[_Shift]) -> int | None:
    """The leading cause, if the columns then in alarm account for half of the score's effect."""
    place = score.present["place"]

    def in_force(shift: _Shift) -> bool:
        return shift.covers(score) and shift.series.name != SCORE and place in shift.series.worst

    explained = sum(shift.series.effect(place) or 0 for shift in shifts if in_force(shift))
    if not explained or explained < (score.effect or 0) / 2:
        return None
    return next((number for number, cause in enumerate(causes) if in_force(cause)), None)


def _shift_alarm(shift: _Shift) -> Alarm:
    series, episode, row = shift.series, shift.episode, shift.present
    is_score, periods = series.name == SCORE, series.periods
    what, index = ("The score", "PSI") if is_score else (f"Column {series.name}", "CSI")
    when = (
        f"has shifted among {_who(row)} since {periods[episode.since].first_cohort}"
        if episode.open
        else f"shifted among {_who(row)} {in_cohorts(periods[episode.since : episode.last + 1])}"
    )
    before = "the holdout" if row["reference"] == HOLDOUT else row["reference"]
    worth = "" if np.isnan(row["points"]) else f", worth {row['points']:+z.1f} points"
    finding = (
        f'{what} {when}. In {row["period"]}, "{row["level"]}" {"holds" if episode.open else "held"}'
        f" {row['share_now']:.0%} of them, against {row['share_before']:.0%} in {before}"
        f" ({index} {row['psi']:.2f}{worth})."
    )
    if episode.escalations:
        first = series.worst[episode.raised]
        finding += f" It has worsened from a {index} of {first['psi']:.2f} in {first['period']}."
    if shift.also:
        unnamed = len(shift.also) - _MOST_NAMED
        names = ", ".join(shift.also[:_MOST_NAMED]) + (f" and {unnamed} more" * (unnamed > 0))
        finding += f" The same happened to {names}, so one feed may be the cause."
    if shift.score:
        finding += f" The score shifted with it (PSI {shift.score['psi']:.2f})."
    remedy = (
        "Look at the attributes that have shifted, and at the approval rate."
        if is_score
        else "Check how the column is collected; if the change is real, retrain once it matures."
    )
    return _alarm(shift, finding, remedy, index)


def _constant_alarm(shift: _Shift, column: ConstantColumn) -> Alarm:
    series, episode, row = shift.series, shift.episode, shift.present
    period, during = series.periods[row["place"]], series.periods[episode.since : episode.last + 1]
    usual, other = series.levels.in_period(period).sum(axis=0)
    share = other / (usual + other)
    when = f"since {during[0].first_cohort}" if episode.open else in_cohorts(during)
    finding = (
        f'Column {series.name} was "{column.value}" throughout the file of past loans, and the'
        f" model ignores it, but it {'has varied' if episode.open else 'varied'} {when}."
        f" In {period.label}, {share:.0%} of applicants had another value."
    )
    cohorts = [cohort for one in during for cohort in one.cohorts]
    loans, bads, predicted = column.outcomes[cohorts].sum(axis=0)
    if loans:
        finding += (
            f" Of {loans:,.0f} such loans with an outcome, {bads / loans:.1%} went bad, against"
            f" {predicted / loans:.1%} predicted."
        )
        effect = effect_of_miscalibration(period.rows, bads / loans, predicted / loans)
        shift = replace(shift, effect=float(share * effect))
    remedy = f"Make it an attribute in oddsmith.toml and, once these loans mature, {RETRAIN}."
    return _alarm(shift, finding, remedy, "CSI")


def _alarm(shift: _Shift, finding: str, remedy: str, index: str) -> Alarm:
    series = shift.series
    newest = series.newest(len(series.periods))
    return make_alarm(
        "population",
        series.name,
        series.periods,
        shift.episode,
        finding=finding,
        remedy=remedy,
        newest=f"{index} {newest['psi']:.2f} in {newest['period']}",
        effect=shift.effect,
        also=shift.also,
    )


def _who(row: Comparison) -> str:
    return "approved applicants" if row["population"] == APPROVED else "applicants"
