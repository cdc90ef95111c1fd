"""Deploy the flows, and start each run in a process of its own when it falls due."""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable

from prefect.client.orchestration import get_client
from prefect.runner import Runner

from oddsmith.common.errors import OddsmithError
from oddsmith.orchestration.deployments import Job, deploy
from oddsmith.orchestration.launch import LOG, Server
from oddsmith.orchestration.recovery import answer_missed_events, crash_dead_runs, tidy_waiting_runs
from oddsmith.orchestration.watching import watch_runs
from oddsmith.store.project import Project

_POLL_SECONDS = 1


async def run_jobs(
    project: Project,
    jobs: list[Job],
    server: Server,
    on_ready: Callable[[], None],
    say: Callable[[str], None],
) -> None:
    """Return on SIGTERM or Ctrl-C, once the run under way has been cancelled."""
    runner = Runner(
        # Runs take turns at the store anyway, and one that waits in the queue costs no memory.
        limit=1,
        query_seconds=_POLL_SECONDS,
        prefetch_seconds=0,
        # Planned runs outlast a stop, which is how a restart knows what it has missed.
        pause_on_shutdown=False,
    )
    async with get_client() as client:
        crashed = await crash_dead_runs(client)
        deployed = {await deploy(job, project, runner, client): job for job in jobs}
        await tidy_waiting_runs(client, project, deployed)
        await answer_missed_events(client, deployed)
    on_ready()
    if crashed:
        say(f"Runs that the last stop cut short, now marked as crashed: {crashed}.")

    signal.signal(signal.SIGINT, runner.handle_sigterm)
    running = asyncio.create_task(runner.start(webserver=False))
    watching = asyncio.create_task(watch_runs(project, deployed, say))
    server_gone = asyncio.create_task(_wait_for_exit(server))
    await asyncio.wait([running, watching, server_gone], return_when=asyncio.FIRST_COMPLETED)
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


async def _wait_for_exit(server: Server) -> None:
    while server.process.poll() is None:
        await asyncio.sleep(1)
