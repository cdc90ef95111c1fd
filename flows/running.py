"""What every flow does around its work."""

import datetime as dt
from collections.abc import Callable
from typing import Any, TypeVar

from oddsmith.common.errors import InputError
from oddsmith.store.book import Book, open_book
from oddsmith.store.commits import on_one_revision
from oddsmith.store.project import Project
from oddsmith.tasks.scoring import prune

Result = TypeVar("Result")


class FilesWaitingError(InputError):
    """Some files were refused or are held. `result` tells what the run did without them."""

    result: Any


def unless_files_wait(result: Result, *problems: dict[str, str]) -> Result:
    """A run fails for as long as a file needs a person."""
    if messages := [message for some in problems for message in some.values()]:
        error = FilesWaitingError("\n".join(messages))
        error.result = result
        raise error
    return result


def run_job(folder: str, job: str | None, work: Callable[[Book], Result]) -> Result:
    """Runs of the same `job` take turns. Each first prunes what has been kept too long."""

    def attempt(project: Project) -> Result:
        with open_book(project, job) as book:
            if job and project.settings.store.keep_months:
                prune(project)
            return work(book)

    return on_one_revision(folder, attempt)


def day_of(as_of: dt.date | None) -> dt.date:
    """A later day would call cohorts mature whose windows are still open."""
    if as_of is not None and as_of > dt.date.today():
        raise InputError(f"The as-of day, {as_of}, is in the future. Give an earlier day, or none.")
    return as_of or dt.date.today()
