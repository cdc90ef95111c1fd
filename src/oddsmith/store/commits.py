"""Change the store: work in a scratch folder, then take the lock to rename it all into place.

A commit lists its renames before it makes them. If it is killed, the next to take the lock
finishes them, so a change of many files happens whole or not at all.
"""

import datetime as dt
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psutil
from filelock import FileLock, Timeout

from oddsmith.common import files, progress
from oddsmith.common.errors import StoreError
from oddsmith.schemas.records import Action, Record, StoreState
from oddsmith.store.project import INBOX_KINDS, Project
from oddsmith.store.records import as_json, damaged, read_log, read_record

Result = TypeVar("Result")

PLAN, WRITER = "plan.json", "writer"
_OWNER = "owner.lock"


class StoreChangedError(StoreError):
    """What a run's work rests on has changed, so the run starts again."""

    def __init__(self, message: str = "The store changed during the run. Run it again.") -> None:
        super().__init__(message)


class Commit:
    def __init__(self, project: Project, state: StoreState) -> None:
        self.project, self.state = project, state
        self._renames: list[tuple[Path, Path]] = []

    def put(self, draft: Path, target: Path) -> None:
        """A finished file, which may replace another, or a new folder."""
        draft.rename(staged := self._next_name())
        self._renames.append((staged, target))

    def write(self, target: Path, content: Record | str) -> None:
        text = content if isinstance(content, str) else as_json(content)
        (staged := self._next_name()).write_text(text, encoding="utf-8")
        self._renames.append((staged, target))

    def append(self, log: Path, record: Record) -> None:
        latest = next((new for new, old in reversed(self._renames) if old == log), log)
        earlier = latest.read_text(encoding="utf-8") if latest.exists() else ""
        self.write(log, earlier + as_json(record, indent=None))

    def log(self, action: Action) -> None:
        self.append(self.project.action_log, action)
        self.state.actions += 1

    def move(self, source: Path, target: Path) -> None:
        self._renames.append((source, target))

    def remove(self, path: Path) -> None:
        self.move(path, self._next_name())

    def carry_out(self) -> None:
        project = self.project
        if self._renames:
            for path in [project.pending, *project.pending.rglob("*")]:
                path.chmod(project.mode_of(folder=path.is_dir()))
                files.flush(path)
            plan = [[str(path.relative_to(project.store)) for path in two] for two in self._renames]
            with files.atomic(project.pending / PLAN, project.mode_of()) as draft:
                draft.write_text(json.dumps(plan))
            files.flush(project.pending)

    def _next_name(self) -> Path:
        self.project.pending.mkdir(exist_ok=True)
        return self.project.pending / str(len(self._renames))


@contextmanager
def committing(project: Project) -> Iterator[Commit]:
    """Raises `StoreChangedError` if something was taken back since the project was opened."""
    with locked(project):
        if (before := read_state(project)).revision != project.revision:
            raise StoreChangedError
        yield (commit := Commit(project, before.model_copy()))
        if commit.state != before:
            commit.write(project.state_file, commit.state)
        commit.carry_out()
    project.revision = commit.state.revision


@contextmanager
def placed(project: Project, scratch: Path, target: Path) -> Iterator[Path]:
    """A path to write one file at. It is committed as `target` if the block ends well."""
    yield (draft := scratch / f"{secrets.token_hex(6)}{target.suffix}")
    with committing(project) as commit:
        commit.put(draft, target)


@contextmanager
def locked(project: Project) -> Iterator[None]:
    """The store's one lock. The system frees it if its holder dies."""
    with _lock(project, project.lock_file(WRITER)):
        _finish_commit(project)
        try:
            yield
        finally:
            _finish_commit(project)


@contextmanager
def scratch_folder(project: Project, job: str | None = None) -> Iterator[Path]:
    """A folder for one run's work. Runs of the same `job` take turns, and wait for no other."""
    with ExitStack() as stack:
        if job is not None:
            turn = _lock(project, project.lock_file(job))
            try:
                turn.acquire(blocking=False)
            except Timeout:
                progress.report(f"Waiting for another {job} run on this project")
                turn.acquire()
            stack.callback(turn.release)
        folder = project.scratch / secrets.token_hex(6)
        with locked(project):
            _clear_abandoned_work(project)
            _make_folder(project, folder)
            stack.enter_context(_lock(project, folder / _OWNER))
        stack.callback(files.remove, folder)
        yield folder


def on_one_revision(folder: str | Path, work: Callable[[Project], Result]) -> Result:
    """Do a job on a project, and again if something that it read is taken back meanwhile."""
    while True:
        project = Project.open(folder)
        prepare(project)
        try:
            return work(project)
        except Exception as error:
            with locked(project):
                unchanged = read_state(project).revision == project.revision
            if unchanged and not isinstance(error, StoreChangedError):
                raise
            progress.report("Starting again, as the store has changed")


def prepare(project: Project) -> None:
    """Create the inbox and the store where they are missing, and set who may read the store."""
    for kind in INBOX_KINDS:
        project.inbox(kind).mkdir(parents=True, exist_ok=True)
    _make_folder(project, project.store)
    if not project.state_file.exists():
        with committing(project) as commit:
            commit.write(project.store / ".gitignore", "*\n")
            commit.write(project.state_file, commit.state)
    if project.store.stat().st_mode & 0o777 != project.mode_of(folder=True) & 0o777:
        for path in [*project.store.rglob("*"), project.store]:
            if not (path.is_symlink() or path.is_relative_to(project.prefect_home)):
                path.chmod(project.mode_of(folder=path.is_dir()))


def read_state(project: Project) -> StoreState:
    if project.state_file.exists() or project.versions.exists():
        return read_record(project.state_file, StoreState)
    return StoreState()


def actions(project: Project) -> list[Action]:
    return read_log(project.action_log, Action, least=read_state(project).actions)


def signed() -> dict[str, Any]:
    """The `at` and `by` of a record of what a person did."""
    return {"at": dt.datetime.now(dt.UTC), "by": psutil.Process().username()}


def _finish_commit(project: Project) -> None:
    if (plan := project.pending / PLAN).exists():
        try:
            renames = [
                [project.store / name for name in two] for two in json.loads(plan.read_bytes())
            ]
        except ValueError:
            raise damaged(plan) from None
        for source, target in renames:
            # A removal that is done must not take what has since been put in its place.
            if source.exists() and not (target.parent == project.pending and target.exists()):
                _make_folder(project, target.parent)
                source.replace(target)
        for folder in {target.parent for _, target in renames if target.parent.exists()}:
            files.flush(folder)
        plan.unlink()
    files.remove(project.pending)


def _clear_abandoned_work(project: Project) -> None:
    for folder in project.scratch.glob("*"):
        try:
            with _lock(project, folder / _OWNER).acquire(blocking=False):
                files.remove(folder)
        except (Timeout, OSError):
            continue  # Its run is still going, or has just ended.


def _make_folder(project: Project, folder: Path) -> None:
    if not folder.exists():
        _make_folder(project, folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(project.mode_of(folder=True))


def _lock(project: Project, path: Path) -> FileLock:
    return FileLock(path, mode=project.mode_of())
