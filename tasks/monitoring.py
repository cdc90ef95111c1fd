"""The stages of monitoring."""

import datetime as dt
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.monitoring.alarms import Alarm
from oddsmith.monitoring.outcomes import OutcomeCounts
from oddsmith.monitoring.performance import NOT_MATURE
from oddsmith.monitoring.watch import Findings, watch_cohorts
from oddsmith.reports.monitoring_summary import monitoring_summary
from oddsmith.reports.summaries import describe_arriving
from oddsmith.schemas.monitoring import AlarmRecord, MonitoringResult, RunRecord
from oddsmith.store import history, registry
from oddsmith.store.project import STORE_FORMAT, Project
from oddsmith.store.watched import WHOLE_BOOK, Segment, Watched, version_in_force, with_watched
from oddsmith.tasks import artifacts
from oddsmith.tasks.notify import announce_alarms
from oddsmith.tasks.stage import stage

_PERIOD_TABLES = ("periods", "grades", "stability", "migration")


@dataclass(frozen=True)
class _Measured:
    notices: list[str]
    outcomes: OutcomeCounts = field(default_factory=OutcomeCounts)
    tables: dict[str, pa.Table] = field(default_factory=dict)
    alarms: list[AlarmRecord] = field(default_factory=list)


@stage("Measuring")
def measure_cohorts(
    project: Project, replay: dt.date | None, arriving: list[str], refused: dict[str, str]
) -> MonitoringResult:
    """Write the history as of today, or as of the day replayed."""
    day, version = replay or dt.date.today(), version_in_force(project, replay)
    if version is None:
        measured = _Measured([_too_early(project, day)])
    else:
        nothing_scored = (
            f"Version {version.number} has scored no inbox file yet. Put applications in"
            f" {project.inbox('applications')} and run `oddsmith score`."
        )
        measured = with_watched(version, day, _measure, replay=replay is not None) or _Measured(
            [nothing_scored]
        )
    run = RunRecord(
        format=STORE_FORMAT,
        as_of=day,
        replay=replay is not None,
        version=version.number if version else None,
        notices=[*map(describe_arriving, arriving), *measured.notices],
        refused=refused,
        outcomes=asdict(measured.outcomes),
    )
    folder = history.write_history(project, run, found := measured.tables)
    periods = found["periods"].filter(pc.field("segment").is_null()).to_pylist() if found else []
    report = history.report_file(project, replay)
    return MonitoringResult(
        **dict(run), periods=periods, alarms=measured.alarms, history=folder, report=report
    )


@stage("Writing the report")
def report_monitoring(project: Project, result: MonitoringResult) -> None:
    from oddsmith.reports.monitoring import write_monitoring_report
    from oddsmith.reports.trend_charts import gini_chart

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


def _too_early(project: Project, day: dt.date) -> str:
    manifests = (registry.read_manifest(project, n) for n in registry.champions(project))
    earliest = min(manifest.lineage.outcomes_known_by or day for manifest in manifests)
    return (
        f"Nothing was measured: every champion learned from outcomes that were unknown on {day}."
        f" The earliest day that can be replayed is {earliest}."
    )


def _measure(seen: Watched) -> _Measured:
    if seen.cohorts.empty:
        return _Measured(_notices(seen), seen.outcomes)
    grades, rules = (
        list(seen.version.policy.grades),
        seen.version.project.settings.monitoring,
    )
    findings = {
        one.segment: watch_cohorts(one.cohorts, one.holdout, grades, one.attributes, rules)
        for one in seen.segment_books()
    }
    alarms = _against_the_log(seen, findings[WHOLE_BOOK].alarms)
    return _Measured(_notices(seen), seen.outcomes, _as_tables(seen, findings), alarms)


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
    alarms = pd.DataFrame(map(asdict, findings[WHOLE_BOOK].alarms))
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


def _notices(seen: Watched) -> list[str]:
    project, cohorts, outcomes, notices = seen.version.project, seen.cohorts, seen.outcomes, []
    if seen.files_keyed_otherwise:
        notices.append(
            f"Files left out, as the date column was added or removed after they were scored:"
            f" {seen.files_keyed_otherwise:,}."
        )
    if seen.left_out:
        notices.append(
            f"Left out: {seen.left_out:,} applications among or no later than those that version"
            f" {seen.version.number} was trained on."
        )
    if cohorts.empty:
        return [*notices, f"Nothing to watch: no other application was scored up to {seen.as_of}."]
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
