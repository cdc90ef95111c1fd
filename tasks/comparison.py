"""The stages of a comparison."""

from threadpoolctl import threadpool_limits

from oddsmith.development.comparison import folds
from oddsmith.reports.comparison import comparison_summary, curve_charts, write_comparison_page
from oddsmith.schemas.comparison import ComparisonResult, Family
from oddsmith.store.book import Book
from oddsmith.store.commits import placed
from oddsmith.store.project import Project
from oddsmith.tasks import artifacts
from oddsmith.tasks.runner import run_each
from oddsmith.tasks.stage import stage

fold_loans = stage("Dealing the folds")(folds.fold_loans)
run_fold = stage()(folds.run_fold)
merge_folds = stage("Merging the folds")(folds.merge_folds)


def run_folds(
    project: Project, loans: folds.FoldedLoans, families: list[Family]
) -> list[folds.FoldResult]:
    calls = [
        {"project": project, "loans": loans, "family": family, "fold": fold}
        for fold in range(loans.folds)
        for family in families
    ]
    # Tasks on threads share one limit, which the first to end would otherwise lift.
    with threadpool_limits(1, "blas"):
        return run_each(project, run_fold, calls, step="Fitting the families")


@stage("Writing the report")
def report_comparison(book: Book, result: ComparisonResult) -> None:
    charts = curve_charts(result)
    with placed(book.project, book.scratch, result.report) as draft:
        write_comparison_page(result, charts, draft)
    drawn = (artifacts.chart(title, svg) for title, svg in charts.items())
    artifacts.publish_summary("comparison", comparison_summary(result), *drawn)
