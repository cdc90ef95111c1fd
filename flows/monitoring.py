"""The monitoring flow."""

from prefect import flow

from oddsmith.common.errors import InputError
from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.flows.running import run_job
from oddsmith.schemas.monitoring import MonitoringResult
from oddsmith.store.book import Book
from oddsmith.tasks.monitoring import (
    measure_cohorts,
    raise_alarms,
    receive_outcomes,
    report_monitoring,
)


class OutcomesRefusedError(InputError):
    """Some outcome files were refused. `result` tells what was found without them."""

    result: MonitoringResult


@flow(name="oddsmith-monitor", persist_result=False)
def monitor(project: ProjectFolder, as_of: AsOf = None) -> MonitoringResult:
    """Join new outcomes to the scores, measure each cohort, and raise any new alarm."""

    def work(book: Book) -> MonitoringResult:
        result = measure_cohorts(book, as_of, receive_outcomes(book))
        report_monitoring(book, result)
        raise_alarms(book, result)
        return result

    result = run_job(project, "monitoring", work)
    if result.refused:
        error = OutcomesRefusedError("\n".join(result.refused.values()))
        error.result = result
        raise error
    return result
