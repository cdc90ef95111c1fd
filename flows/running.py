"""What every flow does around its work."""

from collections.abc import Callable
from typing import TypeVar

from oddsmith.store.book import Book, open_book
from oddsmith.store.commits import on_one_revision
from oddsmith.store.project import Project
from oddsmith.tasks.scoring import prune

Result = TypeVar("Result")


def run_job(folder: str, job: str | None, work: Callable[[Book], Result]) -> Result:
    """Runs of the same `job` take turns. Each first prunes what has been kept too long."""

    def attempt(project: Project) -> Result:
        with open_book(project, job) as book:
            if job and project.settings.store.keep_months:
                prune(project)
            return work(book)

    return on_one_revision(folder, attempt)
