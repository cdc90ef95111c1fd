"""Run flows from the command line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from oddsmith.cli.terminal import showing_progress
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.orchestration.session import Session

CHARTS = "oddsmith.reports.holdout_charts"
"""Slow to load, and called through the sidecar."""


@contextmanager
def flow_session(project: Project, *, aside: Sequence[str] = ()) -> Iterator["Session"]:
    """A Prefect server and a progress bar. Import the flow inside, while the server starts."""
    from oddsmith.orchestration.session import open_session

    with showing_progress(), open_session(project, aside=aside) as session:
        yield session
