"""Choose the loans that may train a model."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.common import files
from oddsmith.common.database import as_literal
from oddsmith.common.errors import InputError
from oddsmith.common.keys import DATE, ID, hash_ids_with_dates
from oddsmith.engine.reader import Reading
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.loans import LEAST_OF_EACH_CLASS
from oddsmith.schemas.settings.project import Settings
from oddsmith.schemas.version import Lineage, LoanCounts, Source
from oddsmith.sources.inbox import inbox_files
from oddsmith.store import intake, tables
from oddsmith.store.application_gate import receive_applications
from oddsmith.store.book import Book, application_reading, history_reading
from oddsmith.store.loans import Loans
from oddsmith.store.outcome_gate import receive_outcomes
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version
from oddsmith.validation.rows import Validated

SOURCE, HISTORY = "source", 0

_MOST_NOT_BOOKED = 20_000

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
class Received:
    """What a training has to choose from."""

    history: Batch
    contract: Contract
    """Today's, with the champion's attributes put back."""
    notices: list[str]
    held: dict[str, str]
    declined: tuple[Batch, Validated] | None = None


@dataclass(frozen=True)
class Selection:
    received: Received
    sources: list[Batch]
    """The history comes first."""
    loans: Path
    """`SOURCE` (a place in `sources`), `position`, `ID`, `DATE` if any, `bad` and `weight`."""
    lineage: Lineage
    not_booked: pd.DataFrame
    """Some applicants who never had a loan: `SOURCE`, `position`, and the `share` of all applicants
    that each stands for."""


def receive_past_loans(
    book: Book, champion: Version | None, *, with_declined: bool = False
) -> Received:
    """Take in all that may train a model, with a notice of each file that cannot."""
    project, settings = book.project, book.project.settings
    contract = settings.for_model(champion.attribute_columns if champion else {}, keep_types=False)
    past, inbox = history_reading(contract, settings), _inbox_reading(contract, settings)
    history, deliveries = intake.receive_history(book, past), []
    if settings.only("id") is not None:
        reading = champion.engine.reading if champion else inbox
        deliveries.append(receive_applications(book, champion, reading))
    deliveries.append(receive_outcomes(book, champion, inbox, (history, past)))
    notices = [notice for delivery in deliveries for notice in delivery.notices]
    held = {name: why for delivery in deliveries for name, why in delivery.held.items()}
    if settings.only("id") is None and inbox_files(project.inbox("applications")):
        notices.append(
            "The inbox cannot train a model: with no id column, no outcome can be joined to it."
            f" Add newer loans to {settings.data.file} instead."
        )
    declined = None
    if with_declined and (file := settings.rejects.file) is not None:
        if not (path := project.root / file).exists():
            raise InputError(
                f"{path} does not exist. Correct rejects.file in {project.settings_file}."
            )
        batch = intake.read_file(book, path, reading := _inbox_reading(contract, settings))
        declined = batch, book.validate(batch, reading)
    return Received(history, contract, notices, held, declined)


def select_loans(book: Book, received: Received, as_of: dt.date) -> Selection:
    project, settings, path = book.project, book.project.settings, book.scratch / "loans.parquet"
    history = received.history, history_reading(received.contract, settings)
    with book.loans(_inbox_reading(received.contract, settings), as_of, history=history) as loans:
        cohorts = _define_usable(loans, settings)
        counts = _count(loans, cohorts)
        _check_classes(project, counts, received, as_of)
        not_booked = _not_booked(loans)
        known_by, used = loans.one("SELECT max(known_on), list(DISTINCT source) FROM usable")
        date, newest_first = (
            (", date::TIMESTAMP_MS AS date", -1) if settings.only("date") else ("", 1)
        )
        loans.database.execute(f"""
            COPY (
                SELECT source, position, id{date}, bad, coalesce(weight, 1) AS weight FROM usable
                ORDER BY NOT in_history, source * {newest_first}, position
            ) TO {as_literal(path)} (FORMAT parquet, PRESERVE_ORDER true)""")
    sources = [batch for batch, _ in loans.sources]
    data_hash = _data_hash(path, [sources[place] for place in used])
    if received.declined is not None:
        data_hash = files.text_hash(data_hash, received.declined[0].receipt.sha256)
    overdue = sorted({day.date() for day in cohorts.loc[cohorts["overdue"], "cohort"]})
    lineage = Lineage(
        as_of=as_of,
        outcomes_known_by=known_by and known_by.date(),
        data_hash=data_hash,
        fingerprint=files.text_hash(data_hash, _model_settings(settings)),
        sources=[_source(*source) for source in loans.sources],
        outcome_sources=[_source(*source) for source in loans.outcome_sources],
        declined=received.declined and _source(*received.declined),
        counts=counts,
        notices=[
            *received.notices,
            *loans.notices,
            *_overdue_notices(project, overdue),
            *_cut_short_notices(project, cohorts),
        ],
    )
    return Selection(received, sources, path, lineage, not_booked)


def _inbox_reading(contract: Contract, today: Contract) -> Reading:
    return application_reading(contract, tuple(today.names("attribute")))


def _define_usable(loans: Loans, settings: Settings) -> pd.DataFrame:
    """Defines the views `mature` and `usable`, and returns the cohorts that were judged.

    The history and the inbox mature apart, so that neither can hold the other back. With no
    dates, each inbox file is a cohort.
    """
    data = settings.data
    is_final = data.outcomes_final and loans.as_of >= (data.extract_date or loans.as_of)
    cohorts = pd.concat(
        loans.cohort_maturity(f"in_history = {in_history}").assign(in_history=in_history)
        for in_history in ([False] if is_final else [True, False])
    )
    short = [] if data.outcomes_final else loans.rule.cut_short(cohorts[cohorts["in_history"]])
    cohorts["cut_short"] = cohorts["in_history"] & cohorts["cohort"].isin(short)
    cohorts["mature"] &= ~cohorts["cut_short"]
    waiting = cohorts.loc[~cohorts["mature"], ["cohort", "in_history"]]
    loans.database.register("waiting", pa.Table.from_pandas(waiting))
    loans.database.execute(f"""
        CREATE VIEW mature AS FROM loans ANTI JOIN waiting USING (cohort, in_history) ANTI JOIN (
            SELECT source FROM loans WHERE cohort IS NULL AND NOT in_history GROUP BY source
            HAVING count(bad) < {loans.rule.mature_share} * count(*) FILTER (booked) - 1e-9
        ) USING (source);
        CREATE VIEW usable AS FROM mature WHERE bad IS NOT NULL""")
    return cohorts


def _not_booked(loans: Loans) -> pd.DataFrame:
    return loans.database.execute(f"""
        WITH drawn AS (
            SELECT source, position, coalesce(weight, 1) AS weight FROM mature WHERE NOT booked
            ORDER BY hash(source, position) LIMIT {_MOST_NOT_BOOKED})
        SELECT source, position, weight / sum(weight) OVER () * (
            SELECT weighted_avg((NOT booked)::INT, coalesce(weight, 1)) FROM mature) AS share
        FROM drawn ORDER BY source, position""").df()


def _count(loans: Loans, cohorts: pd.DataFrame) -> LoanCounts:
    summaries = [validated.summary for _, validated in loans.sources]
    (distinct,) = loans.one("SELECT count(*) FROM loans")
    mature, usable, bads = loans.one(
        "SELECT count(*), count(bad), coalesce(sum(bad), 0) FROM mature"
    )
    return LoanCounts(
        rows_in=sum(summary.rows_in for summary in summaries),
        quarantined=sum(summary.rows_quarantined for summary in summaries),
        superseded=sum(summary.rows_used for summary in summaries) - distinct,
        not_mature=distinct - mature,
        no_outcome=mature - usable,
        mature=usable,
        bads=bads,
        cohorts_left_out=int((~cohorts["mature"]).sum()),
    )


def _overdue_notices(project: Project, overdue: list[dt.date]) -> Iterator[str]:
    if not overdue:
        return
    cohorts = ", ".join(f"{day:%Y-%m}" for day in overdue[-6:])
    yield f"Cohorts overdue for outcomes: {len(overdue)} (latest {cohorts})."
    data, rule = project.settings.data, project.settings.outcomes
    closes = pd.Timestamp(overdue[-1]) + pd.DateOffset(months=rule.window_months + 1)
    if data.extract_date and closes.date() > data.extract_date:
        yield (
            f"{data.file} is taken to say nothing after data.extract_date, {data.extract_date}."
            " Update that date whenever you replace the file."
        )


def _cut_short_notices(project: Project, cohorts: pd.DataFrame) -> Iterator[str]:
    if len(short := cohorts.loc[cohorts["cut_short"], "cohort"]):
        yield (
            f"In {project.settings.data.file}, the cohorts from {short.min():%Y-%m} have far too"
            " few bad loans to have run their window, and are left out. Set data.extract_date to"
            " the day on which the file was made, or data.outcomes_final = true if they have."
        )


def _source(batch: Batch, validated: Validated) -> Source:
    return Source(sha256=batch.receipt.sha256, validation=validated.summary)


def _data_hash(loans: Path, used: list[Batch]) -> str:
    """Of the files that hold the attributes, and of which loans were good and which bad."""
    sizes, sums = tables.row_group_sizes(loans), np.zeros(2, np.uint64)
    for group in range(len(sizes)):
        some = tables.read_arrow(loans, row_group=group)
        keys = hash_ids_with_dates(some[ID], some[DATE] if DATE in some.column_names else None)
        np.add.at(sums, some["bad"].to_numpy(), keys)
    outcomes = f"{sum(sizes)} {sums[1]} {sums[0]}"
    return files.text_hash(*sorted(batch.receipt.sha256 for batch in used), outcomes)


def _model_settings(settings: Settings) -> str:
    """Defaults are left out, so that a new setting does not outdate every stored version."""
    stated = {name: getattr(settings, name) for name in _MODEL_TABLES}
    stated |= {f"columns.{name}": column for name, column in settings.columns.items()}
    return " ".join(
        name + table.model_dump_json(exclude=_OTHER_KEYS, exclude_defaults=True)
        for name, table in stated.items()
    )


def _check_classes(
    project: Project, counts: LoanCounts, received: Received, as_of: dt.date
) -> None:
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
    if months := project.settings.store.keep_months:
        remedy += f" Loans over {months} months old are pruned, by store.keep_months."
    raise InputError(
        f"{received.history.receipt.source} gives {counts.bads:,} bad and {goods:,} good loans to"
        " train on, and at least"
        f" {LEAST_OF_EACH_CLASS} of each class are needed. {remedy}"
        + "".join(f"\n{why}" for why in received.held.values())
    )
