"""The training flow, which also retrains."""

import datetime as dt
from pathlib import Path

from prefect import flow

from oddsmith.flows.parameters import AsOf, ProjectFolder
from oddsmith.schemas.results import TrainingResult
from oddsmith.schemas.version import Manifest
from oddsmith.store import registry
from oddsmith.store.project import Project
from oddsmith.store.versions import open_champion
from oddsmith.tasks import inbox
from oddsmith.tasks.choice import choose_model
from oddsmith.tasks.fitting import bin_attributes, build_card, train_booster, tune_booster
from oddsmith.tasks.gate import judge
from oddsmith.tasks.notify import announce_promotion
from oddsmith.tasks.promotion import promote_if_due
from oddsmith.tasks.publication import measure, publish_version
from oddsmith.tasks.recalibration import calibrate_to_newest, recalibrate_champion
from oddsmith.tasks.rejects import infer_rejects, leave_out_uncollected, read_declined
from oddsmith.tasks.selection import Selection, select_loans
from oddsmith.tasks.split import split_loans
from oddsmith.tasks.training_report import report_training


@flow(name="oddsmith-train", persist_result=False)
def train(project: ProjectFolder, as_of: AsOf = None) -> TrainingResult:
    """Build a version from the mature loans, unless one was built from just these."""
    home = Project.open(project)
    with home.writing(), home.scratch() as scratch:
        champion = open_champion(home)
        history, notices = inbox.receive_past_loans(home, champion)
        day, declined = as_of or dt.date.today(), read_declined(home, scratch)
        selection = select_loans(home, history, day, notices, scratch, declined)
        built = registry.built_from(home, selection.lineage.fingerprint)
        trained = not built
        if trained:
            built = _build(home, selection, champion.manifest if champion else None, scratch)
        if (change := promote_if_due(home, built)) and change.previous is not None:
            announce_promotion(home, change.version)
        return report_training(home, built, selection.lineage, trained)


def _build(
    home: Project, selection: Selection, champion: Manifest | None, scratch: Path
) -> list[Manifest]:
    """The new version, and after it any recalibration of the champion."""
    draft, offer = scratch / "version", scratch / "recalibration"
    parts = split_loans(home, selection, champion, scratch)
    parts = leave_out_uncollected(home, parts, selection.declined)
    development = bin_attributes(home, parts.fitting, parts.attributes, draft)
    development = infer_rejects(home, parts, development, selection.declined)
    build_card(home, development, draft)
    train_booster(home, development, draft, tune_booster(home, development, draft))
    calibrate_to_newest(parts, draft, draft)
    choice = choose_model(home, development, parts.reserve, draft, champion)
    manifest = measure(home, selection.lineage, parts, development, choice, champion, draft)
    manifest = judge(home, manifest, draft)
    recalibration = recalibrate_champion(home, manifest, parts, offer)
    published = [publish_version(home, draft, manifest)]
    if recalibration is not None:
        published.append(publish_version(home, offer, recalibration))
    return published
