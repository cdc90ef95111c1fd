"""The stages of training and promotion."""

import time
from pathlib import Path

from oddsmith.boosting import tuning
from oddsmith.development import (
    challenger,
    choice,
    dividing,
    fitting,
    promotion,
    publication,
    recalibration,
    reject_inference,
    selection,
)
from oddsmith.reports.summaries import training_summary
from oddsmith.reports.upkeep import refresh_version_report
from oddsmith.schemas.results import TrainingResult
from oddsmith.schemas.version import Lineage, Manifest
from oddsmith.store import registry
from oddsmith.store.book import Book
from oddsmith.store.project import Project
from oddsmith.store.versions import open_version
from oddsmith.tasks import artifacts
from oddsmith.tasks.runner import run_each
from oddsmith.tasks.stage import stage

receive_past_loans = stage()(selection.receive_past_loans)
select_loans = stage("Choosing the mature loans")(selection.select_loans)
split_loans = stage("Splitting")(dividing.split_loans)
leave_out_uncollected = stage()(reject_inference.leave_out_uncollected)
bin_attributes = stage("Binning")(fitting.bin_attributes)
infer_rejects = stage()(reject_inference.infer_rejects)
build_card = stage("Building the card")(fitting.build_card)
try_candidate = stage()(fitting.try_candidate)
train_booster = stage("Training the booster")(fitting.train_booster)
calibrate_to_newest = stage()(recalibration.calibrate_to_newest)
choose_model = stage("Comparing the card and the booster")(choice.choose_model)
measure_on_holdout = stage("Measuring on the holdout")(publication.measure_on_holdout)
with_verdict = stage()(challenger.with_verdict)
recalibrate_champion = stage()(recalibration.recalibrate_champion)
publish_versions = stage("Publishing")(publication.publish_versions)
promote_if_due = stage()(promotion.promote_if_due)
promote_version = stage("Promoting")(promotion.promote_version)
restore_last_champion = stage("Rolling back")(promotion.restore_last_champion)


def tune_booster(
    project: Project, development: fitting.Development, draft: Path
) -> tuning.Candidate:
    """The parameters that do best within the settings' time budget, if there is one."""
    if not (seconds := project.settings.booster.tuning_seconds):
        return {}
    shared = {
        "project": project,
        "development": development,
        "draft": draft,
        "deadline": time.time() + seconds,
    }
    calls = [
        shared | {"candidate": one}
        for one in fitting.tuning_candidates(project, development, draft)
    ]
    return tuning.choose(run_each(project, try_candidate, calls, step="Tuning the booster"))


@stage("Writing the report")
def report_training(
    book: Book, built: list[Manifest], lineage: Lineage, trained: bool
) -> TrainingResult:
    project = book.project
    version = open_version(project, built[0].version)
    result = TrainingResult(
        trained=trained,
        manifest=built[0],
        recalibration=built[1] if len(built) > 1 else None,
        lineage=built[0].lineage if trained else lineage,
        champion=registry.champion(project),
        cutoff_pd=version.policy.cutoff_pd,
        cutoff_score=version.model.riskiest_score(version.policy.cutoff_pd),
        report=project.version_report(version.number),
    )
    charts = []
    for number in sorted(
        {manifest.version for manifest in built} | {result.champion or version.number}
    ):
        if roc := refresh_version_report(open_version(project, number), book.scratch):
            title = f"The ROC curves of version {number}"
            charts += [artifacts.heading(title), artifacts.chart(title, roc)]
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
