"""The `oddsmith` command and its exit statuses."""

import sys

import typer

from oddsmith.cli import (
    compare,
    data,
    demo,
    explain,
    export,
    init,
    monitor,
    registry,
    score,
    serve,
    train,
)
from oddsmith.cli.terminal import Terminal
from oddsmith.common.errors import OddsmithError

app = typer.Typer(
    help="Credit scoring from a file of past loans. Start with `oddsmith demo` or `oddsmith init`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A traceback with local variables would show applicants' values.
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    init.init,
    train.train,
    score.score,
    monitor.monitor,
    explain.explain,
    compare.compare,
    data.status,
    data.accept,
    data.withdraw,
    data.erase,
    registry.models,
    registry.promote,
    registry.rollback,
    export.export,
    serve.serve,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="oddsmith")
    except (OddsmithError, OSError) as error:
        terminal = Terminal(as_json="--json" in (sys.argv if arguments is None else arguments))
        terminal.error(error)
        terminal.result({"error": str(error)})
        sys.exit(terminal.BAD_INPUT)
