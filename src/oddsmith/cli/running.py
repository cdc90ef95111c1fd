"""Run flows from the command line."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from oddsmith.cli.terminal import showing_progress
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.orchestration.session import Session

Result = TypeVar("Result")

CHARTS = "oddsmith.reports.holdout_charts"
EXPECTATIONS = "oddsmith.validation.expectations"
"""These are slow to load, and are called through the sidecar."""


@contextmanager
def flow_session(project: Project, *, aside: Sequence[str] = ()) -> Iterator["Session"]:
    """A Prefect server and a progress bar. Import the flow inside, while the server starts."""
    from oddsmith.orchestration.session import open_session

    with showing_progress(), open_session(project, aside=aside) as session:
        yield session


def run_despite_files(
    session: "Session", flow: Callable[..., Result], *arguments: object
) -> tuple[Result, str]:
    """The result, and what is wrong with any file that the run has gone on without."""
    from oddsmith.flows.running import FilesWaitingError

    try:
        return session.run(flow, *arguments), ""
    except FilesWaitingError as error:
        return error.result, str(error)
