"""The comparison flow."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.development.comparison.families import LEAST_LOANS, families_named
from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.flows.running import day_of, run_job
from oddsmith.schemas.comparison import ComparisonResult, Family
from oddsmith.store.book import Book
from oddsmith.store.versions import open_champion
from oddsmith.tasks.comparison import fold_loans, merge_folds, report_comparison, run_folds
from oddsmith.tasks.training import receive_past_loans, select_loans


@flow(name="oddsmith-compare", persist_result=False)
def compare(
    project: ProjectFolder,
    families: Annotated[
        list[Family] | None, Field(description="The families to compare. Left empty, it is all.")
    ] = None,
    split: Annotated[
        bool, Field(description="Test on one 70/30 split, in place of ten folds.")
    ] = False,
    max_loans: Annotated[
        int | None,
        Field(ge=LEAST_LOANS, description="The most loans to use. Left empty, up to 100,000."),
    ] = None,
    as_of: AsOf = None,
) -> ComparisonResult:
    """Cross-validate families of models on the mature loans. No version is made or changed."""
    day = day_of(as_of)

    def work(book: Book) -> ComparisonResult:
        home = book.project
        received = receive_past_loans(book, open_champion(home))
        selection = select_loans(book, received, day)
        loans = fold_loans(home, selection, split, max_loans)
        results = run_folds(home, loans, families_named(families or []))
        result = merge_folds(home, selection.lineage, loans, results)
        report_comparison(book, result)
        return result

    return run_job(project, "training", work)
