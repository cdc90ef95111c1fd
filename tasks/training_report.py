"""Tell people what a training did."""

from oddsmith.reports.stamp import is_current
from oddsmith.reports.summaries import training_summary
from oddsmith.schemas.results import TrainingResult
from oddsmith.schemas.version import Lineage, Manifest
from oddsmith.store import registry
from oddsmith.store.project import Project
from oddsmith.store.versions import Version, open_version
from oddsmith.tasks import artifacts
from oddsmith.tasks.stage import stage


@stage("Writing the report")
def report_training(
    project: Project, built: list[Manifest], lineage: Lineage, trained: bool
) -> TrainingResult:
    version = open_version(project, built[0].version)
    result = TrainingResult(
        trained=trained,
        manifest=built[0],
        recalibration=built[1] if len(built) > 1 else None,
        lineage=built[0].lineage if trained else lineage,
        champion=registry.champion(project),
        cutoff_pd=version.policy.cutoff_pd,
        cutoff_score=float(version.model.scale_.score_of_pd(version.policy.cutoff_pd)),
        report=project.version_report(version.number),
    )
    numbers = {manifest.version for manifest in built} | {result.champion or version.number}
    charts = [part for n in sorted(numbers) for part in _refresh_report(open_version(project, n))]
    artifacts.publish_summary("training", training_summary(result), *charts)
    if trained:
        card = version.models.card.table()
        rows = zip(card["attribute"], card["level"], card["points"].round(2), strict=True)
        artifacts.publish_artifact(
            "card",
            artifacts.heading(f"The card of version {version.number}"),
            artifacts.table(("Attribute", "Level", "Points"), rows),
        )
    return result


def _refresh_report(version: Version) -> list[str]:
    """Write the report unless it still holds, and give its chart for the artifact."""
    out = version.project.version_report(version.number)
    if is_current(version, out):
        return []
    from oddsmith.reports.version import write_version_report

    title = f"The ROC curves of version {version.number}"
    return [artifacts.heading(title), artifacts.chart(title, write_version_report(version, out))]
