"""Move the level of a retraining's PDs to that of the newest mature cohorts."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from oddsmith.boosting.recalibration import recalibrated_booster
from oddsmith.metrics.calibration import level_shift
from oddsmith.schemas.loans import BAD, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.version import Choice, Manifest
from oddsmith.scorecard.recalibration import recalibrated_card
from oddsmith.scoring.model import CreditModel
from oddsmith.store import tables, versions
from oddsmith.store.models import BINS, Models
from oddsmith.store.project import Project
from oddsmith.tasks.fitting import Development
from oddsmith.tasks.gate import judge
from oddsmith.tasks.parts import Parts
from oddsmith.tasks.publication import measure
from oddsmith.tasks.stage import stage

# With fewer bads or goods, the level would be mostly noise.
_LEAST_OF_EACH_CLASS = 50


@stage()
def calibrate_to_newest(parts: Parts, source: Path, draft: Path) -> bool:
    """Write the models in `source` to `draft`, recalibrated; False where that cannot be done."""
    if parts.summary.method != "newest cohorts":
        return False
    loans = tables.read_frame(parts.fitting)
    loans = loans[loans[LOAN_DATE] >= parts.summary.holdout_from]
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
    project: Project, challenger: Manifest, parts: Parts, draft: Path
) -> Manifest | None:
    """The champion at today's level of risk, where the gate found that only its level has moved."""
    if challenger.gate is None or not challenger.gate.recalibration_helps:
        return None
    champion = versions.open_version(project, challenger.gate.against)
    old = champion.manifest
    if not calibrate_to_newest(parts, champion.models.folder, draft):
        return None
    shutil.copyfile(champion.models.folder / BINS, draft / BINS)
    development = Development(parts.fitting, old.attributes, old.leaks, rejects=old.rejects)
    choice = Choice(served=old.choice.served, why=f"it recalibrates version {old.version}")
    parts = replace(parts, left_out=old.left_out)
    manifest = measure(project, challenger.lineage, parts, development, choice, old, draft)
    keys = [folder / versions.TRAINED_ON for folder in (champion.models.folder, draft)]
    both = pd.concat(map(tables.read_frame, keys)).drop_duplicates([LOAN_ID, LOAN_DATE])
    tables.write_frame(both, draft / versions.TRAINED_ON)
    manifest = manifest.model_copy(update={"recalibrates": old.version, "settings": old.settings})
    return judge(project, manifest, draft)
