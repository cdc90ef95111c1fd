"""The flows that `serve` offers, with what sets each of them off."""

import asyncio
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.schedules import CronSchedule
from prefect.events import DeploymentEventTrigger, ResourceSpecification
from prefect.runner import Runner
from prefect.server.schemas import schedules
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.annotations import freeze

from oddsmith.common.errors import InputError
from oddsmith.flows.comparison import compare
from oddsmith.flows.monitoring import monitor
from oddsmith.flows.promotion import promote, rollback
from oddsmith.flows.received import accept, withdraw
from oddsmith.flows.rescoring import rescore
from oddsmith.flows.training import train
from oddsmith.store.project import Project
from oddsmith.tasks.notify import ALARM_RAISED, VERSION_PROMOTED, project_resource


@dataclass(frozen=True)
class Job:
    flow: Flow[..., Any]
    queue: str
    """A queue's runs go one at a time, in order, and never wait for another queue's."""
    schedule: CronSchedule | None = None
    event: str | None = None

    @property
    def name(self) -> str:
        return f"{self.flow.name}/{self.flow.fn.__name__}"


def plan_jobs(project: Project) -> list[Job]:
    settings = project.settings.serve

    def schedule(setting: str) -> CronSchedule | None:
        cron = getattr(settings, setting)
        if not cron:
            return None
        try:
            planner = schedules.CronSchedule(cron=cron, timezone=settings.time_zone)
            # "0 7 31 2 *" is well formed, and fails only when its next day is sought.
            asyncio.run(planner.get_dates(n=1))
        except ValueError:
            raise InputError(
                f"serve.{setting} in {project.settings_file} is not a cron schedule that ever"
                f" falls due: {cron!r}."
                ' Write minute, hour, day, month and weekday, as in "30 6 * * *".'
            ) from None
        return CronSchedule(cron=cron, timezone=settings.time_zone)

    return [
        Job(train, "training", schedule("train_cron"), ALARM_RAISED),
        Job(rescore, "scoring", schedule("rescore_cron"), VERSION_PROMOTED),
        Job(monitor, "monitoring", schedule("monitor_cron")),
        Job(compare, "training", schedule("compare_cron")),
        Job(promote, "by hand"),
        Job(rollback, "by hand"),
        Job(accept, "by hand"),
        Job(withdraw, "by hand"),
    ]


async def deploy(job: Job, project: Project, runner: Runner, client: PrefectClient) -> UUID:
    """Schedules and triggers are replaced, since oddsmith.toml is their one source."""
    match = ResourceSpecification(dict(project_resource(project)))
    deployment = await runner.aadd_flow(
        job.flow,
        name=job.flow.fn.__name__,
        schedules=[job.schedule] if job.schedule else [],
        triggers=[DeploymentEventTrigger(expect={job.event}, match=match)] if job.event else [],
        parameters={"project": freeze(str(project.root))},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    if job.schedule:
        # Deploying drops the planned runs. One that fell due before the scheduler's next round
        # would never be planned again.
        await client.request(
            "POST", "/deployments/{id}/schedule", path_params={"id": deployment}, json={}
        )
    else:
        for stale in await client.read_deployment_schedules(deployment):
            await client.delete_deployment_schedule(deployment, stale.id)
    return deployment
