"""The rescoring flow."""

from pathlib import Path
from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.common.errors import InputError
from oddsmith.exports.scores import check_destination
from oddsmith.flows.parameters import ProjectFolder
from oddsmith.reports.summaries import scoring_summary
from oddsmith.schemas.results import ScoringResult
from oddsmith.store import registry
from oddsmith.store.project import Project
from oddsmith.store.versions import Version, open_version
from oddsmith.tasks import artifacts
from oddsmith.tasks.ad_hoc import score_file
from oddsmith.tasks.inbox import receive_applications
from oddsmith.tasks.ledger import score_delivery
from oddsmith.tasks.output import write_out


class FilesRefusedError(InputError):
    """Some inbox files were refused. `result` tells what became of the others."""

    result: ScoringResult


@flow(name="oddsmith-rescore", persist_result=False)
def rescore(
    project: ProjectFolder,
    file: Annotated[
        str | None, Field(description="One file to score ad hoc. Left empty, it is the inbox.")
    ] = None,
    out: Annotated[
        str | None, Field(description="A .csv, .parquet or .xlsx file to write the scores to.")
    ] = None,
    model: Annotated[
        int | None, Field(description="The version to score a file with; else the champion.")
    ] = None,
) -> ScoringResult:
    """Score every inbox file that the champion has not yet scored, or one file ad hoc."""
    home = Project.open(project)
    source, destination = (home.root / name if name else None for name in (file, out))
    if destination is not None:
        check_destination(destination)
        home.refuse_to_overwrite(destination, source)
    with home.writing(), home.scratch() as scratch:
        version = open_version(home, model)
        if source is not None:
            result = score_file(version, source, destination or home.ad_hoc_scores(source), scratch)
        else:
            result = _score_inbox(version, destination, scratch)
    artifacts.publish_summary("scores", scoring_summary(result))
    if result.refused:
        error = FilesRefusedError("\n".join(result.refused.values()))
        error.result = result
        raise error
    return result


def _score_inbox(version: Version, out: Path | None, scratch: Path) -> ScoringResult:
    home = version.project
    if version.number != registry.champion(home):
        raise InputError(
            f"Only the champion scores the inbox. Name a file to try version {version.number} on."
        )
    delivery = receive_applications(home, version)
    result = score_delivery(version, delivery, scratch)
    folders = [home.ledger_batch(version.number, batch.name) for batch in delivery.batches]
    if out is not None and (folders := [folder for folder in folders if folder.exists()]):
        write_out(version, folders, out)
        result.out = out
    return result
