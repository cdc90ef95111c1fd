"""Put the runs in order after a stop, before any new one starts."""

import datetime as dt
from collections.abc import Mapping
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import (
    FlowFilter,
    FlowFilterName,
    FlowRunFilter,
    FlowRunFilterStartTime,
    FlowRunFilterState,
    FlowRunFilterStateType,
)
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.events.filters import EventFilter, EventNameFilter
from prefect.states import Crashed

from oddsmith.orchestration.deployments import Job
from oddsmith.store.project import Project

_CATCH_UP = "catch-up"
"""The tag of a run that answers an event missed during a stop."""


def is_unattended(run: FlowRun) -> bool:
    """Whether a schedule or an event started the run, and not a person."""
    by_event = run.created_by is not None and run.created_by.type == "AUTOMATION"
    return run.auto_scheduled or by_event or _CATCH_UP in run.tags


async def crash_dead_runs(client: PrefectClient) -> int:
    """Their processes ended with the last server. Crashing them frees any concurrency slot."""
    dead = await _runs_in(client, StateType.PENDING, StateType.RUNNING, StateType.CANCELLING)
    for run in dead:
        message = "The run's process was gone when `oddsmith serve` started."
        await client.set_flow_run_state(run.id, Crashed(message=message), force=True)
    return len(dead)


async def tidy_waiting_runs(
    client: PrefectClient, project: Project, jobs: Mapping[UUID, Job]
) -> None:
    """Keep one of each job's missed runs, and whatever people asked for by hand."""
    now = dt.datetime.now(dt.UTC)
    kept: set[UUID] = set()
    for run in await _runs_in(client, StateType.SCHEDULED):
        if run.deployment_id is None or run.deployment_id not in jobs:
            continue
        if is_unattended(run) and (run.expected_start_time or now) <= now:
            switched_off = run.auto_scheduled and jobs[run.deployment_id].schedule is None
            if switched_off or run.deployment_id in kept:
                await client.delete_flow_run(run.id)
                continue
            kept.add(run.deployment_id)
        # In a project that was moved or copied, a waiting run still names the old folder.
        parameters = run.parameters | {"project": str(project.root)}
        if parameters != run.parameters:
            await client.update_flow_run(run.id, parameters=parameters)


async def answer_missed_events(client: PrefectClient, jobs: Mapping[UUID, Job]) -> None:
    """Queue a run for an alarm or a promotion that came during the stop, or whose run it cut."""
    now = dt.datetime.now(dt.UTC)
    for deployment, job in jobs.items():
        if job.event is None:
            continue
        named = EventFilter(event=EventNameFilter(name=[job.event]))
        for event in (await client.read_events(named, limit=1)).events:
            ended = await client.read_flow_runs(
                flow_filter=FlowFilter(name=FlowFilterName(any_=[job.flow.name])),
                flow_run_filter=FlowRunFilter(
                    state=_state_is(StateType.COMPLETED, StateType.FAILED),
                    start_time=FlowRunFilterStartTime(after_=event.occurred),
                ),
            )
            answers = [
                run for run in ended if run.state_type == StateType.COMPLETED or is_unattended(run)
            ]
            waiting = [
                run
                for run in await _runs_in(client, StateType.SCHEDULED)
                if run.deployment_id == deployment and (run.expected_start_time or now) <= now
            ]
            if not (answers or waiting):
                await client.create_flow_run_from_deployment(deployment, tags=[_CATCH_UP])


async def _runs_in(client: PrefectClient, *states: StateType) -> list[FlowRun]:
    """Earliest first."""
    wanted = FlowRunFilter(state=_state_is(*states))
    runs: list[FlowRun] = []
    while page := await client.read_flow_runs(
        flow_run_filter=wanted, sort=FlowRunSort.EXPECTED_START_TIME_ASC, offset=len(runs)
    ):
        runs += page
    return runs


def _state_is(*states: StateType) -> FlowRunFilterState:
    return FlowRunFilterState(type=FlowRunFilterStateType(any_=list(states)))
