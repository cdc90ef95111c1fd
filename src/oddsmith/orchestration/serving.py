"""`oddsmith serve`: the server, its UI and the deployments, for as long as this process lives."""

import asyncio
import os
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from oddsmith.common.errors import InputError
from oddsmith.common.loading import loading
from oddsmith.orchestration import environment
from oddsmith.orchestration.address import (
    PASSWORD_FILE,
    Address,
    kept_password,
    publish,
    sole_server,
)
from oddsmith.orchestration.launch import launched
from oddsmith.orchestration.session import exiting_on_sigterm, send_last_records
from oddsmith.store.commits import prepare
from oddsmith.store.project import Project


@dataclass(frozen=True)
class Deployment:
    name: str
    cron: str | None
    event: str | None


@dataclass(frozen=True)
class Served:
    address: Address
    password_file: Path
    deployments: list[Deployment]


def serve_project(
    project: Project, port: int, on_ready: Callable[[Served], None], say: Callable[[str], None]
) -> None:
    prepare(project)
    home = project.prefect_home
    home.mkdir(mode=0o700, exist_ok=True)
    if not os.access(home, os.W_OK):
        raise InputError(f"{home} belongs to another user. Serve the project as that user.")
    with (
        exiting_on_sigterm(),
        sole_server(home),
        launched(home, kept_password(home), port=port, ui=True) as server,
        # A relative path in a run's form starts at the project folder.
        chdir(project.root),
        environment.applied(
            environment.PRIVATE
            | environment.QUIET
            | environment.at_home(home)
            | server.address.client_environment()
        ),
    ):
        with loading():
            from oddsmith.orchestration.deployments import plan_jobs
            from oddsmith.orchestration.runner import run_jobs

        jobs = plan_jobs(project)
        deployments = [
            Deployment(job.name, job.schedule.cron if job.schedule else None, job.event)
            for job in jobs
        ]

        def announce() -> None:
            publish(home, server.address)
            on_ready(Served(server.address, home / PASSWORD_FILE, deployments))

        server.wait_until_ready()
        asyncio.run(run_jobs(project, jobs, server, announce, say))
        send_last_records()
