"""Calibrate a retraining's PDs to the newest mature cohorts."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from oddsmith.boosting.recalibration import recalibrated_booster
from oddsmith.development.challenger import with_verdict
from oddsmith.development.fitting import Development
from oddsmith.development.publication import measure_on_holdout
from oddsmith.development.samples import Samples
from oddsmith.metrics.calibration import level_shift
from oddsmith.schemas.loans import BAD, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.version import Choice, Manifest
from oddsmith.scorecard.recalibration import recalibrated_card
from oddsmith.scoring.model import CreditModel
from oddsmith.store import tables, versions
from oddsmith.store.book import Book
from oddsmith.store.models import BINS, Models

# With fewer bads or goods, the level would be mostly noise.
_LEAST_OF_EACH_CLASS = 50


def calibrate_to_newest(samples: Samples, source: Path, draft: Path) -> bool:
    """Write the models in `source` to `draft`, recalibrated; False where that cannot be done."""
    if samples.summary.method != "newest cohorts":
        return False
    loans = tables.read_frame(samples.fitting)
    loans = loans[loans[LOAN_DATE] >= samples.summary.holdout_from]
    if min(loans[BAD].sum(), len(loans) - loans[BAD].sum()) < _LEAST_OF_EACH_CLASS:
        return False

    def shift(model: CreditModel) -> float:
        return level_shift(loans[BAD], model.predict_proba(loans)[:, 1], loans[WEIGHT])

    old, new = Models(source), Models(draft)
    card, booster = old.card, old.booster
    new.save_card(recalibrated_card(card, shift(card)))
    new.save_booster(recalibrated_booster(booster, shift(booster)))
    return True


def recalibrate_champion(
    book: Book, challenger: Manifest, samples: Samples, draft: Path
) -> Manifest | None:
    """The champion at today's level of risk, where the gate found that only its level has moved."""
    if challenger.gate is None or not challenger.gate.recalibration_helps:
        return None
    project = book.project
    champion = versions.open_version(project, challenger.gate.against)
    old = champion.manifest
    if not calibrate_to_newest(samples, champion.models.folder, draft):
        return None
    shutil.copyfile(champion.models.folder / BINS, draft / BINS)
    development = Development(
        samples.fitting, old.attributes, old.leaks, old.dominant, rejects=old.rejects
    )
    choice = Choice(served=old.choice.served, why=f"it recalibrates version {old.version}")
    samples = replace(samples, left_out=old.left_out)
    manifest = measure_on_holdout(
        project, challenger.lineage, samples, development, choice, old, draft, champion.contract
    )
    keys = champion.file(versions.TRAINED_ON), draft / versions.TRAINED_ON
    both = pd.concat(map(tables.read_frame, keys)).drop_duplicates([LOAN_ID, LOAN_DATE])
    tables.write_frame(both, draft / versions.TRAINED_ON)
    manifest = manifest.model_copy(update={"recalibrates": old.version, "settings": old.settings})
    return with_verdict(book, champion, manifest, draft)
