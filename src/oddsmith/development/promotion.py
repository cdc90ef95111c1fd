"""Change the champion."""

from oddsmith.common.errors import InputError
from oddsmith.development.challenger import evaluate_challenger
from oddsmith.schemas.version import TOO_GOOD, Change, Manifest
from oddsmith.store import registry
from oddsmith.store.book import Book
from oddsmith.store.commits import StoreChangedError, committing
from oddsmith.store.holds import taken_back
from oddsmith.store.project import Project
from oddsmith.store.versions import open_version


def promote_if_due(project: Project, candidates: list[Manifest]) -> Change | None:
    """The first sound version becomes champion; a later one only if the settings allow it.

    Once one of a training's candidates has served, the choice among them has been made.
    """
    with committing(project) as commit:
        log, champion = registry.changes(project), registry.champion(project)
        if {change.version for change in log} & {candidate.version for candidate in candidates}:
            return None
        for candidate in (c for c in candidates if not (c.too_good or taken_back(project, c))):
            if champion is None:
                return registry.record_change(commit, "first", candidate.version)
            gate, allowed = candidate.gate, project.settings.retraining.promote_automatically
            if (
                allowed
                and gate
                and gate.against == champion
                and gate.passed
                and not gate.needs_review
                and gate.needs_reason is False
            ):
                return registry.record_change(commit, "automatic", candidate.version, gate=gate)
    return None


def promote_version(book: Book, number: int, force: bool, reason: str) -> Change | None:
    """None where the version is champion already."""
    project = book.project
    version, champion = open_version(project, number), registry.champion(project)
    if number == champion:
        return None
    if force and not reason.strip():
        raise InputError("--force needs --reason, which goes in the registry's log.")
    version.refuse_if_barred()
    manifest = version.manifest
    gate = registry.verdict(project, manifest, champion)
    if champion is not None and (gate is None or (gate.passed and gate.needs_reason is None)):
        gate = evaluate_challenger(book, open_version(project, champion), version)
        with committing(project) as commit:
            commit.write(project.verdict(number, champion), gate)
    objections = [TOO_GOOD] if manifest.too_good else []
    objections += [f"It was built with {name}." for name in taken_back(project, manifest)]
    if gate is not None and not gate.passed:
        objections += gate.findings
    if objections and not force:
        raise InputError(
            f"Version {number} does not pass the gate. {' '.join(objections)} To promote it all"
            ' the same, add --force --reason "...".'
        )
    if gate is not None and gate.needs_reason and not reason.strip():
        raise InputError(f'{gate.findings[-1]} Add --reason "..." to promote version {number}.')
    with committing(project) as commit:
        if registry.champion(project) != champion:
            raise StoreChangedError
        return registry.record_change(
            commit, "force" if objections else "promote", number, reason, gate
        )


def restore_last_champion(project: Project, reason: str) -> Change:
    with committing(project) as commit:
        if len(line := registry.champions(project)) < 2:
            raise InputError(f"{project.root} has no earlier champion to restore.")
        return registry.record_change(
            commit, "rollback", open_version(project, line[-2]).number, reason
        )
