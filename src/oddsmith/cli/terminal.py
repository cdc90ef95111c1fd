"""What the terminal shows. Text is never read as markup, and control characters are removed."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from oddsmith.common import progress
from oddsmith.reports.blocks import Block, Line

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PIPED_WIDTH = 200
_STYLES = {"plain": "", "heading": "bold", "warning": "yellow"}


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", str(text)), style=style)


class Terminal:
    """With `as_json`, standard output holds the result alone and words go to standard error."""

    BAD_INPUT = 2
    """The exit status."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        piped = not (sys.stderr if as_json else sys.stdout).isatty()
        self._console = Console(stderr=as_json, width=_PIPED_WIDTH if piped else None)

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(plain(text, style), soft_wrap=True)

    def table(
        self,
        headers: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        numeric: Sequence[int] = (),
    ) -> None:
        """`numeric` gives the positions of the columns to align on the right."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for position, header in enumerate(headers):
            table.add_column(
                plain(header), justify="right" if position in numeric else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
        self._console.print(table)

    def show(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if isinstance(block, Line):
                self.say(block.text, _STYLES[block.tone])
            else:
                self.table(block.headers, block.rows, numeric=block.numeric)

    def error(self, problem: object) -> None:
        Console(stderr=True).print(plain(f"Error: {problem}", "red"), soft_wrap=True)

    def result(self, document: object) -> None:
        if self._as_json:
            print(json.dumps(document, indent=2, allow_nan=False))


@contextmanager
def showing_progress() -> Iterator[None]:
    """A live bar on a terminal; elsewhere, a line for each step."""
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn())
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("Starting", total=None)
    seen: set[str] = set()

    def show(step: str, fraction: float | None) -> None:
        if bar.disable and step not in seen:
            console.print(plain(f"{step}..."), soft_wrap=True)
        seen.add(step)
        bar.tasks[0].total = None if fraction is None else 1
        bar.update(task, description=plain(step).plain, completed=min(fraction or 0, 0.999))

    with progress.watched_by(show):
        if bar.disable:
            yield
        else:
            with bar:
                yield
