"""The stages of monitoring."""

from oddsmith.monitoring import measuring
from oddsmith.reports.monitoring_summary import monitoring_summary
from oddsmith.schemas.monitoring import MonitoringResult
from oddsmith.store import history, intake
from oddsmith.store.book import Book
from oddsmith.store.commits import placed
from oddsmith.tasks import artifacts
from oddsmith.tasks.notify import announce_alarms
from oddsmith.tasks.stage import stage

receive_outcomes = stage()(intake.receive_outcomes)
measure_cohorts = stage("Measuring")(measuring.measure_cohorts)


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
    artifacts.publish_summary("monitoring", monitoring_summary(result), *charts)


@stage()
def raise_alarms(book: Book, result: MonitoringResult) -> None:
    """They are logged only once told, so a run that dies in between is made good by the next."""
    if new := result.new_alarms:
        when = f", as of {result.as_of}" if result.replay else ""
        announce_alarms(book.project, [f"Version {result.version}{when}: {a.message}" for a in new])
        history.record_announced(book.project, result, new, book.scratch)
