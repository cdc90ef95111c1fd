"""The loans that may train a model: the mature part of the history and of the inbox."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddsmith.common.keys import DATE, ID, hash_keys
from oddsmith.monitoring.outcomes import hashed, match_outcomes
from oddsmith.schemas.contract import DataSettings
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.staged import BOOKED, KNOWN_ON
from oddsmith.schemas.version import LoanCounts
from oddsmith.store import book, received
from oddsmith.store.maturity import MaturityRule
from oddsmith.store.project import Project
from oddsmith.store.received import Batch

SOURCE = "source"
HISTORY = 0


@dataclass(frozen=True)
class PastLoans:
    sources: list[Batch]
    """The history comes first."""
    loans: pd.DataFrame
    """`SOURCE` (a place in `sources`), `POSITION`, `ID`, `DATE` if any, `bad` and `known_on`."""
    counts: LoanCounts
    overdue: list[dt.date]
    """The cohorts whose outcomes should have arrived."""


def past_loans(project: Project, history: Batch, *, as_of: dt.date) -> PastLoans:
    rule, data = book.maturity_rule(project), project.settings.data
    sources = [history, *_inbox_sources(project, history)]
    frames = [_history_rows(history, data, rule, as_of)]
    frames += [_inbox_rows(batch, place) for place, batch in enumerate(sources) if place]
    loans = book.first_of_each_key(frames)
    distinct = len(loans)

    refused = np.zeros(distinct, dtype=bool)
    if len(reports := book.outcome_reports(project)):
        late, _ = match_outcomes(hashed(loans), reports, rule=rule, as_of=as_of)
        for name in late:
            loans[name] = late[name].fillna(loans[name])
    if len(sources) > 1:
        refused = book.not_approved(project, hash_keys(loans)) & (loans[SOURCE] != HISTORY)
    loans["booked"] = book.is_booked(loans["booked"], loans["bad"], np.asarray(refused))

    # The history and the inbox mature apart, so that neither can hold the other back.
    in_history = loans[SOURCE] == HISTORY
    old, old_cohorts = _with_maturity(loans[in_history], rule, as_of)
    new, new_cohorts = _with_maturity(loans[~in_history], rule, as_of)
    if _is_final(data, as_of):
        old, old_cohorts = old.assign(mature=True), None
    loans = pd.concat([old, new]) if len(new) else old
    tables = [table for table in (old_cohorts, new_cohorts) if table is not None]
    usable = loans[loans["mature"] & loans["bad"].notna()].sort_values([SOURCE, POSITION])

    validations = [batch.receipt.validation for batch in sources]
    counts = LoanCounts(
        rows_in=sum(summary.rows_in for summary in validations),
        quarantined=sum(summary.rows_quarantined for summary in validations),
        superseded=sum(summary.rows_used for summary in validations) - distinct,
        not_mature=int((~loans["mature"]).sum()),
        no_outcome=int(loans["mature"].sum()) - len(usable),
        mature=len(usable),
        bads=int(usable["bad"].sum()),
        cohorts_left_out=sum(int((~table["mature"]).sum()) for table in tables),
    )
    overdue = {day.date() for table in tables for day in table.loc[table["overdue"], "cohort"]}
    kept = usable.filter([SOURCE, POSITION, ID, DATE, "bad", "known_on"]).reset_index(drop=True)
    return PastLoans(sources, kept, counts, sorted(overdue))


def _with_maturity(
    loans: pd.DataFrame, rule: MaturityRule, as_of: dt.date
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The loans with `cohort` and `mature`, and the cohorts. With no date, all are mature.

    An outcome on an application that was never booked is dropped.
    """
    loans = loans.assign(bad=loans["bad"].where(loans["booked"]))
    if DATE not in loans:
        return loans.assign(mature=True), None
    cohort = rule.cohort_of(loans[DATE].to_numpy())
    cohorts = rule.judge_cohorts(
        cohort,
        booked=loans["booked"].to_numpy(),
        has_outcome=loans["bad"].notna().to_numpy(),
        as_of=as_of,
    )
    mature = cohorts["mature"].to_numpy()[np.searchsorted(cohorts["cohort"].to_numpy(), cohort)]
    return loans.assign(cohort=cohort, mature=mature), cohorts


def _inbox_sources(project: Project, history: Batch) -> list[Batch]:
    """The batches that outcomes can reach, with the preferred reading of a key first.

    Under one id and date, a later file is a correction. With no date it may be a later view of the
    account, which would give the outcome away.
    """
    key = history.receipt.id_column, history.receipt.date_column
    if key[0] is None:
        return []
    found = received.latest_readings(project, "applications")
    found = [b for b in found if (b.receipt.id_column, b.receipt.date_column) == key]
    return found[::-1] if key[1] else found


def _is_final(data: DataSettings, as_of: dt.date) -> bool:
    return data.outcomes_final and as_of >= (data.extract_date or as_of)


def _history_rows(
    history: Batch, data: DataSettings, rule: MaturityRule, as_of: dt.date
) -> pd.DataFrame:
    target = history.receipt.target_column
    rows = book.as_reports(history.keys([target, BOOKED, KNOWN_ON]), history)
    if history.receipt.id_column is None:
        # A position names a loan only within one content of the file.
        rows[ID] = history.receipt.sha256[:12] + ":" + rows[POSITION].astype("str")
    if DATE in rows:
        window_end = pd.Series(rule.window_end(rows[DATE].to_numpy()))
        rows["known_on"] = rows["known_on"].fillna(window_end)
    extracted = pd.Timestamp(data.extract_date or as_of)
    if data.outcomes_final:
        rows["known_on"] = rows["known_on"].mask(rows["known_on"] > extracted, extracted)
    # A loan that was still in its window when the file was made was only good so far.
    provisional = (rows["known_on"] > extracted) & (rows["bad"] == 0)
    unknown = provisional | (rows["known_on"].dt.normalize() > pd.Timestamp(as_of))
    return rows.assign(bad=rows["bad"].mask(unknown), **{SOURCE: np.int32(HISTORY)})


def _inbox_rows(batch: Batch, place: int) -> pd.DataFrame:
    rows = batch.keys([BOOKED])
    rows["booked"] = book.as_numbers(rows.pop(BOOKED))
    return rows.assign(**{SOURCE: np.int32(place)})
