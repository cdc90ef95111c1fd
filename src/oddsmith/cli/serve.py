"""`oddsmith serve`."""

import os
import sys
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.terminal import Terminal
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.orchestration.serving import Served

PortOption = Annotated[
    int,
    typer.Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one."),
]


def serve(
    port: PortOption = 4200, project: ProjectOption = HERE, as_json: JsonOption = False
) -> None:
    """Run the Prefect server and UI, and every flow on its schedule."""
    from oddsmith.orchestration.serving import serve_project

    terminal = Terminal(as_json)
    opened = Project.open(project)
    if os.environ.get("PREFECT_API_URL"):
        terminal.say("This command ignores PREFECT_API_URL, but the others obey it.", "yellow")
    terminal.say("Starting the Prefect server...")
    serve_project(opened, port, partial(_show, terminal, opened), terminal.say)
    terminal.say("Stopped.")


def _show(terminal: Terminal, project: Project, served: "Served") -> None:
    settings = project.settings.serve
    terminal.table(
        ["Deployment", f"Schedule ({settings.time_zone})", "Also runs on"],
        [(job.name, job.cron or "", job.event or "") for job in served.deployments],
    )
    if not (settings.webhook or settings.notification_block):
        terminal.say(
            "Alarms are sent to nobody: set webhook or notification_block under [serve].", "yellow"
        )
    terminal.say(f"Open {served.address.url}", "bold")
    terminal.say(f"The password is the whole line in {served.password_file}. Ctrl-C stops.")
    terminal.result(
        {
            "url": served.address.url,
            "api_url": served.address.api_url,
            "password_file": str(served.password_file),
            "time_zone": settings.time_zone,
            "deployments": [asdict(job) for job in served.deployments],
        }
    )
    sys.stdout.flush()
