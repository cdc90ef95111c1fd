"""The comparison flow."""

import datetime as dt
from typing import Annotated

from prefect import flow
from pydantic import Field

from oddsmith.development.comparison.families import LEAST_LOANS, families_named
from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.schemas.comparison import ComparisonResult, Family
from oddsmith.store.project import Project
from oddsmith.store.versions import open_champion
from oddsmith.tasks import inbox
from oddsmith.tasks.comparison import fold_loans, merge_folds, report_comparison, run_folds
from oddsmith.tasks.selection import select_loans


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
    home = Project.open(project)
    with home.writing(), home.scratch() as scratch:
        history, notices = inbox.receive_past_loans(home, open_champion(home))
        selection = select_loans(home, history, as_of or dt.date.today(), notices, scratch)
        loans = fold_loans(home, selection, split, max_loans, scratch)
        results = run_folds(home, loans, families_named(families or []))
        result = merge_folds(home, selection.lineage, loans, results)
        report_comparison(result)
    return result
