"""The flows that change the champion."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.flows.parameters import ProjectFolder
from oddsmith.flows.running import run_job
from oddsmith.reports.summaries import describe_change
from oddsmith.schemas.version import Change
from oddsmith.store.project import Project
from oddsmith.tasks import artifacts
from oddsmith.tasks.monitoring import refresh_monitoring_report
from oddsmith.tasks.notify import announce_promotion
from oddsmith.tasks.training import promote_version, restore_last_champion

Reason = Annotated[str, Field(description="Why; it is kept in the registry's log.")]


@flow(name="oddsmith-promote", persist_result=False)
def promote(
    project: ProjectFolder,
    version: Annotated[int, Field(description="The version to make champion.", ge=1)],
    force: Annotated[bool, Field(description="Promote it even if it fails the gate.")] = False,
    reason: Reason = "",
) -> Change | None:
    """Make a version the champion."""
    change = run_job(project, None, lambda book: promote_version(book, version, force, reason))
    if change is not None:
        _announce(Project.open(project), change)
    else:
        already = f"Version {version} is champion already."
        artifacts.publish_artifact("champion", artifacts.text(already))
    return change


@flow(name="oddsmith-rollback", persist_result=False)
def rollback(project: ProjectFolder, reason: Reason = "") -> Change:
    """Restore the champion that the present one replaced."""
    change = run_job(project, None, lambda book: restore_last_champion(book.project, reason))
    _announce(Project.open(project), change)
    return change


def _announce(home: Project, change: Change) -> None:
    artifacts.publish_artifact("champion", artifacts.text(describe_change(change)))
    announce_promotion(home, change.version)
    refresh_monitoring_report(home)
