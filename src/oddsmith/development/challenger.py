"""Judge a challenger against the champion, on loans that neither was trained on."""

import datetime as dt
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from oddsmith.common.arrays import Floats
from oddsmith.common.keys import ID
from oddsmith.development.gate import SwapSet, compare_with_champion, describe_move, swap_set
from oddsmith.development.samples import LoanTable
from oddsmith.engine.decisions import decide
from oddsmith.metrics.calibration import level_shift
from oddsmith.schemas.loans import BAD, LOAN_ID, WEIGHT
from oddsmith.schemas.policy import APPROVE
from oddsmith.schemas.version import Gate, Manifest
from oddsmith.store import tables
from oddsmith.store.book import Book, application_reading
from oddsmith.store.models import Models
from oddsmith.store.versions import Version

_RECENT_MONTHS, _LEAST_RECENT, _MOST_RECENT = 12, 200, 500_000


def evaluate_challenger(book: Book, champion: Version, challenger: Version) -> Gate:
    holdout = challenger.holdout()
    if obstacle := _obstacle(champion, challenger, holdout):
        return Gate(against=champion.number, passed=False, findings=[obstacle])
    reserved = holdout[~holdout[LOAN_ID].isin(champion.trained_on()[ID])]
    loans = LoanTable.of(reserved, champion.manifest.attributes)
    recent = recent_applications(book, [champion, challenger], challenger.manifest.lineage.as_of)
    swap, whom, decided = None, "recent applications", list[pd.DataFrame]()
    if recent is not None:
        decided = [decide(one.model, recent, one.policy) for one in (champion, challenger)]
        swap = _swap_set(recent, decided, champion, challenger)
    if recent is None or len(recent) < _LEAST_RECENT:
        whom = "held-out loans"
        decided = [decide(one.model, holdout, one.policy) for one in (champion, challenger)]
    champion_pd = champion.model.predict_proba(loans.X)[:, 1] if len(reserved) else np.zeros(0)
    verdict = asdict(
        compare_with_champion(
            bad=loans.bad,
            champion_pd=_as_meant(champion_pd, champion),
            challenger_pd=_as_meant(reserved[challenger.pd_column].to_numpy(), challenger),
            sample_weight=loans.weight,
            groups=loans.groups,
            swap=swap,
            newly_inferred=bool(challenger.manifest.rejects and not champion.manifest.rejects),
        )
    )
    stated = {name: verdict.pop(name) for name in Gate.model_fields if name in verdict}
    gate = Gate(against=champion.number, figures=verdict, needs_reason=False, **stated)
    if challenger.manifest.rejects or champion.manifest.rejects:
        gate.findings.append(
            "Levels of risk are judged without the rise that reject inference intends."
        )
    if moved := describe_move(decided[0], decided[1], whom):
        gate.needs_reason = gate.needs_review = True
        gate.findings.append(moved)
    return gate


def _as_meant(pds: Floats, version: Version) -> Floats:
    """Reject inference raises booked loans' PDs on purpose, unless they were calibrated since."""
    if not version.manifest.rejects or version.manifest.split.method == "newest cohorts":
        return pds
    own = version.sample([BAD, version.pd_column, WEIGHT])
    shift = level_shift(own[BAD], own[version.pd_column], own[WEIGHT])
    return np.asarray(special.expit(special.logit(pds) + shift))


def with_verdict(book: Book, champion: Version | None, manifest: Manifest, draft: Path) -> Manifest:
    """For the models in a folder that is not yet published."""
    challenger = Version(book.project, manifest, Models(draft))
    return manifest.model_copy(
        update={"gate": champion and evaluate_challenger(book, champion, challenger)}
    )


def _obstacle(champion: Version, challenger: Version, holdout: pd.DataFrame) -> str | None:
    if missing := [name for name in champion.manifest.attributes if name not in holdout]:
        return f"The champion cannot be compared, as these loans lack {', '.join(missing)}."
    old, new = champion.manifest, challenger.manifest
    id_column = champion.contract.only("id")
    same_file = old.lineage.sources[0].sha256 == new.lineage.sources[0].sha256
    first, last = new.split.holdout.first_date, old.split.development.last_date
    all_later = first is not None and last is not None and first > last
    if all_later or (id_column == challenger.contract.only("id") and (id_column or same_file)):
        return None
    return (
        "The champion cannot be compared: with no id in common, nothing shows which of these loans"
        " it was trained on."
    )


def _swap_set(
    recent: pd.DataFrame, decided: list[pd.DataFrame], champion: Version, challenger: Version
) -> SwapSet:
    (old, new), known = decided, challenger.sample()
    return swap_set(
        champion_approves=old["decision"] == APPROVE,
        challenger_approves=new["decision"] == APPROVE,
        champion_pd=old["pd"],
        champion_pd_with_outcomes=champion.model.predict_proba(known)[:, 1],
        levels=champion.levels(recent),
        levels_with_outcomes=champion.levels(known),
    )


def recent_applications(book: Book, versions: list[Version], as_of: dt.date) -> pd.DataFrame | None:
    """The last year's applications, approved or not, from the files that all can score."""
    settings = book.project.settings
    needed = {name: column for one in versions for name, column in one.attribute_columns.items()}
    contract = settings.for_model(needed, keep_types=False)
    reading = application_reading(contract, tuple(settings.names("attribute")))
    with book.loans(reading, as_of, without=None) as loans:
        whole = [at for at, (batch, _) in enumerate(loans.sources) if all(map(batch.has, needed))]
        recent = loans.database.execute(
            f"""
            WITH arrived AS (FROM loans WHERE source IN (SELECT unnest($1))
                AND NOT coalesce(date >= $2, false))
            SELECT source, position FROM arrived
            WHERE NOT coalesce(date <= (SELECT max(date)
                FROM arrived) - to_months({_RECENT_MONTHS}), false)
            ORDER BY source DESC, position LIMIT {_MOST_RECENT}""",
            [[*whole, -1], loans.day_after],
        ).df()
    parts = [
        values.select(list(needed))
        for source, own in recent.groupby("source")
        for _, values in loans.sources[int(str(source))][0].values(
            contract, list(needed), own["position"].to_numpy()
        )
    ]
    return tables.to_frame(pa.concat_tables(parts)) if parts else None
