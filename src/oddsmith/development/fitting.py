"""Bin the attributes, build the card and train the booster, on development loans alone."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from oddsmith.binning.leaks import LeakCheck, check_for_leaks
from oddsmith.boosting import tuning
from oddsmith.boosting.classifier import BoostedClassifier
from oddsmith.common.attributes import category_key
from oddsmith.common.columns import as_categories
from oddsmith.common.errors import InputError
from oddsmith.development.estimators import new_binner, new_booster, new_card, specs_of
from oddsmith.development.samples import LoanTable
from oddsmith.schemas.rejects import RejectInference
from oddsmith.schemas.settings.project import Settings
from oddsmith.store.models import Models
from oddsmith.store.project import Project


@dataclass(frozen=True)
class Development:
    """The loans to fit on, and the attributes that passed the leak check."""

    path: Path
    attributes: list[str]
    leaks: dict[str, str]
    dominant: dict[str, str]
    notices: Sequence[str] = ()
    augmented: Path | None = None
    """Under reject inference, those loans and the declined, with inferred outcomes."""
    rejects: RejectInference | None = None

    def read(self) -> LoanTable:
        return LoanTable.read(self.augmented or self.path, self.attributes)


def leaks_among(loans: LoanTable, settings: Settings) -> LeakCheck:
    if loans.X.empty:
        return LeakCheck()
    specs = specs_of(settings, list(loans.X.columns))
    return check_for_leaks(loans.X, loans.bad, attributes=specs, groups=loans.groups)


def bin_attributes(project: Project, path: Path, attributes: list[str], draft: Path) -> Development:
    settings, loans = project.settings, LoanTable.read(path, attributes)
    check = leaks_among(loans, settings)
    leaks = check.leaks
    kept = [name for name in attributes if name not in leaks]
    if not kept:
        held = f" Held out as likely leaks: {', '.join(leaks)}." if leaks else ""
        raise InputError(
            f"No attribute is left to build a model from.{held} In {project.settings_file}, give a"
            ' column role = "attribute", or let a held-out one back in with force = "in".'
        )
    binner = new_binner(settings, kept).fit(loans.X[kept], loans.bad, loans.weight, loans.groups)
    Models(draft).save_binner(binner)
    notices = list(_grouping_notices(settings, loans.X[kept]))
    return Development(path, kept, leaks, check.dominant, notices)


def build_card(project: Project, development: Development, draft: Path) -> None:
    loans = development.read()
    card = new_card(project.settings, development.attributes)
    Models(draft).save_card(card.fit(loans.X, loans.bad, loans.weight, loans.groups))


def tuning_candidates(
    project: Project, development: Development, draft: Path
) -> list[tuning.Candidate]:
    return list(tuning.candidates(_booster(project, development, draft)))


def try_candidate(
    project: Project,
    development: Development,
    draft: Path,
    candidate: tuning.Candidate,
    deadline: float,
) -> tuning.Trial | None:
    if time.time() >= deadline:
        return None
    loans = development.read()
    return tuning.score_candidate(
        _booster(project, development, draft),
        loans.X,
        loans.bad,
        candidate,
        sample_weight=loans.weight,
        groups=loans.groups,
        deadline=deadline,
    )


def train_booster(
    project: Project, development: Development, draft: Path, tuned: tuning.Candidate
) -> None:
    loans = development.read()
    booster = _booster(project, development, draft).set_params(**tuned)
    Models(draft).save_booster(booster.fit(loans.X, loans.bad, loans.weight, loans.groups))


def _booster(project: Project, development: Development, draft: Path) -> BoostedClassifier:
    follows_card = project.settings.booster.trends_from_card
    directions = Models(draft).card.directions() if follows_card else None
    return new_booster(project.settings, development.attributes, directions)


def _grouping_notices(settings: Settings, attributes: pd.DataFrame) -> Iterator[str]:
    """A rare category can be absent by chance, so a name that no loan has is no error."""
    for name in attributes.columns:
        if groups := settings.columns[name].groups:
            seen = set(as_categories(attributes[name]).keys)
            listed = (str(value) for group in groups for value in group)
            if absent := [value for value in listed if category_key(value) not in seen]:
                yield (
                    f"The groups of {name} list what no development loan has: {', '.join(absent)}."
                    " Check the spelling."
                )
