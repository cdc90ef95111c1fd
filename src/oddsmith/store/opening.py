"""Bring a store to the state in which this release can read it."""

from oddsmith.store import commits
from oddsmith.store.project import Project
from oddsmith.store.records import parse


def open_store(project: Project) -> None:
    if (project.pending / commits.PLAN).exists():
        with commits.locked(project):
            pass  # Taking the lock waits for the commit, or finishes it.
    if project.state_file.exists() and parse(project.state_file) == {"format": 1}:
        from oddsmith.store.migration import migrate_format_1

        migrate_format_1(project)
    # A commit that begins after this shows itself by the revision, which it writes last.
    project.revision = commits.read_state(project).revision
