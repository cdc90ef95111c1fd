"""A project folder. This module alone knows the store's paths."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from oddsmith.common.errors import InputError

if TYPE_CHECKING:
    from oddsmith.schemas.settings.project import Settings

InboxKind = Literal["applications", "outcomes"]
FileKind = Literal["history", InboxKind]
"""The history is the file given to `init`."""
INBOX_KINDS: tuple[InboxKind, ...] = ("applications", "outcomes")
FILE_KINDS: tuple[FileKind, ...] = ("history", *INBOX_KINDS)


@dataclass
class Project:
    root: Path
    revision: int = field(default=0, compare=False)
    """The store's when it was opened. Work that began on an older one cannot be committed."""

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """An existing project. An older store is migrated, and a cut-off commit is finished."""
        from oddsmith.store.opening import open_store

        project = cls(Path(folder).expanduser().resolve())
        if not project.settings_file.is_file():
            raise InputError(
                f"{project.settings_file} does not exist. Run `oddsmith init` first, or name the"
                " project's folder with --project."
            )
        open_store(project)
        return project

    @cached_property
    def settings(self) -> "Settings":
        """Read once, so that an edit during a run cannot change that run."""
        from oddsmith.schemas.settings.project import load_settings

        return load_settings(self.settings_file)

    def mode_of(self, *, folder: bool = False) -> int:
        """Applicants' values are for the owner alone, unless the settings share them."""
        if self.settings.store.share_with_group:
            return 0o2770 if folder else 0o660
        return 0o700 if folder else 0o600

    def refuse_to_overwrite(self, out: Path, source: Path | None = None) -> None:
        """Keep a file that the user names for output off the project's own files and its inputs."""
        guarded = [self.store, self.root / "inbox", self.settings_file, self.training_file, source]
        if declined := self.settings.rejects.file:
            guarded.append(self.root / declined)
        for path in filter(None, guarded):
            if out.resolve().is_relative_to(path.resolve()):
                raise InputError(f"Writing {out} would change {path}. Choose another place.")
        if (
            not os.access(nearest := next(p for p in out.absolute().parents if p.exists()), os.W_OK)
            or not nearest.is_dir()
        ):
            raise InputError(
                f"{out} cannot be written, as {nearest} is not a folder that you can write to."
                " Choose another place."
            )

    @property
    def settings_file(self) -> Path:
        return self.root / "oddsmith.toml"

    @property
    def expectations_file(self) -> Path:
        """The user's own Great Expectations suite for applications."""
        return self.root / "expectations.json"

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

    def verdict(self, version: int, against: int) -> Path:
        """The gate's, where a version was judged again after it was published."""
        return self.store / "verdicts" / f"{version:04}-against-{against:04}.json"

    @property
    def action_log(self) -> Path:
        return self.store / "actions.jsonl"

    @property
    def erased_file(self) -> Path:
        return self.store / "erased.json"

    @property
    def registry_log(self) -> Path:
        return self.store / "registry.jsonl"

    def received(self, kind: FileKind) -> Path:
        """Files as they were received."""
        return self.store / "received" / kind

    @property
    def quarantine(self) -> Path:
        return self.store / "quarantine"

    def refusals(self, kind: InboxKind) -> Path:
        return self.store / "refused" / f"{kind}.json"

    @property
    def ledger(self) -> Path:
        return self.store / "scores"

    @property
    def withdrawn_scores(self) -> Path:
        return self.store / "withdrawn"

    @property
    def ad_hoc(self) -> Path:
        return self.store / "ad_hoc"

    @property
    def unfinished(self) -> Path:
        """Parts of a scoring run that has not ended, kept so that it can resume."""
        return self.store / "unfinished"

    @property
    def monitoring(self) -> Path:
        return self.store / "monitoring"

    @property
    def reports(self) -> Path:
        return self.store / "reports"

    def version_report(self, number: int) -> Path:
        return self.reports / f"version-{number}.html"

    @property
    def decision_pages(self) -> Path:
        return self.reports / "decisions"

    @property
    def prefect_home(self) -> Path:
        """Prefect's database, and the password and address of a running server."""
        return self.store / "prefect"

    @property
    def state_file(self) -> Path:
        return self.store / "store.json"

    @property
    def pending(self) -> Path:
        """A commit that is being carried out."""
        return self.store / "pending"

    @property
    def scratch(self) -> Path:
        return self.store / "scratch"

    def lock_file(self, name: str) -> Path:
        return self.store / f"{name}.lock"
