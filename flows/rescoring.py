"""The rescoring flow."""

from pathlib import Path
from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.common.errors import InputError
from oddsmith.exports.scores import check_destination
from oddsmith.flows.parameters import ProjectFolder
from oddsmith.flows.running import run_job, unless_files_wait
from oddsmith.reports.blocks import Line
from oddsmith.reports.summaries import scoring_summary
from oddsmith.schemas.results import ScoringResult
from oddsmith.store import registry
from oddsmith.store.book import Book
from oddsmith.store.commits import placed
from oddsmith.store.project import Project
from oddsmith.store.scoring import current_scorings
from oddsmith.store.versions import Version, open_version
from oddsmith.tasks import artifacts
from oddsmith.tasks import scoring as tasks
from oddsmith.tasks.notify import announce_holds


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
    accept: Annotated[
        bool, Field(description="Score that one file even if it looks broken.")
    ] = False,
) -> ScoringResult:
    """Score every received file that the champion has not yet scored, or one file ad hoc."""

    def work(book: Book) -> ScoringResult:
        home = book.project
        source, destination = (home.root / name if name else None for name in (file, out))
        if destination is not None:
            check_destination(destination)
            home.refuse_to_overwrite(destination, source)
        version = open_version(home, model)
        version.refuse_if_barred()
        result = ScoringResult(model_version=version.number, policy=version.policy, out=destination)
        if source is None and accept:
            raise InputError("A held inbox file is let through by `oddsmith accept FILE`.")
        if source is None:
            _score_book(book, version, result)
        else:
            _score_file(book, version, source, accept, result)
        return result

    result = run_job(project, None if file else "scoring", work)
    place = Line(f"Scores: {result.out or Project.open(project).ledger}")
    artifacts.publish_summary("scores", [*scoring_summary(result), place])
    return unless_files_wait(result, result.refused, result.held)


def _score_book(book: Book, version: Version, result: ScoringResult) -> None:
    if version.number != registry.champion(book.project):
        raise InputError(
            f"Only the champion scores the inbox. Name a file to try version {version.number} on."
        )
    delivery = tasks.receive_applications(book, version, version.engine.reading)
    plan = tasks.plan_scoring(book, version)
    tasks.score_parts(book.project, plan.jobs)
    result.scored = tasks.record_scores(book, version, plan.jobs)
    result.already_scored, result.notices = plan.already_scored, plan.notices
    result.arriving, result.refused = delivery.arriving, delivery.refused | plan.refused
    result.held = delivery.held
    result.notices += announce_holds(book.project, "applications")
    if result.out is not None:
        tasks.write_out(
            version, list(current_scorings(version).values()), result.out, from_ledger=True
        )


def _score_file(
    book: Book, version: Version, file: Path, accept: bool, result: ScoringResult
) -> None:
    job = tasks.plan_ad_hoc(book, version, file, accept)
    tasks.score_parts(book.project, [job])
    scoring = tasks.record_of(book, job)
    result.scored = [scoring.record.summary]
    if result.out is not None:
        tasks.write_out(version, [scoring], result.out, from_ledger=False)
        return
    result.out = book.project.ad_hoc / f"{file.stem}-scores.csv"
    with placed(book.project, book.scratch, result.out) as draft:
        tasks.write_out(version, [scoring], draft, from_ledger=False)
