"""An alarm: what moved, since when, where it stands now, and what to do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from oddsmith.monitoring.cohorts import Period
from oddsmith.monitoring.sequential import Episode

AlarmKind = Literal["gini", "calibration", "population"]

RETRAIN = "retrain (`oddsmith train`, or the train deployment)"
"""A message is read in a terminal, in Prefect's UI and in a chat, so a remedy suits all three."""

_LEAST_EFFECT = 0.005


@dataclass(frozen=True)
class Alarm:
    """One alarm episode. The message gives the figures up to its last cohort."""

    kind: AlarmKind
    subject: str
    since: str
    """The first cohort that looks affected."""
    raised_in: str
    """The cohort with which the evidence became enough."""
    until: str
    """The last cohort of the episode so far."""
    open: bool
    """False once the measure has recovered."""
    worse_since: str | None
    """The first cohort of the latest escalation, if there has been one."""
    escalated_in: str | None
    """The cohort with which the evidence for that became enough."""
    effect: float | None
    """The estimated share of applicants whose decision it changes; None where that is unknown."""
    message: str
    also: tuple[str, ...] = ()
    """The other columns that broke with the subject, and have no alarm of their own."""


def ranked(alarms: Iterable[Alarm]) -> list[Alarm]:
    """Open before recovered, then by effect. An unknown effect comes before a negligible one."""
    return sorted(
        alarms,
        key=lambda one: (not one.open, -(_LEAST_EFFECT if one.effect is None else one.effect)),
    )


def in_cohorts(periods: Sequence[Period]) -> str:
    first, last = periods[0].first_cohort, periods[-1].last_cohort
    return f"in the {first} cohort" if first == last else f"in the cohorts from {first} to {last}"


def make_alarm(
    kind: AlarmKind,
    subject: str,
    periods: Sequence[Period],
    episode: Episode,
    *,
    finding: str,
    remedy: str,
    newest: str,
    effect: float | None,
    also: tuple[str, ...] = (),
) -> Alarm:
    """An open alarm ends with its effect and `remedy`, a recovered one with the `newest` figure."""
    if not episode.open:
        ending = f"It recovered in {periods[episode.last + 1].first_cohort} ({newest})."
    elif effect is not None and effect >= _LEAST_EFFECT:
        ending = f"It bears on about {effect:.0%} of decisions. {remedy}"
    else:
        ending = remedy
    worse = episode.escalations[-1] if episode.escalations else None
    return Alarm(
        kind=kind,
        subject=subject,
        since=periods[episode.since].first_cohort,
        raised_in=periods[episode.raised].last_cohort,
        until=periods[episode.last].last_cohort,
        open=episode.open,
        worse_since=periods[worse.since].first_cohort if worse else None,
        escalated_in=periods[worse.raised].last_cohort if worse else None,
        effect=effect,
        message=f"{finding} {ending}",
        also=also,
    )
