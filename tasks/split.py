"""Divide the mature loans into development and holdout, and write each part."""

import datetime as dt
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith import splitting
from oddsmith.errors import InputError
from oddsmith.keys import DATE, ID
from oddsmith.memory import refuse_if_too_large
from oddsmith.schemas.loans import BAD, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.staged import ARROW_TYPES
from oddsmith.schemas.version import Manifest, Part, SplitSummary
from oddsmith.store import tables
from oddsmith.store.past_loans import HISTORY, SOURCE
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.tasks.parts import Parts
from oddsmith.tasks.selection import Selection
from oddsmith.tasks.stage import stage

_PART = "part"
_FITTING, _RESERVE, _HOLDOUT, _UNUSED = range(4)
_LEAST_OF_EACH_CLASS = 2
# With this many loans of each class, a tenth is enough to choose a model and is not missed.
_PLENTY, _RESERVE_SHARE, _MOST_RESERVED = 5_000, 0.1, 100_000


@stage("Splitting")
def split_loans(
    project: Project, selection: Selection, champion: Manifest | None, scratch: Path
) -> Parts:
    settings = project.settings
    loans = tables.read_frame(selection.loans)
    since = _newest_cohorts_start(loans, champion)
    if since is not None:
        reach = loans[DATE].max() - pd.DateOffset(months=settings.retraining.window_months)
        loans = loans[loans[DATE] > reach].reset_index(drop=True)
    split = _split(loans, since, settings.training.holdout_share, settings.training.seed)
    summary = _summarise(loans, split, selection.lineage.counts.mature)

    part = np.select([split.development, split.holdout], [_FITTING, _HOLDOUT], _UNUSED)
    plenty = min(summary.development.bads, summary.development.rows - summary.development.bads)
    reserving = champion is None and settings.training.model == "auto" and plenty >= _PLENTY
    if reserving:
        development = loans[split.development]
        share = min(_RESERVE_SHARE, _MOST_RESERVED / len(development))
        reserve = splitting.split_stratified(
            development["bad"].to_numpy() == 1,
            development[ID],
            share=share,
            seed=settings.training.seed,
        )
        part[development.index[reserve.holdout]] = _RESERVE
    loans[_PART] = part.astype(np.int8)

    sources = {int(place): selection.sources[place] for place in loans[SOURCE].unique()}
    attributes, left_out = _usable_attributes(project, list(sources.values()))
    refuse_if_too_large(rows=len(loans), attributes=len(attributes))
    carried = [
        *attributes,
        *settings.names("protected"),
        *(champion.attributes if champion else []),
    ]
    paths = [scratch / f"{name}.parquet" for name in ("fitting", "reserve", "holdout")]
    loans[WEIGHT] = _weights(project, loans, selection.sources[HISTORY], split.development)
    _write_parts(loans, sources, list(dict.fromkeys(carried)), paths)
    reserve_path = paths[_RESERVE] if reserving else None
    return Parts(paths[_FITTING], reserve_path, paths[_HOLDOUT], attributes, left_out, summary)


def _newest_cohorts_start(loans: pd.DataFrame, champion: Manifest | None) -> dt.datetime | None:
    """In a retraining, the date from which loans are reserved, and calibrate the challenger."""
    if champion is None or DATE not in loans:
        return None
    split = champion.split
    if split.development.last_date is None or split.holdout.last_date is None:
        return None
    unseen_from = pd.Timestamp(max(split.development.last_date, split.holdout.last_date))
    unseen_from += pd.Timedelta(days=1)
    if loans[DATE].max() < unseen_from:
        return split.holdout_from if split.method == "newest cohorts" else None
    return max(unseen_from, splitting.newest_cohorts_start(loans[DATE], loans["bad"] == 1))


def _split(
    loans: pd.DataFrame, since: dt.datetime | None, share: float, seed: int
) -> splitting.Split:
    if DATE not in loans or loans[DATE].min() == loans[DATE].max():
        bad = loans["bad"].to_numpy() == 1
        return splitting.split_stratified(bad, loans[ID], share=share, seed=seed)
    dates = loans[DATE].to_numpy()
    if since is None:
        return splitting.split_out_of_time(dates, loans[ID], share=share, seed=seed)
    start = np.datetime64(since, "ms")
    return splitting.split_newest_cohorts(dates, loans[ID], since=start, share=share, seed=seed)


def _summarise(loans: pd.DataFrame, split: splitting.Split, mature: int) -> SplitSummary:
    parts = {}
    for name, rows in (("development", split.development), ("holdout", split.holdout)):
        count, bads = int(rows.sum()), int(loans["bad"][rows].sum())
        if min(bads, count - bads) < _LEAST_OF_EACH_CLASS:
            raise InputError(
                f"The split ({split.method}) leaves {bads:,} bad and {count - bads:,} good loans in"
                f" the {name}, which is too few. Wait for more mature loans, change"
                " training.holdout_share, or check the id and date columns."
            )
        parts[name] = Part(rows=count, bads=bads)
        if DATE in loans:
            dates = loans[DATE][rows]
            parts[name].first_date, parts[name].last_date = dates.min().date(), dates.max().date()
    return SplitSummary(
        method=split.method,
        development=parts["development"],
        holdout=parts["holdout"],
        holdout_from=None if split.holdout_from is None else pd.Timestamp(split.holdout_from),
        set_aside=mature - sum(part.rows for part in parts.values()),
    )


def _usable_attributes(project: Project, sources: list[Batch]) -> tuple[list[str], dict[str, str]]:
    """An attribute that some file lacks would be learned as a mark of that file."""
    columns, left_out = project.settings.columns, {}
    for batch in sources:
        held = batch.columns()
        for name in project.settings.names("attribute"):
            if columns[name].force == "out":
                left_out[name] = "forced out by hand"
            elif held.get(name) != ARROW_TYPES[columns[name].type]:
                left_out[name] = (
                    f"{batch.receipt.source} does not have it as a {columns[name].type}"
                )
    return [name for name in project.settings.names("attribute") if name not in left_out], left_out


def _weights(
    project: Project, loans: pd.DataFrame, history: Batch, development: splitting.Mask
) -> "pd.Series[float]":
    """Only the history can be a sample; the inbox is the population itself."""
    weight = pd.Series(1.0, index=loans.index)
    sampled, bad = loans[SOURCE] == HISTORY, loans["bad"] == 1
    if column := project.settings.only("weight"):
        weight[sampled] = history.read([column])[column][loans[POSITION][sampled]].to_numpy()
    rate = project.settings.training.population_bad_rate
    known = sampled & development
    if rate is not None and 0 < bad[known].sum() < known.sum():
        seen = weight[known & bad].sum() / weight[known].sum()
        weight[sampled] *= np.where(bad[sampled], rate / seen, (1 - rate) / (1 - seen))
    return weight


def _write_parts(
    loans: pd.DataFrame, sources: dict[int, Batch], carried: list[str], paths: list[Path]
) -> None:
    """Streams each source's rows to their parts. A column that a source lacks is blank there."""
    types = {
        name: kind for batch in reversed(sources.values()) for name, kind in batch.columns().items()
    }
    fields = [pa.field(name, types[name]) for name in carried if name in types]
    loans = loans.rename(columns={ID: LOAN_ID, DATE: LOAN_DATE})
    loans[BAD] = loans["bad"].astype(np.int8)
    own = pa.Table.from_pandas(
        loans.filter([LOAN_ID, LOAN_DATE, BAD, WEIGHT]), preserve_index=False
    )
    schema = pa.schema([*fields, *own.schema])
    with ExitStack() as stack:
        writers = [
            stack.enter_context(tables.parquet_writer(path, schema, compression="none"))
            for path in paths
        ]
        for place, batch in sources.items():
            rows = np.flatnonzero(loans[SOURCE] == place)
            positions, parts = loans[POSITION].to_numpy()[rows], loans[_PART].to_numpy()[rows]
            held = batch.columns()
            present = [field.name for field in fields if held.get(field.name) == field.type]
            for group, span in enumerate(batch.parts()):
                within = slice(*np.searchsorted(positions, [span.start, span.stop]))
                values = tables.read_arrow(batch.table, present, row_group=group)
                for part, writer in enumerate(writers):
                    if (chosen := parts[within] == part).any():
                        taken = values.take(positions[within][chosen] - span.start)
                        columns = [
                            taken[f.name] if f.name in present else pa.nulls(len(taken), f.type)
                            for f in fields
                        ]
                        columns += own.take(rows[within][chosen]).columns
                        writer.write_table(pa.table(columns, schema=schema))
