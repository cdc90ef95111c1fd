"""The stages of monitoring."""

import datetime as dt
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.monitoring.alarms import Alarm
from oddsmith.monitoring.outcomes import OutcomeCounts
from oddsmith.monitoring.performance import NOT_MATURE
from oddsmith.monitoring.watch import Findings, watch
from oddsmith.reports.monitoring_summary import monitoring_summary
from oddsmith.reports.summaries import describe_arriving
from oddsmith.schemas.monitoring import AlarmRecord, MonitoringResult, RunRecord
from oddsmith.store import history
from oddsmith.store.book import read_book
from oddsmith.store.level_counts import LevelCounter
from oddsmith.store.project import STORE_FORMAT, Project
from oddsmith.store.segments import Segments, segments_by
from oddsmith.store.watched import Watched, version_in_force, watched
from oddsmith.tasks import artifacts
from oddsmith.tasks.notify import announce_alarms
from oddsmith.tasks.stage import stage

Segment = tuple[str | None, str | None]

_WHOLE_BOOK: Segment = (None, None)
_PERIOD_TABLES = ("periods", "grades", "stability", "migration")


@stage("Measuring")
def measure_cohorts(
    project: Project, replay: dt.date | None, arriving: list[str], refused: dict[str, str]
) -> MonitoringResult:
    """Write the history as of today, or as of the day replayed."""
    day, notices = replay or dt.date.today(), [*map(describe_arriving, arriving)]
    version = version_in_force(project, replay)
    book = read_book(version, as_of=day) if version else None
    found: dict[str, pa.Table] = {}
    alarms: list[AlarmRecord] = []
    if version is None:
        notices.append(f"Every champion learned from outcomes that were unknown on {day}.")
    elif book is None:
        notices.append(
            f"Version {version.number} has scored no inbox file yet. Put applications in"
            f" {project.inbox('applications')} and run `oddsmith score`."
        )
    else:
        seen = watched(version, book)
        notices += _notices(seen, book.outcomes, day)
        if len(seen.applications):
            findings = _watch_each_segment(seen, prune=replay is None)
            found = _as_tables(seen, findings)
            alarms = _against_the_log(seen, findings[_WHOLE_BOOK].alarms)
    run = RunRecord(
        format=STORE_FORMAT,
        as_of=day,
        replay=replay is not None,
        version=version.number if version else None,
        notices=notices,
        refused=refused,
        outcomes=asdict(book.outcomes if book else OutcomeCounts()),
    )
    folder = history.write_history(project, run, found)
    periods = found["periods"].filter(pc.field("segment").is_null()).to_pylist() if found else []
    report = history.report_file(project, replay)
    return MonitoringResult(
        **dict(run), periods=periods, alarms=alarms, history=folder, report=report
    )


@stage("Writing the report")
def report_monitoring(project: Project, result: MonitoringResult) -> None:
    from oddsmith.reports.monitoring import gini_chart, write_monitoring_report

    charts = []
    if stored := history.read_history(project, result.as_of if result.replay else None):
        write_monitoring_report(project, stored, result.report)
        if result.periods:
            charts.append(artifacts.chart("Gini by period", gini_chart(stored)))
    artifacts.publish_summary("monitoring", monitoring_summary(result), *charts)


@stage()
def raise_alarms(project: Project, result: MonitoringResult) -> None:
    """They are logged only once told, so a run that dies in between is made good by the next."""
    if new := result.new_alarms:
        when = f", as of {result.as_of}" if result.replay else ""
        announce_alarms(project, [f"Version {result.version}{when}: {a.message}" for a in new])
        history.record_announced(project, result, new)


def _watch_each_segment(seen: Watched, *, prune: bool) -> dict[Segment, Findings]:
    settings, counter = seen.version.project.settings.monitoring, LevelCounter(seen)
    everyone = (np.zeros(len(rows), dtype=np.intp) for rows in (seen.applications, seen.holdout))
    divisions: dict[str | None, Segments] = {None: Segments([""], *everyone)}
    divisions |= {name: segments_by(seen, name) for name in settings.segments}
    mature, findings = set(seen.cohorts.index[seen.cohorts["mature"]]), {}
    for name, division in divisions.items():
        counts = counter.count(division.applications, division.holdout, len(division.values))
        for place, value in enumerate(division.values):
            if (members := division.applications == place).any():
                findings[(name, value) if name else _WHOLE_BOOK] = watch(
                    seen.applications[members],
                    seen.holdout[division.holdout == place],
                    mature=mature,
                    attributes=counts[place],
                    rules=settings.rules(),
                )
    if prune:
        counter.drop_unused()
    return findings


def _as_tables(seen: Watched, findings: dict[Segment, Findings]) -> dict[str, pa.Table]:
    def placed(frame: pd.DataFrame, segment: Segment) -> pd.DataFrame:
        columns: dict[str, Any] = dict(zip(("segment", "segment_value"), segment, strict=True))
        if "start" in seen.cohorts:
            columns["start"] = frame["first_cohort"].map(seen.cohorts["start"])
            columns["end"] = frame["last_cohort"].map(seen.cohorts["end"])
        if "status" in frame:
            waiting = frame["last_cohort"].map(_why_not_mature(seen.cohorts))
            columns["note"] = waiting.where(frame["status"] == NOT_MATURE, frame.get("note"))
        return frame.assign(version=seen.version.number, **columns)

    frames = {
        name: [placed(f, key) for key, one in findings.items() if len(f := getattr(one, name))]
        for name in _PERIOD_TABLES
    }
    alarms = pd.DataFrame(map(asdict, findings[_WHOLE_BOOK].alarms))
    frames["alarms"] = [alarms.assign(version=seen.version.number)]
    return {name: history.as_table(frames[name], history.TABLES[name]) for name in frames}


def _why_not_mature(cohorts: pd.DataFrame) -> "pd.Series[str]":
    arrived = cohorts["outcomes"].map("{:,}".format) + cohorts["booked"].map(" of {:,}".format)
    notes = arrived + " outcomes are in"
    if "closes" in cohorts:
        notes += cohorts["closes"].dt.strftime("; the window ends on %Y-%m-%d")
    return notes


def _against_the_log(seen: Watched, alarms: list[Alarm]) -> list[AlarmRecord]:
    """An alarm is old if one like it was announced on evidence that overlaps its spell."""
    log = history.announced(seen.version.project).to_pylist()
    first, last = seen.cohorts["first"], seen.cohorts["last"]

    def is_new(alarm: Alarm) -> bool:
        same = (seen.version.number, alarm.kind, alarm.subject)
        return not any(
            told["since"] <= last[alarm.until] and first[alarm.since] <= told["raised"]
            for told in log
            if (told["version"], told["kind"], told["subject"]) == same
        )

    return [
        AlarmRecord(**asdict(a), new=is_new(a), span=(first[a.since], last[a.raised_in]))
        for a in alarms
    ]


def _notices(seen: Watched, outcomes: OutcomeCounts, day: dt.date) -> list[str]:
    project, cohorts, notices = seen.version.project, seen.cohorts, []
    if seen.left_out:
        notices.append(
            f"Left out: {seen.left_out:,} applications among or no later than those that version"
            f" {seen.version.number} was trained on."
        )
    if cohorts.empty:
        return [*notices, f"Nothing to watch: no other application was scored up to {day}."]
    if project.settings.only("id") is None:
        notices.append("With no id column, outcomes cannot be joined: only drift is watched.")
    elif not cohorts["mature"].any():
        notices.append(
            "No cohort is mature yet, so ranking and calibration are not judged. Outcomes go in"
            f" {project.inbox('outcomes')}."
        )
    if project.settings.only("id") and len(late := cohorts.index[cohorts["overdue"]]):
        which = late[0] if len(late) == 1 else f"{len(late)} cohorts, {late[0]} to {late[-1]}"
        notices.append(f"Outcomes are overdue for {which}. A cohort is not judged without them.")
    for count, words in (
        (outcomes.corrections, "replaced by a correction"),
        (outcomes.duplicates, "repeated, and counted once"),
        (outcomes.unknown_ids, "ignored, as no scored application has the id"),
        (outcomes.ambiguous, "ignored, as the id has several loans and no date is given"),
    ):
        if count:
            notices.append(f"Outcomes {words}: {count:,}.")
    if outcomes.corrections:
        notices.append(
            "To withdraw a mistaken outcome file, delete it from the inbox, and its folder from"
            f" {project.received('outcomes')}."
        )
    return notices
