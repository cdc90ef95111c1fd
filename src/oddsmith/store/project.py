"""A project folder. This module alone knows the store's paths."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from oddsmith.common import files, progress
from oddsmith.common.errors import InputError, StoreError

if TYPE_CHECKING:
    from oddsmith.schemas.settings.project import Settings

STORE_FORMAT = 1

InboxKind = Literal["applications", "outcomes"]
FileKind = Literal["history", InboxKind]
"""The history is the file given to `init`."""


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """An existing project, whose store this release can read."""
        project = cls(Path(folder).expanduser().resolve())
        if not project.settings_file.is_file():
            raise InputError(
                f"{project.settings_file} does not exist. Run `oddsmith init` first, or name the"
                " project's folder with --project."
            )
        if project._format_file.exists():
            check_format(project._format_file)
        return project

    @cached_property
    def settings(self) -> "Settings":
        """Read once, so that an edit during a run cannot change that run."""
        from oddsmith.schemas.settings.project import load_settings

        return load_settings(self.settings_file)

    def prepare(self) -> None:
        """Create the inbox and the store where they are missing, and set who may read the store."""
        shared = self.settings.store.share_with_group
        for folder in (self.inbox("applications"), self.inbox("outcomes")):
            folder.mkdir(parents=True, exist_ok=True)
        self.store.mkdir(mode=0o700, exist_ok=True)
        if not self._format_file.exists():
            files.write_text(self.store / ".gitignore", "*\n")
            files.write_text(self._format_file, json.dumps({"format": STORE_FORMAT}))
        mode = 0o2770 if shared else 0o700
        if self.store.stat().st_mode & 0o777 != mode & 0o777:
            self._set_access(shared)
            self.store.chmod(mode)
        os.umask(0o007 if shared else 0o077)

    def _set_access(self, shared: bool) -> None:
        for path in self.store.rglob("*"):
            if not (path.is_symlink() or path.is_relative_to(self.prefect_home)):
                owner = path.stat().st_mode & 0o700
                inherit_group = 0o2000 if path.is_dir() else 0
                path.chmod(owner | owner >> 3 | inherit_group if shared else owner)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store against other writers. The system frees the lock if the holder dies."""
        from filelock import FileLock, Timeout

        self.prepare()
        lock = FileLock(self.store / "writer.lock", mode=0o660)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress.report("Waiting for another run on this project")
            lock.acquire()
        try:
            self._clear_leftovers()
            yield
        finally:
            files.remove(self._locked_scratch)
            lock.release()

    def _clear_leftovers(self) -> None:
        """Not the drafts of Prefect's folder or of `prepare`, which write without the lock."""
        files.remove(self._locked_scratch)
        files.remove_drafts(self.store, self.registry_log.suffix)
        for folder in (self.reports, self._quarantined, self._ad_hoc, *self.monitoring.glob("**/")):
            files.remove_drafts(folder)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for the Parquet that passes between tasks. Call it while `writing`."""
        self._locked_scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._locked_scratch) as folder:
            yield Path(folder)

    def refuse_to_overwrite(self, out: Path, source: Path | None = None) -> None:
        """Keep a file that the user names for output off the project's own files and its inputs."""
        guarded = [self.store, self.root / "inbox", self.settings_file, self.training_file, source]
        if declined := self.settings.rejects.file:
            guarded.append(self.root / declined)
        for path in filter(None, guarded):
            if out.resolve().is_relative_to(path.resolve()):
                raise InputError(f"Writing {out} would change {path}. Choose another place.")

    @property
    def settings_file(self) -> Path:
        return self.root / "oddsmith.toml"

    @property
    def training_file(self) -> Path:
        return self.root / self.settings.data.file

    def inbox(self, kind: InboxKind) -> Path:
        return self.root / "inbox" / kind

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def versions(self) -> Path:
        return self.store / "versions"

    def version(self, number: int) -> Path:
        return self.versions / f"{number:04}"

    @property
    def registry_log(self) -> Path:
        return self.store / "registry.jsonl"

    def received(self, kind: FileKind) -> Path:
        """Files as they were read and validated."""
        return self.store / "received" / kind

    def quarantine(self, name: str) -> Path:
        return self._quarantined / f"{name}.parquet"

    @property
    def ledger(self) -> Path:
        return self.store / "scores"

    def ledger_batch(self, version: int, batch: str) -> Path:
        return self.ledger / f"model_version={version}" / f"batch={batch}"

    def ad_hoc_scores(self, source: Path) -> Path:
        return self._ad_hoc / f"{source.stem}-scores.csv"

    @property
    def unfinished(self) -> Path:
        """Parts of a scoring run that has not ended, kept so that it can resume."""
        return self.store / "unfinished"

    @property
    def monitoring(self) -> Path:
        return self.store / "monitoring"

    def monitoring_cache(self, version: int) -> Path:
        return self.store / "cache" / f"{version:04}"

    @property
    def reports(self) -> Path:
        return self.store / "reports"

    def version_report(self, number: int) -> Path:
        return self.reports / f"version-{number}.html"

    @property
    def prefect_home(self) -> Path:
        """Prefect's database, and the password and address of a running server."""
        return self.store / "prefect"

    @property
    def _format_file(self) -> Path:
        return self.store / "store.json"

    @property
    def _quarantined(self) -> Path:
        return self.store / "quarantine"

    @property
    def _ad_hoc(self) -> Path:
        return self.store / "ad_hoc"

    @property
    def _locked_scratch(self) -> Path:
        return self.store / "scratch"


def check_format(path: Path) -> None:
    """Refuse a JSON file of the store that is damaged, or that a newer release wrote."""
    try:
        newer = json.loads(path.read_bytes())["format"] > STORE_FORMAT
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if newer:
        raise StoreError(
            f"{path} is in a newer store format than this oddsmith reads (format {STORE_FORMAT})."
            " Nothing was changed. Upgrade oddsmith."
        )


def damaged(path: Path) -> StoreError:
    return StoreError(
        f"{path} is damaged or missing. Nothing was changed. Restore it from a backup."
    )
