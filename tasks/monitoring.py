"""The stages of monitoring."""

from contextlib import suppress

from prefect import get_run_logger

from oddsmith.common.errors import StoreError
from oddsmith.monitoring import measuring
from oddsmith.reports.monitoring_summary import alarm_lines, alarms_first
from oddsmith.schemas.monitoring import MonitoringResult
from oddsmith.store import history, outcome_gate
from oddsmith.store.book import Book, application_reading
from oddsmith.store.commits import placed, scratch_folder
from oddsmith.store.intake import Delivery
from oddsmith.store.project import Project
from oddsmith.store.versions import open_version
from oddsmith.tasks import artifacts
from oddsmith.tasks.notify import announce_alarms
from oddsmith.tasks.stage import stage

measure_cohorts = stage("Measuring")(measuring.measure_cohorts)


@stage()
def receive_outcomes(book: Book) -> Delivery:
    champion = open_version(book.project)
    reading = application_reading(champion.engine.contract)
    return outcome_gate.receive_outcomes(book, champion, reading, history=None)


@stage("Writing the report")
def report_monitoring(book: Book, result: MonitoringResult) -> None:
    from oddsmith.reports.monitoring import write_monitoring_report
    from oddsmith.reports.trend_charts import gini_chart

    project, charts = book.project, []
    if stored := history.read_history(project, result.as_of if result.replay else None):
        with placed(project, book.scratch, result.report) as draft:
            write_monitoring_report(project, stored, draft)
        if result.periods:
            charts.append(artifacts.chart("Gini by period", gini_chart(stored)))
    artifacts.publish_summary("monitoring", alarms_first(result), *charts)


@stage()
def raise_alarms(book: Book, result: MonitoringResult) -> None:
    """They are recorded only once told, so a run that dies in between is made good by the next."""
    for line in alarm_lines(result):
        get_run_logger().warning(line)
    when, new = f", as of {result.as_of}" if result.replay else "", result.new_alarms
    announce_alarms(book.project, [f"Version {result.version}{when}: {a.message}" for a in new])
    if new:
        told = [alarm for alarm in result.alarms if alarm.new]
        history.record_announced(book.project, result, told, book.scratch)


def refresh_monitoring_report(project: Project) -> None:
    """Write the present's page again after a change of champion, since it names the champion."""
    # The change has been made. A damaged history is for the next monitoring run to report.
    with suppress(StoreError):
        if stored := history.read_history(project):
            from oddsmith.reports.monitoring import write_monitoring_report

            page = history.report_file(project)
            with scratch_folder(project) as scratch, placed(project, scratch, page) as draft:
                write_monitoring_report(project, stored, draft)
