"""Measure the version in force, and write the history."""

import datetime as dt
from dataclasses import asdict
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.monitoring.alarms import Alarm
from oddsmith.monitoring.book import WHOLE_BOOK, MonitoredBook, Segment
from oddsmith.monitoring.findings import Findings, evaluate_cohorts
from oddsmith.monitoring.performance import NOT_MATURE
from oddsmith.schemas.loans import OutcomeCounts
from oddsmith.schemas.monitoring import AlarmRecord, MonitoringResult, RunRecord
from oddsmith.sources.inbox import describe_arriving
from oddsmith.store import history, registry
from oddsmith.store.book import Book
from oddsmith.store.intake import Delivery
from oddsmith.store.project import Project
from oddsmith.store.versions import Version, open_version

_PERIOD_TABLES = ("periods", "grades", "stability", "migration")


def measure_cohorts(book: Book, replay: dt.date | None, delivery: Delivery) -> MonitoringResult:
    """Write the history as of today, or as of the day replayed."""
    project, day = book.project, replay or dt.date.today()
    version = version_in_force(project, replay)
    run = RunRecord(
        as_of=day,
        replay=replay is not None,
        version=version.number if version else None,
        notices=list(map(describe_arriving, delivery.arriving)),
        refused=delivery.refused,
        held=delivery.held,
        outcomes=OutcomeCounts().model_dump(),
    )
    found: dict[str, pa.Table] = {}
    alarms: list[AlarmRecord] = []
    if version is None:
        run.notices.append(_too_early(project, day))
    else:
        seen = MonitoredBook(book, version, day)
        run.outcomes, run.applications = seen.outcomes.model_dump(), seen.applications
        run.notices += [*seen.notices, *_notices(seen)]
        if not seen.cohorts.empty:
            found, alarms = _measure(seen)
    folder = history.write_history(project, run, found, book.scratch)
    periods = found["periods"].filter(pc.field("segment").is_null()).to_pylist() if found else []
    report = history.report_file(project, replay)
    return MonitoringResult(
        **dict(run), periods=periods, alarms=alarms, history=folder, report=report
    )


def version_in_force(project: Project, replay: dt.date | None) -> Version | None:
    """The champion or, in a replay, the latest whose training outcomes were all known by then."""
    registry.require_champion(project)
    for number in reversed(registry.champions(project)):
        known_by = registry.read_manifest(project, number).lineage.outcomes_known_by
        if replay is None or known_by is None or known_by <= replay:
            return open_version(project, number)
    return None


def _too_early(project: Project, day: dt.date) -> str:
    manifests = (registry.read_manifest(project, n) for n in registry.champions(project))
    earliest = min(manifest.lineage.outcomes_known_by or day for manifest in manifests)
    return (
        f"Nothing was measured: every champion learned from outcomes that were unknown on {day}."
        f" The earliest day that can be replayed is {earliest}."
    )


def _measure(seen: MonitoredBook) -> tuple[dict[str, pa.Table], list[AlarmRecord]]:
    grades, rules = (
        list(seen.version.policy.grades),
        seen.version.project.settings.monitoring,
    )
    findings, arrivals = {}, {}
    for one in seen.segment_books():
        arrivals[one.segment] = one.arrivals
        findings[one.segment] = evaluate_cohorts(
            one.cohorts, one.holdout, grades, one.attributes, rules, one.constants
        )
    alarms = _against_the_log(seen, findings[WHOLE_BOOK].alarms)
    return _as_tables(seen, findings, arrivals), alarms


def _as_tables(
    seen: MonitoredBook, findings: dict[Segment, Findings], arrivals: dict[Segment, pd.DataFrame]
) -> dict[str, pa.Table]:
    def placed(frame: pd.DataFrame, segment: Segment) -> pd.DataFrame:
        columns: dict[str, Any] = dict(zip(("segment", "segment_value"), segment, strict=True))
        if "start" in seen.cohorts:
            columns["start"] = frame["first_cohort"].map(seen.cohorts["start"])
            columns["end"] = frame["last_cohort"].map(seen.cohorts["end"])
        if "status" in frame:
            waiting = _why_not_mature(frame, arrivals[segment])
            columns["note"] = waiting.where(frame["status"] == NOT_MATURE, frame.get("note"))
        return frame.assign(version=seen.version.number, **columns)

    frames = {
        name: [placed(f, key) for key, one in findings.items() if len(f := getattr(one, name))]
        for name in _PERIOD_TABLES
    }
    alarms = pd.DataFrame(map(asdict, findings[WHOLE_BOOK].alarms))
    frames["alarms"] = [alarms.assign(version=seen.version.number)]
    return {name: history.as_table(frames[name], history.TABLES[name]) for name in frames}


def _why_not_mature(periods: pd.DataFrame, cohorts: pd.DataFrame) -> "pd.Series[str]":
    def note(first: str, last: str) -> str:
        own = cohorts.loc[first:last]
        own = own[~own["mature"]]
        words = f"{own['outcomes'].sum():,} of {own['booked'].sum():,} outcomes are in"
        if "closes" in cohorts:
            words += f"; the window ends on {cohorts['closes'][last]:%Y-%m-%d}"
        return words

    waiting = periods[periods["status"] == NOT_MATURE]
    notes = map(note, waiting["first_cohort"], waiting["last_cohort"])
    return pd.Series(list(notes), waiting.index, dtype="str").reindex(periods.index)


def _against_the_log(seen: MonitoredBook, alarms: list[Alarm]) -> list[AlarmRecord]:
    """An alarm is old if it was announced on evidence from since it began, or last worsened."""
    log = history.announced(seen.version.project).to_pylist()
    first, last = seen.cohorts["first"], seen.cohorts["last"]

    def record(alarm: Alarm) -> AlarmRecord:
        same = (seen.version.number, alarm.kind, alarm.subject)
        stage = first[alarm.worse_since or alarm.since]
        is_old = any(
            told["since"] <= last[alarm.until] and stage <= told["raised"]
            for told in log
            if (told["version"], told["kind"], told["subject"]) == same
        )
        span = (first[alarm.since], last[alarm.escalated_in or alarm.raised_in])
        return AlarmRecord(**asdict(alarm), new=not is_old, span=span)

    return list(map(record, alarms))


def _notices(seen: MonitoredBook) -> list[str]:
    project, cohorts, outcomes = seen.version.project, seen.cohorts, seen.outcomes
    notices: list[str] = []
    counts, number = seen.applications, seen.version.number
    if counts["not_scored"] == counts["rows_in"]:
        return [
            f"Version {number} has scored no inbox file yet. Put applications in"
            f" {project.inbox('applications')} and run `oddsmith score`, or the score deployment."
        ]
    if cohorts.empty:
        return [
            *notices,
            f"Nothing to monitor: no other application was scored up to {seen.as_of}.",
        ]
    if project.settings.only("id") is None:
        notices.append("With no id column, outcomes cannot be joined: only drift is monitored.")
    elif not cohorts["mature"].any():
        notices.append(
            "No cohort is mature yet, so ranking and calibration are not judged. Outcomes go in"
            f" {project.inbox('outcomes')}."
        )
    if project.settings.only("id") and len(late := cohorts.index[cohorts["overdue"]]):
        which = late[0] if len(late) == 1 else f"{len(late)} cohorts, {late[0]} to {late[-1]}"
        notices.append(f"Outcomes are overdue for {which}. A cohort is not judged without them.")
    if outcomes.corrections:
        notices.append("`oddsmith withdraw FILE` takes back a mistaken outcome file.")
    return notices
