"""The monitoring flow."""

from prefect import flow

from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.flows.running import day_of, run_job, unless_files_wait
from oddsmith.schemas.monitoring import MonitoringResult
from oddsmith.store.book import Book
from oddsmith.tasks.monitoring import (
    measure_cohorts,
    raise_alarms,
    receive_outcomes,
    report_monitoring,
)
from oddsmith.tasks.notify import announce_holds


@flow(name="oddsmith-monitor", persist_result=False)
def monitor(project: ProjectFolder, as_of: AsOf = None) -> MonitoringResult:
    """Join new outcomes to the scores, measure each cohort, and raise any new alarm."""
    replay = as_of and day_of(as_of)

    def work(book: Book) -> MonitoringResult:
        result = measure_cohorts(book, replay, receive_outcomes(book))
        report_monitoring(book, result)
        result.notices += announce_holds(book.project, "outcomes")
        raise_alarms(book, result)
        return result

    result = run_job(project, "monitoring", work)
    return unless_files_wait(result, result.refused, result.held)
