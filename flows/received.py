"""The flows that change what counts among the received files."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.flows.parameters import ProjectFolder
from oddsmith.flows.running import run_job
from oddsmith.reports.summaries import acceptance_summary, withdrawal_summary
from oddsmith.schemas.results import AcceptanceResult, WithdrawalResult
from oddsmith.tasks import artifacts
from oddsmith.tasks.scoring import accept_file, withdraw_file

FileName = Annotated[str, Field(description="The file's name, or its batch where names repeat.")]
Reason = Annotated[str, Field(description="Why; it is kept in the store's log.")]


@flow(name="oddsmith-accept", persist_result=False)
def accept(project: ProjectFolder, file: FileName, reason: Reason) -> AcceptanceResult:
    """Let a held file through, or bring a withdrawn one back."""
    result = run_job(project, None, lambda book: accept_file(book.project, file, reason))
    artifacts.publish_summary("files", acceptance_summary(result))
    return result


@flow(name="oddsmith-withdraw", persist_result=False)
def withdraw(project: ProjectFolder, file: FileName, reason: Reason) -> WithdrawalResult:
    """Take a received file out of decisions, monitoring and training, and keep the record."""
    result = run_job(project, None, lambda book: withdraw_file(book, file, reason))
    artifacts.publish_summary("files", withdrawal_summary(result))
    return result
