"""The list of versions, and the append-only log that says which is champion."""

from oddsmith.common.errors import InputError
from oddsmith.schemas.version import Change, ChangeKind, Gate, Manifest
from oddsmith.store.commits import Commit, read_state, signed
from oddsmith.store.project import Project
from oddsmith.store.records import read_log, read_record

MANIFEST = "manifest.json"
PASSES, NEEDS_REVIEW, TOO_GOOD_TO_BE_TRUE = "passes the gate", "needs review", "too good to be true"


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


def verdict(project: Project, manifest: Manifest, champion: int | None) -> Gate | None:
    """The gate's verdict against this champion, from the version's training or from later."""
    if champion and (path := project.verdict(manifest.version, champion)).exists():
        return read_record(path, Gate)
    return manifest.gate if manifest.gate and manifest.gate.against == champion else None


def changes(project: Project) -> list[Change]:
    expected = read_state(project).champions if version_numbers(project) else 0
    return read_log(project.registry_log, Change, least=expected)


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


def standings(project: Project) -> dict[int, str]:
    """Where each version stands, in a few words."""
    reigning, served = champion(project), {change.version for change in changes(project)}

    def standing(manifest: Manifest) -> str:
        if manifest.version in served:
            return "champion" if manifest.version == reigning else "former champion"
        if manifest.too_good:
            return TOO_GOOD_TO_BE_TRUE
        if (gate := verdict(project, manifest, reigning)) is None:
            return "not judged against the champion"
        if not gate.passed:
            return "fails the gate"
        return NEEDS_REVIEW if gate.needs_review else PASSES

    return {manifest.version: standing(manifest) for manifest in manifests(project)}


def record_change(
    commit: Commit, action: ChangeKind, version: int, reason: str = "", gate: Gate | None = None
) -> Change:
    """Make `version` the champion."""
    project = commit.project
    change = Change(
        **signed(),
        action=action,
        version=version,
        previous=champion(project),
        reason=reason,
        gate=gate,
    )
    commit.append(project.registry_log, change)
    commit.state.champions = len(changes(project)) + 1
    return change
