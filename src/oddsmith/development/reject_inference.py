"""Add declined applicants, with inferred outcomes, to the loans that both models learn from.

They go into a file of their own, so the holdout, the reserve and the development sample never
hold an inferred outcome.
"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oddsmith.common.arrays import Mask
from oddsmith.common.errors import InputError
from oddsmith.common.keys import DATE, ID, hash_ids, is_among
from oddsmith.common.memory import refuse_if_too_large
from oddsmith.development import rejects
from oddsmith.development.estimators import new_card
from oddsmith.development.fitting import Development
from oddsmith.development.samples import LoanTable, Samples, borrower_column
from oddsmith.development.selection import Received
from oddsmith.schemas.loans import BAD, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.rejects import RejectInference, Sensitivity
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.settings.project import Settings
from oddsmith.scorecard.card import Scorecard
from oddsmith.store import tables
from oddsmith.store.project import Project

NOT_COLLECTED = "not collected for the declined"

_LEAST_DECLINED = 20
_MOST_COMPARED = 50_000


@dataclass(frozen=True)
class _Declined:
    rows: pa.Table
    """The attributes and `LOAN_ID`."""
    also_booked: int
    other_period: int


def leave_out_uncollected(project: Project, samples: Samples, received: Received) -> Samples:
    if received.declined is None:
        return samples
    source, held = received.declined[0].receipt.source, _applicants(received, samples.attributes)[1]
    if not (booked := _also_booked(received, samples)).all():
        held = held.filter(~booked)
    lacking = []
    for name in samples.attributes:
        forced = project.settings.columns[name].force == "in"
        if name not in held.column_names and forced:
            raise InputError(
                f"{source} has no column {name}, which is forced in. Add it, or remove force ="
                f' "in" in {project.settings_file}.'
            )
        if name not in held.column_names or not (
            forced or _was_collected(name, samples.fitting, held)
        ):
            lacking.append(name)
    kept = [name for name in samples.attributes if name not in lacking]
    if lacking and not kept:
        raise InputError(
            f"{source} has none of the attributes filled in. Check its header, or rejects.file in"
            f" {project.settings_file}."
        )
    left_out = samples.left_out | dict.fromkeys(lacking, NOT_COLLECTED)
    return replace(samples, attributes=kept, left_out=left_out)


def infer_rejects(
    project: Project, samples: Samples, development: Development, received: Received
) -> Development:
    """Writes the augmented loans for the assumed odds, and fits a card for each odds to compare."""
    if received.declined is None:
        return development
    settings, names, batch = project.settings, development.attributes, received.declined[0]
    declined = _usable(received, batch.receipt.source, samples, names)
    count = len(declined.rows)
    booked_rows = tables.read_arrow(
        development.path, [*names, borrower_column(development.path), BAD, WEIGHT]
    )
    ids = booked_rows[len(names)].cast(pa.string())
    booked_rows = booked_rows.set_column(len(names), LOAN_ID, ids)
    refuse_if_too_large(rows=2 * (len(booked_rows) + count), attributes=len(names))
    booked = LoanTable.of(booked_rows.to_pandas(), names)
    weight = _weight_of_each(settings, samples, booked, count)
    base = _fit(settings, booked)
    booked_pd = base.predict_proba(booked.X)[:, 1]
    declined_pd = base.predict_proba(declined.rows.to_pandas())[:, 1]

    path, sensitivity = development.path.with_name("augmented.parquet"), []
    for factor in sorted({settings.rejects.odds_factor, *settings.rejects.compare}):
        if settings.rejects.method == "fuzzy":
            inferred = rejects.fuzzy_augmentation(declined_pd, odds_factor=factor)
        else:
            inferred = rejects.parcelling(
                declined_pd,
                booked_pd=booked_pd,
                booked_bad=booked.bad,
                booked_weight=booked.weight,
                odds_factor=factor,
                seed=settings.training.seed,
            )
        # An applicant's rows share its id, which keeps them in one of the booster's folds.
        added = declined.rows.take(inferred.applicant)
        added = added.append_column(BAD, [inferred.bad.astype(np.int8)])
        added = added.append_column(WEIGHT, [weight * inferred.share])
        rows = pa.concat_tables([booked_rows, added.cast(booked_rows.schema)])
        if factor == settings.rejects.odds_factor:
            with tables.parquet_writer(path, rows.schema, compression="none") as writer:
                writer.write_table(rows)
        moved = _refit(settings, base, LoanTable.of(rows.to_pandas(), names), len(booked_rows))
        sensitivity.append(
            Sensitivity(odds_factor=factor, declined_bad_rate=inferred.bad_rate, **asdict(moved))
        )

    summary = RejectInference(
        source=batch.receipt.source,
        method=settings.rejects.method,
        odds_factor=settings.rejects.odds_factor,
        declined=count,
        also_booked=declined.also_booked,
        other_period=declined.other_period,
        declined_share=weight * count / (weight * count + booked.weight.sum()),
        booked_bad_rate=float(np.average(booked.bad, weights=booked.weight)),
        not_collected=[name for name, why in samples.left_out.items() if why == NOT_COLLECTED],
        sensitivity=sensitivity,
    )
    return replace(development, augmented=path, rejects=summary)


def _applicants(received: Received, attributes: list[str]) -> tuple[pd.DataFrame, pa.Table]:
    """The keys of the declined who pass the contract, and those attributes that their file has."""
    assert received.declined is not None
    batch, validated = received.declined
    keys = tables.read_frame(validated.keys).query("valid").reset_index(drop=True)
    values = [
        part for _, part in batch.values(received.contract, attributes, keys[POSITION].to_numpy())
    ]
    return keys, pa.concat_tables(values) if values else pa.table({})


def _was_collected(name: str, fitting: Path, declined: pa.Table) -> bool:
    booked, others = tables.read_frame(fitting, [name]), declined[name].to_pandas()
    return rejects.was_collected(
        filled_if_booked=booked[name].notna().mean(), filled_if_declined=others.notna().mean()
    )


def _also_booked(received: Received, samples: Samples) -> Mask:
    """Which of the file's applicants have a real outcome: by id, or else by their values."""
    paths = [path for path in (samples.fitting, samples.reserve, samples.holdout) if path]
    if received.contract.only("id"):
        real = [hash_ids(tables.read_arrow(path, [LOAN_ID])[LOAN_ID]) for path in paths]
        return is_among(hash_ids(_applicants(received, [])[0][ID]), np.concatenate(real))
    stored = pq.read_schema(samples.fitting).names
    names = [name for name in received.contract.names("attribute") if name in stored]
    keys, values = _applicants(received, names)
    held = (name for name in names if name in values.column_names)
    names = [name for name in held if _was_collected(name, samples.fitting, values)]
    if not names:
        return np.zeros(len(keys), dtype=bool)
    applicants = tables.to_frame(values.select(names))
    if LOAN_DATE in stored:
        applicants[LOAN_DATE] = keys[DATE].astype("datetime64[ms]")
    booked = pd.concat(tables.read_frame(path, list(applicants.columns)) for path in paths)
    return rejects.find_booked(applicants, booked)


def _usable(received: Received, source: str, samples: Samples, attributes: list[str]) -> _Declined:
    """Those who applied in the development period, and who have no loan with a real outcome."""
    keys, values = _applicants(received, attributes)
    ids = (
        keys[ID]
        if received.contract.only("id")
        else f"declined {source}:" + keys[POSITION].astype("str")
    )
    also_booked = _also_booked(received, samples)
    usable, period = ~also_booked, samples.summary.development
    if period.first_date and period.last_date:
        days = keys[DATE].dt.normalize()
        usable &= days.between(pd.Timestamp(period.first_date), pd.Timestamp(period.last_date))
    booked, elsewhen = int(also_booked.sum()), int((~usable & ~also_booked).sum())
    if usable.sum() < _LEAST_DECLINED:
        dates = f" ({period.first_date} to {period.last_date})" if period.first_date else ""
        raise InputError(
            f"{source} gives {usable.sum():,} declined applicants to learn from, and"
            f" at least {_LEAST_DECLINED} are needed. {booked:,} are booked loans, and"
            f" {elsewhen:,} are outside the development period{dates}. Add others, or remove"
            " rejects.file from oddsmith.toml."
        )
    rows = values.select(attributes).append_column(LOAN_ID, pc.cast(pa.array(ids), pa.string()))
    return _Declined(rows.filter(np.asarray(usable)), booked, elsewhen)


def _weight_of_each(
    settings: Settings, samples: Samples, booked: LoanTable, declined: int
) -> float:
    """Only some of the period's booked loans are fitted on, so the declined shrink to match."""
    if (share := settings.rejects.declined_share) is not None:
        return float(booked.weight.sum() * share / (1 - share) / declined)
    split = samples.summary
    held_out = 0 if split.method == "out of time" else split.holdout.rows
    return len(booked.bad) / (split.development.rows + held_out)


def _fit(settings: Settings, loans: LoanTable) -> Scorecard:
    return new_card(settings, list(loans.X.columns)).fit(
        loans.X, loans.bad, loans.weight, loans.groups
    )


def _refit(settings: Settings, base: Scorecard, loans: LoanTable, booked: int) -> rejects.Movement:
    """`loans` are the booked, and after them the declined."""
    rng, rows = np.random.default_rng(settings.training.seed), len(loans.bad)
    sides = np.arange(booked), np.arange(booked, rows)
    drawn = [np.sort(rng.permutation(side)[:_MOST_COMPARED]) for side in sides]
    weights = [
        loans.weight[some] * len(side) / len(some) for side, some in zip(sides, drawn, strict=True)
    ]
    compared = np.concatenate(drawn)
    return rejects.movement(
        base,
        _fit(settings, loans),
        loans.X.iloc[compared].reset_index(drop=True),
        declined=compared >= booked,
        weight=np.concatenate(weights),
    )
