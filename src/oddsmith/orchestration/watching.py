"""Follow the runs as they end: a line for the terminal, and word to people when a job fails."""

import asyncio
import datetime as dt
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect.client.orchestration import get_client
from prefect.events import Event
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter, EventNameFilter
from prefect.exceptions import ObjectNotFound

from oddsmith.common.errors import OddsmithError
from oddsmith.orchestration.deployments import Job
from oddsmith.orchestration.recovery import is_unattended
from oddsmith.store.project import Project
from oddsmith.tasks.notify import tell_people

_ENDINGS = ("Completed", "Failed", "Crashed", "Cancelled")

# Prefect's subscriptions fall silent after a year, so a silent one is renewed.
_SILENCE_SECONDS = 2 * 3600


async def watch_runs(
    project: Project, jobs: Mapping[UUID, Job], say: Callable[[str], None]
) -> None:
    """A job is reported when it starts to fail. Runs started by hand count neither way."""
    zone = ZoneInfo(project.settings.serve.time_zone)
    by_resource = {f"prefect.deployment.{id_}": job for id_, job in jobs.items()}
    failing: set[str] = set()
    async for event in _endings():
        job = next((by_resource[r.id] for r in event.related if r.id in by_resource), None)
        if job is None:
            continue
        ending = event.event.rpartition(".")[2].lower()
        topic = f"{job.flow.fn.__name__} {ending}"
        line = f"{event.occurred.astimezone(zone):%Y-%m-%d %H:%M:%S}  {topic}"
        failed = ending in ("failed", "crashed")
        if failed:
            line += f": {event.resource.get('prefect.state-message', '')}"
        counts = await _was_unattended(event)
        say(line)
        if counts and not failed:
            failing.discard(job.name)
        elif counts and job.name not in failing:
            try:
                await asyncio.to_thread(tell_people, project, topic, [line])
                failing.add(job.name)
            except OddsmithError as error:
                say(str(error))


async def _was_unattended(ending: Event) -> bool:
    async with get_client() as client:
        try:
            run = await client.read_flow_run(UUID(ending.resource.id.rpartition(".")[2]))
        except ObjectNotFound:
            return False
    return is_unattended(run)


async def _endings() -> AsyncIterator[Event]:
    names = EventNameFilter(name=[f"prefect.flow-run.{ending}" for ending in _ENDINGS])
    while True:
        since = dt.datetime.now(dt.UTC)
        async with get_events_subscriber(EventFilter(event=names)) as events:
            with suppress(TimeoutError, StopAsyncIteration):
                while True:
                    event = await asyncio.wait_for(anext(events), _SILENCE_SECONDS)
                    # A new subscription replays the last minute.
                    if event.occurred >= since:
                        yield event
