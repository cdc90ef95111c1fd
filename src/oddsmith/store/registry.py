"""The list of versions, and the append-only log that says which is champion."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel, ValidationError

from oddsmith.common import files
from oddsmith.common.errors import InputError
from oddsmith.schemas.version import Manifest
from oddsmith.store.project import Project, damaged
from oddsmith.store.records import read_record

MANIFEST = "manifest.json"

Action = Literal["first", "promote", "automatic", "force", "rollback"]


class Change(BaseModel):
    at: dt.datetime
    by: str
    action: Action
    version: int
    previous: int | None
    reason: str


def version_numbers(project: Project) -> list[int]:
    return sorted(int(folder.name) for folder in project.versions.glob("[0-9]*"))


def read_manifest(project: Project, number: int) -> Manifest:
    if number not in (numbers := version_numbers(project)):
        known = f"Choose from {', '.join(map(str, numbers))}" if numbers else "Run `oddsmith train`"
        raise InputError(f"{project.root} has no version {number}. {known}.")
    return read_record(project.version(number) / MANIFEST, Manifest)


def manifests(project: Project) -> list[Manifest]:
    return [read_manifest(project, number) for number in version_numbers(project)]


def built_from(project: Project, fingerprint: str) -> list[Manifest]:
    """The version made from this data and these settings, then any recalibration made with it."""
    return [found for found in manifests(project) if found.lineage.fingerprint == fingerprint]


def changes(project: Project) -> list[Change]:
    if not project.registry_log.exists():
        return []
    try:
        lines = project.registry_log.read_bytes().splitlines()
        return [Change.model_validate_json(line) for line in lines]
    except ValidationError:
        raise damaged(project.registry_log) from None


def champions(project: Project) -> list[int]:
    """The champion last, after those that rollbacks would restore."""
    line: list[int] = []
    for change in changes(project):
        if change.action == "rollback":
            line.pop()
        else:
            line.append(change.version)
    return line


def champion(project: Project) -> int | None:
    return next(reversed(champions(project)), None)


def require_champion(project: Project) -> int:
    if (number := champion(project)) is not None:
        return number
    remedy = "promote" if version_numbers(project) else "train"
    raise InputError(f"{project.root} has no champion yet. Run `oddsmith {remedy}` first.")


def record_change(project: Project, action: Action, version: int, reason: str = "") -> Change:
    """Make `version` the champion. Call it while `writing`."""
    import psutil

    change = Change(
        at=dt.datetime.now(dt.UTC),
        by=psutil.Process().username(),
        action=action,
        version=version,
        previous=champion(project),
        reason=reason,
    )
    log = project.registry_log
    earlier = log.read_text(encoding="utf-8") if log.exists() else ""
    # Rewritten whole, since a kill in the middle of an append would leave half a line.
    files.write_text(log, f"{earlier}{change.model_dump_json()}\n")
    return change
