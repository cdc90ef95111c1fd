"""The flows that change the champion."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.flows.parameters import ProjectFolder
from oddsmith.reports.summaries import describe_change
from oddsmith.store.project import Project
from oddsmith.store.registry import Change
from oddsmith.tasks import artifacts
from oddsmith.tasks.notify import announce_promotion
from oddsmith.tasks.promotion import promote_version, restore_last_champion

Reason = Annotated[str, Field(description="Why; it is kept in the registry's log.")]


@flow(name="oddsmith-promote", persist_result=False)
def promote(
    project: ProjectFolder,
    version: Annotated[int, Field(description="The version to make champion.", ge=1)],
    force: Annotated[bool, Field(description="Promote it even if it fails the gate.")] = False,
    reason: Reason = "",
) -> Change | None:
    """Make a version the champion."""
    home = Project.open(project)
    with home.writing():
        change = promote_version(home, version, force, reason)
    if change is not None:
        _announce(home, change)
    return change


@flow(name="oddsmith-rollback", persist_result=False)
def rollback(project: ProjectFolder, reason: Reason = "") -> Change:
    """Restore the champion that the present one replaced."""
    home = Project.open(project)
    with home.writing():
        change = restore_last_champion(home, reason)
    _announce(home, change)
    return change


def _announce(home: Project, change: Change) -> None:
    artifacts.publish_artifact("champion", artifacts.text(describe_change(change)))
    announce_promotion(home, change.version)
