"""Options that several commands take."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

ProjectOption = Annotated[
    Path, typer.Option("--project", metavar="DIR", help="The project's folder.")
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON document, and all else on standard error.")
]
AsOfOption = Annotated[
    dt.datetime | None,
    typer.Option(
        "--as-of",
        formats=["%Y-%m-%d"],
        metavar="YYYY-MM-DD",
        help="Use nothing that was unknown on this day.",
    ),
]

HERE = Path()
