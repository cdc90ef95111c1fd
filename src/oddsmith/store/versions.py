"""Numbered model versions, which never change once published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from oddsmith.binning.training_set import map_columns
from oddsmith.common import files
from oddsmith.common.columns import as_frame
from oddsmith.common.keys import DATE, ID
from oddsmith.engine.policy import decide
from oddsmith.metrics import cutoffs
from oddsmith.schemas.contract import Column, Contract
from oddsmith.schemas.loans import LOAN_DATE, LOAN_ID, PD, WEIGHT
from oddsmith.schemas.policy import Policy
from oddsmith.schemas.scores import MODEL_VERSION
from oddsmith.schemas.version import Manifest
from oddsmith.store import registry, tables
from oddsmith.store.models import MODEL_FILES, Models
from oddsmith.store.project import Project, damaged
from oddsmith.store.records import write_record

if TYPE_CHECKING:
    from oddsmith.binning.levels import AttributeBins
    from oddsmith.scoring.model import CreditModel

HOLDOUT, SAMPLE, TRAINED_ON = "holdout.parquet", "sample.parquet", "trained_on.parquet"


@dataclass(frozen=True)
class Version:
    """A scorecard and a booster built from the same loans, of which one is served."""

    project: Project
    manifest: Manifest
    models: Models

    @property
    def number(self) -> int:
        return self.manifest.version

    @property
    def model(self) -> "CreditModel":
        """The model that is served."""
        return self.models.of_kind(self.manifest.choice.served)

    @property
    def pd_column(self) -> str:
        """The served model's PD in `holdout` and `sample`."""
        return PD[self.manifest.choice.served]

    @cached_property
    def contract(self) -> Contract:
        """The contract as it stood at training."""
        return Contract(**{key: self.manifest.settings[key] for key in ("data", "columns")})

    @property
    def attribute_columns(self) -> dict[str, Column]:
        return {name: self.contract.columns[name] for name in self.manifest.attributes}

    @cached_property
    def policy(self) -> Policy:
        """The cut-offs and grades that the project's present settings give this version."""
        settings = self.project.settings.decisions
        return Policy(self._cutoff(), settings.grades, settings.refer_pd, settings.reasons_against)

    def score(self, applicants: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """Score, PD, grade, decision, reasons and flags. The contract's ranges are not checked."""
        decided = decide(self.model, as_frame(applicants), self.policy)
        return decided.assign(**{MODEL_VERSION: self.number})

    def bins(self) -> "dict[str, AttributeBins]":
        """Each attribute's development bins: the card's own where it is on the card."""
        return self.models.binner.bins_ | self.models.card.bins_

    def levels(self, applicants: pd.DataFrame) -> pd.DataFrame:
        """Each attribute's level, with blanks and unseen values as levels of their own."""
        bins = self.bins()
        levels = map_columns(
            lambda name: bins[name].drift_levels(applicants[name]), bins, rows=len(applicants)
        )
        return pd.DataFrame(dict(zip(bins, levels, strict=True)), index=applicants.index)

    def holdout(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The holdout's attributes and protected columns, with those of `schemas.loans`."""
        return tables.read_frame(self.models.folder / HOLDOUT, columns)

    def sample(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A random sample of the development loans, in the holdout's form."""
        return tables.read_frame(self.models.folder / SAMPLE, columns)

    def trained_on(self) -> pd.DataFrame:
        """The `ID`, and `DATE` where there is one, of every development loan."""
        keys = tables.read_frame(self.models.folder / TRAINED_ON)
        return keys.rename(columns={LOAN_ID: ID, LOAN_DATE: DATE})

    def _cutoff(self) -> float:
        settings = self.project.settings.decisions
        if settings.cutoff_score is not None:
            return float(self.model.scale_.pd_of_score(settings.cutoff_score))
        if settings.cost_ratio is not None:
            return cutoffs.cutoff_for_cost_ratio(settings.cost_ratio)
        if settings.approval_rate is not None:
            return cutoffs.cutoff_for_approval_rate(self._first_table(), settings.approval_rate)
        if settings.bad_rate is not None:
            return cutoffs.cutoff_for_bad_rate(self._first_table(), settings.bad_rate)
        return settings.cutoff_pd or self.manifest.default_cutoff_pd

    def _first_table(self) -> pd.DataFrame:
        """Later versions learn from approvals alone; a target on those would tighten each time."""
        log = registry.changes(self.project)
        first = open_version(self.project, log[0].version) if log else self
        loans = first.sample([first.pd_column, WEIGHT])
        pds = loans[first.pd_column]
        return cutoffs.cutoff_table(pds, pds, sample_weight=loans[WEIGHT])


def load_version(project: str | Path = ".", version: int | None = None) -> Version:
    """A stored version of the project in this folder; by default, the champion."""
    return open_version(Project.open(project), version)


def open_version(project: Project, number: int | None = None) -> Version:
    manifest = registry.read_manifest(
        project, registry.require_champion(project) if number is None else number
    )
    folder = project.version(manifest.version)
    for name in MODEL_FILES:
        path = folder / name
        if not path.is_file() or files.content_hash(path) != manifest.files.get(name):
            raise damaged(path)
    return Version(project, manifest, _shared_models(folder, *manifest.files.values()))


def open_champion(project: Project) -> Version | None:
    number = registry.champion(project)
    return None if number is None else open_version(project, number)


@lru_cache(maxsize=4)
def _shared_models(folder: Path, *hashes: str) -> Models:
    """Each part of a scoring run is a task, and all of them use one loaded model."""
    return Models(folder)


def next_number(project: Project) -> int:
    return max(registry.version_numbers(project), default=0) + 1


def publish(project: Project, draft: Path, manifest: Manifest) -> Manifest:
    """Turn a finished folder into a version with one rename. Call it while `writing`."""
    hashes = {path.name: files.content_hash(path) for path in sorted(draft.iterdir())}
    manifest = manifest.model_copy(update={"files": hashes})
    write_record(draft / registry.MANIFEST, manifest)
    files.move_into_place(draft, project.version(manifest.version))
    return manifest
