"""Divide the mature loans into development and holdout, and write each part."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oddsmith.common.errors import InputError
from oddsmith.common.keys import DATE, ID
from oddsmith.common.memory import refuse_if_too_large
from oddsmith.development import splitting
from oddsmith.development.assembly import gather_loans, loan_weights
from oddsmith.development.samples import Samples
from oddsmith.development.selection import Selection
from oddsmith.schemas.loans import FEWEST_IN_A_PART
from oddsmith.schemas.version import Manifest, Part, SplitSummary
from oddsmith.store import tables
from oddsmith.store.project import Project

_FITTING, _RESERVE, _HOLDOUT, _UNUSED = range(4)
# With this many loans of each class, a tenth is enough to choose a model and is not missed.
_PLENTY, _RESERVE_SHARE, _MOST_RESERVED = 5_000, 0.1, 100_000


def split_loans(project: Project, selection: Selection, champion: Manifest | None) -> Samples:
    settings, scratch = project.settings, selection.loans.parent
    loans, since = loans_in_window(project, selection, champion)
    carried = [*settings.names("protected"), *(champion.attributes if champion else [])]
    gathered = gather_loans(project, selection, loans, carried)
    loans[ID] = gathered.borrower_ids
    split = splitting.choose_split(
        loans, since, settings.training.holdout_share, settings.training.seed
    )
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

    paths = [scratch / f"{name}.parquet" for name in ("fitting", "reserve", "holdout")]
    gathered.write(loan_weights(project, loans, split.development), part, paths)
    reserve_path = paths[_RESERVE] if reserving else None
    return Samples(
        paths[_FITTING],
        reserve_path,
        paths[_HOLDOUT],
        gathered.attributes,
        gathered.left_out,
        summary,
    )


def loans_in_window(
    project: Project, selection: Selection, champion: Manifest | None
) -> tuple[pd.DataFrame, dt.datetime | None]:
    """The loans to learn from, and where their newest cohorts start."""
    settings, within = project.settings, None
    loans = tables.read_frame(selection.loans, ["bad", *([DATE] if settings.only("date") else [])])
    since, rows = _newest_cohorts_start(loans, champion), len(loans)
    if since is not None:
        reach = loans[DATE].max() - pd.DateOffset(months=settings.retraining.window_months)
        within, rows = pc.field(DATE) > reach, int((loans[DATE] > reach).sum())
    del loans
    refuse_if_too_large(rows=rows, attributes=len(settings.names("attribute")))
    return tables.to_frame(pq.read_table(selection.loans, filters=within)), since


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


def _summarise(loans: pd.DataFrame, split: splitting.Split, mature: int) -> SplitSummary:
    samples = {}
    for name, rows in (("development", split.development), ("holdout", split.holdout)):
        count, bads = int(rows.sum()), int(loans["bad"][rows].sum())
        if min(bads, count - bads) < FEWEST_IN_A_PART:
            raise InputError(
                f"The split ({split.method}) leaves {bads:,} bad and {count - bads:,} good loans in"
                f" the {name}, which is too few. Wait for more mature loans, change"
                " training.holdout_share, or check the id and date columns."
            )
        samples[name] = Part(rows=count, bads=bads)
        if DATE in loans:
            dates = loans[DATE][rows]
            samples[name].first_date, samples[name].last_date = (
                dates.min().date(),
                dates.max().date(),
            )
    return SplitSummary(
        method=split.method,
        development=samples["development"],
        holdout=samples["holdout"],
        holdout_from=None if split.holdout_from is None else pd.Timestamp(split.holdout_from),
        set_aside=mature - sum(part.rows for part in samples.values()),
    )
