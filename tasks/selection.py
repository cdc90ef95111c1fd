"""Choose the loans that may train a model."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from oddsmith.common import files
from oddsmith.common.errors import InputError
from oddsmith.common.keys import hash_keys
from oddsmith.schemas.settings.project import Settings
from oddsmith.schemas.version import Lineage, LoanCounts, Source
from oddsmith.store import tables
from oddsmith.store.past_loans import SOURCE, PastLoans, past_loans
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.tasks.stage import stage

LEAST_OF_EACH_CLASS = 10

_MODEL_TABLES = ("data", "training", "scale", "scorecard", "booster", "rejects", "retraining")
# These leave the model as it is, or change it only through the loans, which have their own hash.
_OTHER_KEYS = {
    "file",
    "extract_date",
    "outcomes_final",
    "max_failed_share",
    "promote_automatically",
}


@dataclass(frozen=True)
class Selection:
    sources: list[Batch]
    loans: Path
    """`PastLoans.loans`."""
    lineage: Lineage
    declined: Batch | None


@stage("Choosing the mature loans")
def select_loans(
    project: Project,
    history: Batch,
    as_of: dt.date,
    notices: list[str],
    scratch: Path,
    declined: Batch | None = None,
) -> Selection:
    past = past_loans(project, history, as_of=as_of)
    _check_classes(project, past.counts, history.receipt.source, as_of)
    path = scratch / "loans.parquet"
    tables.write_frame(past.loans, path)

    used = [past.sources[place] for place in past.loans[SOURCE].unique()]
    data_hash = _data_hash(past, used)
    if declined is not None:
        data_hash = files.text_hash(data_hash, declined.receipt.sha256)
    known_by = past.loans["known_on"].max()
    lineage = Lineage(
        as_of=as_of,
        outcomes_known_by=None if pd.isna(known_by) else known_by.date(),
        data_hash=data_hash,
        fingerprint=files.text_hash(data_hash, _model_settings(project.settings)),
        sources=[_source(batch) for batch in past.sources],
        declined=_source(declined) if declined else None,
        counts=past.counts,
        notices=[*notices, *_overdue_notices(project, past)],
    )
    return Selection(past.sources, path, lineage, declined)


def _overdue_notices(project: Project, past: PastLoans) -> Iterator[str]:
    if not past.overdue:
        return
    cohorts = ", ".join(f"{day:%Y-%m}" for day in past.overdue[-6:])
    yield f"Cohorts overdue for outcomes: {len(past.overdue)} (latest {cohorts})."
    data, rule = project.settings.data, project.settings.outcomes
    closes = pd.Timestamp(past.overdue[-1]) + pd.DateOffset(months=rule.window_months + 1)
    if data.extract_date and closes.date() > data.extract_date:
        yield (
            f"{data.file} is taken to say nothing after data.extract_date, {data.extract_date}."
            " Update that date whenever you replace the file."
        )


def _source(batch: Batch) -> Source:
    return Source(sha256=batch.receipt.sha256, validation=batch.receipt.validation)


def _data_hash(past: PastLoans, used: list[Batch]) -> str:
    """Of the files that hold the attributes, and of which loans were good and which bad."""
    keys, bad = hash_keys(past.loans), past.loans["bad"].to_numpy() == 1
    outcomes = f"{len(keys)} {keys[bad].sum()} {keys[~bad].sum()}"
    return files.text_hash(*sorted(batch.receipt.sha256 for batch in used), outcomes)


def _model_settings(settings: Settings) -> str:
    """Defaults are left out, so that a new setting does not outdate every stored version."""
    stated = {name: getattr(settings, name) for name in _MODEL_TABLES}
    stated |= {f"columns.{name}": column for name, column in settings.columns.items()}
    return " ".join(
        name + table.model_dump_json(exclude=_OTHER_KEYS, exclude_defaults=True)
        for name, table in stated.items()
    )


def _check_classes(project: Project, counts: LoanCounts, source: str, as_of: dt.date) -> None:
    goods = counts.mature - counts.bads
    if min(counts.bads, goods) >= LEAST_OF_EACH_CLASS:
        return
    remedy = f"Check data.bad and data.good in {project.settings_file}, or add loans."
    if counts.not_mature:
        rule = project.settings.outcomes
        remedy = (
            f"{counts.not_mature:,} rows are in cohorts that are not mature on {as_of}: their"
            f" {rule.window_months}-month window is open, or under {rule.mature_share:.0%} have an"
            " outcome. If the outcomes are final, set data.outcomes_final = true in"
            f" {project.settings_file}; otherwise see outcomes.window_months and data.not_booked."
        )
    raise InputError(
        f"{source} gives {counts.bads:,} bad and {goods:,} good loans to train on, and at least"
        f" {LEAST_OF_EACH_CLASS} of each class are needed. {remedy}"
    )
