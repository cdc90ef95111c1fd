"""Run flows from the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from oddsmith.cli.terminal import showing_progress
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.server.session import Session


@contextmanager
def flow_session(project: Project, *, reads_files: bool = False) -> Iterator["Session"]:
    """A Prefect server and a progress bar. Import the flow inside, while the server starts."""
    from oddsmith.server.session import open_session

    project.prepare()
    with showing_progress(), open_session(project) as session:
        if reads_files:
            # Great Expectations takes seconds to load, which the server's start can hide.
            import_module("oddsmith.validation.suite")
        yield session
