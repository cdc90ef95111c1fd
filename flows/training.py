"""The training flow, which also retrains."""

import datetime as dt

from prefect import flow

from oddsmith.development.selection import Selection
from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.flows.running import run_job
from oddsmith.schemas.results import TrainingResult
from oddsmith.schemas.version import Manifest
from oddsmith.store import registry
from oddsmith.store.book import Book
from oddsmith.store.versions import Version, open_champion
from oddsmith.tasks import training as tasks
from oddsmith.tasks.monitoring import refresh_monitoring_report
from oddsmith.tasks.notify import announce_promotion


@flow(name="oddsmith-train", persist_result=False)
def train(project: ProjectFolder, as_of: AsOf = None) -> TrainingResult:
    """Build a version from the mature loans, unless one was built from just these."""

    def work(book: Book) -> TrainingResult:
        home, champion = book.project, open_champion(book.project)
        received = tasks.receive_past_loans(book, champion, with_declined=True)
        selection = tasks.select_loans(book, received, as_of or dt.date.today())
        built = registry.built_from(home, selection.lineage.fingerprint)
        if trained := not built:
            built = _build(book, selection, champion)
        if (change := tasks.promote_if_due(home, built)) and change.previous is not None:
            announce_promotion(home, change.version)
            refresh_monitoring_report(home)
        return tasks.report_training(book, built, selection.lineage, trained)

    return run_job(project, "training", work)


def _build(book: Book, selection: Selection, champion: Version | None) -> list[Manifest]:
    """The new version, and after it any recalibration of the champion."""
    home, draft, offer = book.project, book.scratch / "version", book.scratch / "recalibration"
    reigning = champion.manifest if champion else None
    samples = tasks.split_loans(home, selection, reigning)
    samples = tasks.leave_out_uncollected(home, samples, selection.received)
    development = tasks.bin_attributes(home, samples.fitting, samples.attributes, draft)
    development = tasks.infer_rejects(home, samples, development, selection.received)
    tasks.build_card(home, development, draft)
    tasks.train_booster(home, development, draft, tasks.tune_booster(home, development, draft))
    tasks.calibrate_to_newest(samples, draft, draft)
    choice = tasks.choose_model(home, development, samples.reserve, draft, reigning)
    manifest = tasks.measure_on_holdout(
        home, selection.lineage, samples, development, choice, reigning, draft
    )
    drafts = {draft: tasks.with_verdict(book, champion, manifest, draft)}
    if recalibration := tasks.recalibrate_champion(book, drafts[draft], samples, offer):
        drafts[offer] = recalibration
    return tasks.publish_versions(home, drafts)
