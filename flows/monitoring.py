"""The monitoring flow."""

from prefect import flow

from oddsmith.common.errors import InputError
from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.schemas.monitoring import MonitoringResult
from oddsmith.store.project import Project
from oddsmith.tasks.inbox import receive_outcomes
from oddsmith.tasks.monitoring import measure_cohorts, raise_alarms, report_monitoring


class OutcomesRefusedError(InputError):
    """Some outcome files were refused. `result` tells what was found without them."""

    result: MonitoringResult


@flow(name="oddsmith-monitor", persist_result=False)
def monitor(project: ProjectFolder, as_of: AsOf = None) -> MonitoringResult:
    """Join new outcomes to the scores, measure each cohort, and raise any new alarm."""
    home = Project.open(project)
    with home.writing():
        delivery = receive_outcomes(home)
        result = measure_cohorts(home, as_of, delivery.arriving, delivery.refused)
        report_monitoring(home, result)
        raise_alarms(home, result)
    if result.refused:
        error = OutcomesRefusedError("\n".join(result.refused.values()))
        error.result = result
        raise error
    return result
