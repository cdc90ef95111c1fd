"""The training flow, which also retrains."""

from prefect import flow

from oddsmith.development.selection import Selection
from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.flows.running import day_of, run_job, unless_files_wait
from oddsmith.schemas.results import TrainingResult
from oddsmith.schemas.version import Manifest
from oddsmith.store import registry
from oddsmith.store.book import Book
from oddsmith.store.models import Models
from oddsmith.store.project import INBOX_KINDS
from oddsmith.store.versions import Version, open_champion
from oddsmith.tasks import training as tasks
from oddsmith.tasks.monitoring import refresh_monitoring_report
from oddsmith.tasks.notify import announce_holds, announce_promotion


@flow(name="oddsmith-train", persist_result=False)
def train(project: ProjectFolder, as_of: AsOf = None) -> TrainingResult:
    """Build a version from the mature loans, unless one was built from just these."""
    day = day_of(as_of)

    def work(book: Book) -> TrainingResult:
        home, champion = book.project, open_champion(book.project)
        received = tasks.receive_past_loans(book, champion, with_declined=True)
        received.notices.extend(announce_holds(home, *INBOX_KINDS))
        selection = tasks.select_loans(book, received, day)
        built = registry.built_from(home, selection.lineage.fingerprint)
        if trained := not built:
            built = _build(book, selection, champion)
        if (change := tasks.promote_if_due(home, built)) and change.previous is not None:
            announce_promotion(home, change.version)
            refresh_monitoring_report(home)
        result = tasks.report_training(book, built, selection.lineage, trained)
        result.held = received.held
        return result

    result = run_job(project, "training", work)
    return unless_files_wait(result, result.held)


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
        home, selection.lineage, samples, development, choice, reigning, draft, home.settings
    )
    manifest = tasks.with_not_booked(manifest, selection, development, Models(draft))
    drafts = {draft: tasks.with_verdict(book, champion, manifest, draft)}
    if recalibration := tasks.recalibrate_champion(book, drafts[draft], samples, offer):
        drafts[offer] = recalibration
    return tasks.publish_versions(home, drafts)
