"""Deploy the flows, and start each run in a process of its own when it falls due."""

import asyncio
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing import resource_tracker
from typing import Any

from prefect.client.orchestration import get_client
from prefect.runner import Runner

from oddsmith.common.errors import OddsmithError
from oddsmith.orchestration.deployments import Job, deploy
from oddsmith.orchestration.launch import LOG, Server
from oddsmith.orchestration.recovery import answer_missed_events, crash_dead_runs, tidy_waiting_runs
from oddsmith.orchestration.watching import watch_runs
from oddsmith.store.project import Project

_POLL_SECONDS = 2


async def run_jobs(
    project: Project,
    jobs: list[Job],
    server: Server,
    on_ready: Callable[[], None],
    say: Callable[[str], None],
) -> None:
    """Return on SIGTERM or Ctrl-C, once the runs under way have been cancelled."""
    runners = {queue: _new_runner() for queue in {job.queue for job in jobs}}
    async with get_client() as client:
        crashed = await crash_dead_runs(client)
        deployed = {await deploy(job, project, runners[job.queue], client): job for job in jobs}
        await tidy_waiting_runs(client, project, deployed)
        await answer_missed_events(client, deployed)
    on_ready()
    if crashed:
        say(f"Runs that the last stop cut short, now marked as crashed: {crashed}.")

    def stop(*_: object) -> None:
        for runner in runners.values():
            runner.handle_sigterm()

    _shield_runs_from_ctrl_c()
    running = asyncio.gather(*(runner.start(webserver=False) for runner in runners.values()))
    # Each runner takes SIGTERM for itself as it starts, so let them start first.
    await asyncio.sleep(0)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    watching = asyncio.create_task(watch_runs(project, deployed, say))
    server_gone = asyncio.create_task(_wait_for_exit(server))
    ends: list[asyncio.Future[Any]] = [running, watching, server_gone]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    if watching.done():
        # A server that is stopping drops its subscribers first.
        await asyncio.wait([server_gone], timeout=10)
    if server_gone.done():
        # A run that cannot report would go on trying for minutes. The store is safe from kills.
        for run in multiprocessing.active_children():
            run.kill()
        raise OddsmithError(
            f"The Prefect server stopped, with status {server.process.returncode}."
            f" See {server.home / LOG}, then run `oddsmith serve` again."
        )
    await (watching if watching.done() else running)


def _new_runner() -> Runner:
    return Runner(
        # A run that waits its turn is a row in Prefect's database, and has no process yet.
        limit=1,
        query_seconds=_POLL_SECONDS,
        prefetch_seconds=0,
        # Planned runs outlast a stop, which is how a restart knows what it has missed.
        pause_on_shutdown=False,
    )


def _shield_runs_from_ctrl_c() -> None:
    """A terminal interrupts every process, which would crash a run before it is cancelled."""
    if sys.platform != "win32":
        # Runs inherit this thread's mask. The idle thread receives the signal in its place.
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        # Starting the tracker, as the first run would, clears the mask.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


async def _wait_for_exit(server: Server) -> None:
    while server.process.poll() is None:
        await asyncio.sleep(1)
