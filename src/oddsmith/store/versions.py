"""Numbered model versions, whose models never change once published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from oddsmith.common.errors import InputError
from oddsmith.common.keys import DATE, ID
from oddsmith.common.parallel import map_columns
from oddsmith.engine.engine import Engine
from oddsmith.metrics import cutoffs
from oddsmith.schemas.contract import Column, Contract
from oddsmith.schemas.loans import LOAN_DATE, LOAN_ID, PD, WEIGHT
from oddsmith.schemas.policy import Limits, Policy
from oddsmith.schemas.profile import Profile
from oddsmith.schemas.scores import MODEL_VERSION
from oddsmith.schemas.version import Manifest
from oddsmith.store import registry, tables
from oddsmith.store.commits import Commit
from oddsmith.store.models import MODEL_FILES, Models
from oddsmith.store.project import Project
from oddsmith.store.records import as_json, hashes_in, read_record, verified

if TYPE_CHECKING:
    from oddsmith.binning.levels import AttributeBins
    from oddsmith.scoring.model import CreditModel

HOLDOUT, SAMPLE, TRAINED_ON = "holdout.parquet", "sample.parquet", "trained_on.parquet"
PROFILE, SUITE = "profile.json", "suite.json"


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
        limits = {
            name: Limits(*one.limits, tuple(float(code) for code in one.shares if code))
            for name, one in self.profile.columns.items()
            if one.limits
        }
        return Policy(
            self._cutoff(), settings.grades, settings.refer_pd, settings.reasons_against, limits
        )

    @cached_property
    def profile(self) -> Profile:
        """What the served model's attributes looked like in development."""
        return read_record(self.file(PROFILE), Profile)

    def refuse_if_barred(self) -> None:
        """Nothing is decided on a column that the contract no longer has as an attribute."""
        allowed = self.project.settings.names("attribute")
        if barred := [name for name in self.model.attribute_names_ if name not in allowed]:
            raise InputError(
                f"Version {self.number} decides on {', '.join(barred)}, which"
                f" {self.project.settings_file} no longer has as an attribute. Run `oddsmith train`"
                " and promote the new version, or give the column its role back."
            )

    @cached_property
    def engine(self) -> Engine:
        """The served model under today's contract and cut-offs."""
        contract = self.project.settings.for_model(self.attribute_columns, keep_types=True)
        return Engine(self.model, contract, self.policy)

    def score(self, applicants: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """Decide as `oddsmith score` does, leaving no record.

        Parameters
        ----------
        applicants : DataFrame or dict
            A table, or one applicant, under the contract's column names. Cells may be text, as in
            a file.

        Returns
        -------
        DataFrame
            `score`, `pd`, `grade`, `decision`, four reasons, `flags` and `model_version`, on the
            applicants' index. A row that fails the contract has no score, and its flag says why.
        """
        self.refuse_if_barred()
        decided = self.engine.score(applicants)
        decided[MODEL_VERSION] = self.number
        return decided

    def file(self, name: str) -> Path:
        """One of the version's files, checked against the manifest once that is published."""
        path = self.models.folder / name
        return verified(path, self.manifest.files) if self.manifest.files else path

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
        """The holdout's attributes, protected columns and `schemas.loans`, or just `columns`."""
        return tables.read_frame(self.file(HOLDOUT), columns)

    def sample(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A random sample of the development loans, in the holdout's form."""
        return tables.read_frame(self.file(SAMPLE), columns)

    def trained_on(self) -> pd.DataFrame:
        """The `ID`, and `DATE` where there is one, of every development loan."""
        keys = tables.read_frame(self.file(TRAINED_ON))
        return keys.rename(columns={LOAN_ID: ID, LOAN_DATE: DATE})

    def _cutoff(self) -> float:
        settings = self.project.settings.decisions
        if settings.cutoff_score is not None:
            return float(self.model.scale_.pd_of_score(settings.cutoff_score))
        if settings.cost_ratio is not None:
            return cutoffs.cutoff_for_cost_ratio(settings.cost_ratio)
        if settings.approval_rate is not None:
            return cutoffs.cutoff_for_approval_rate(
                self._table(of_applicants=True), settings.approval_rate
            )
        if settings.bad_rate is not None:
            return cutoffs.cutoff_for_bad_rate(self._table(of_applicants=False), settings.bad_rate)
        return settings.cutoff_pd or self.manifest.default_cutoff_pd

    @property
    def approval_rate_of(self) -> Literal["applicants", "booked loans"] | None:
        if self.project.settings.decisions.approval_rate is None:
            return None
        return "applicants" if self._basis.manifest.not_booked else "booked loans"

    @cached_property
    def _basis(self) -> "Version":
        """Later versions learn from approvals alone; a target on those would tighten each time.

        So a target is met on the first champion's loans or, where that knew of no declined
        applicant, on those of the first version with reject inference.
        """
        log, project = registry.changes(self.project), self.project
        first = open_version(project, log[0].version) if log else self
        if first.manifest.not_booked or not self.manifest.rejects:
            return first
        earlier = [m for m in registry.manifests(project) if m.rejects and m.not_booked]
        return open_version(project, earlier[0].version) if earlier else self

    def _table(self, *, of_applicants: bool) -> pd.DataFrame:
        basis, others = self._basis, self._basis.manifest.not_booked
        loans = basis.sample([basis.pd_column, WEIGHT])
        pds, weights = loans[basis.pd_column].to_numpy(), loans[WEIGHT].to_numpy()
        if of_applicants and others:
            each = weights.sum() * others.share / (1 - others.share) / len(others.pds)
            pds, weights = np.append(pds, others.pds), np.append(weights, [each] * len(others.pds))
        return cutoffs.cutoff_table(pds, pds, sample_weight=weights)


def load_version(project: str | Path = ".", version: int | None = None) -> Version:
    """Open a stored version, without Prefect.

    Parameters
    ----------
    project : str or Path
        The folder that holds oddsmith.toml.
    version : int, optional
        The version's number. By default, the champion.
    """
    return open_version(Project.open(project), version)


def open_version(project: Project, number: int | None = None) -> Version:
    manifest = registry.read_manifest(
        project, registry.require_champion(project) if number is None else number
    )
    folder = project.version(manifest.version)
    for name in MODEL_FILES:
        verified(folder / name, manifest.files)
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


def publish(commit: Commit, draft: Path, manifest: Manifest) -> Manifest:
    """Turn a finished folder into the version that its manifest names."""
    manifest = manifest.model_copy(update={"files": hashes_in(draft)})
    (draft / registry.MANIFEST).write_text(as_json(manifest), encoding="utf-8")
    commit.put(draft, commit.project.version(manifest.version))
    return manifest
