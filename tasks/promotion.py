"""Change the champion."""

from oddsmith.common.errors import InputError
from oddsmith.reports.summaries import TOO_GOOD
from oddsmith.schemas.version import Manifest
from oddsmith.store import registry
from oddsmith.store.project import Project
from oddsmith.store.registry import Change
from oddsmith.store.versions import open_version
from oddsmith.tasks.gate import judge
from oddsmith.tasks.stage import stage


@stage()
def promote_if_due(project: Project, candidates: list[Manifest]) -> Change | None:
    """The first sound version becomes champion; a later one only if the settings allow it.

    Once one of a training's candidates has served, the choice among them has been made.
    """
    log, champion = registry.changes(project), registry.champion(project)
    if {change.version for change in log} & {candidate.version for candidate in candidates}:
        return None
    for candidate in (candidate for candidate in candidates if not candidate.too_good):
        if champion is None:
            return registry.record_change(project, "first", candidate.version)
        gate, allowed = candidate.gate, project.settings.retraining.promote_automatically
        if allowed and gate and gate.against == champion and gate.passed and not gate.needs_review:
            return registry.record_change(project, "automatic", candidate.version)
    return None


@stage("Promoting")
def promote_version(project: Project, number: int, force: bool, reason: str) -> Change | None:
    """None where the version is champion already."""
    version, champion = open_version(project, number), registry.champion(project)
    if number == champion:
        return None
    manifest = version.manifest
    if champion is not None and (manifest.gate is None or manifest.gate.against != champion):
        manifest = judge(project, manifest, version.models.folder)
    objections = [TOO_GOOD] if manifest.too_good else []
    if manifest.gate is not None and not manifest.gate.passed:
        objections += manifest.gate.findings
    if force and not reason.strip():
        raise InputError("--force needs --reason, which goes in the registry's log.")
    if objections and not force:
        raise InputError(
            f"Version {number} does not pass the gate. {' '.join(objections)} To promote it all"
            ' the same, add --force --reason "...".'
        )
    return registry.record_change(project, "force" if objections else "promote", number, reason)


@stage("Rolling back")
def restore_last_champion(project: Project, reason: str) -> Change:
    line = registry.champions(project)
    if len(line) < 2:
        raise InputError(f"{project.root} has no earlier champion to restore.")
    return registry.record_change(
        project, "rollback", open_version(project, line[-2]).number, reason
    )
