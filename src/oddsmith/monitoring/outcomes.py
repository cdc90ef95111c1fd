"""Join late outcomes to the loans that they belong to."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.keys import DATE, ID, NOT_FOUND, find, hash_ids_and_keys, is_among, is_repeat
from oddsmith.store.maturity import Dates, MaturityRule

BORROWER, KEY = "borrower", "key"
"""The hash of a row's id, and that of its id with its date."""


@dataclass(frozen=True)
class OutcomeCounts:
    """Every reported row is counted under exactly one of these."""

    used: int = 0
    duplicates: int = 0
    """Said again with the same outcome."""
    corrections: int = 0
    """Replaced by a later report with another outcome."""
    unknown_ids: int = 0
    ambiguous: int = 0
    """Given with no date, for an id that has several loans."""
    not_yet_known: int = 0
    no_outcome: int = 0
    """Neither good, bad nor marked as not booked."""


def hashed(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with `BORROWER` and `KEY` in place of `ID`."""
    borrowers, keys = hash_ids_and_keys(rows)
    return rows.drop(columns=ID).assign(**{BORROWER: borrowers, KEY: keys})


def match_outcomes(
    loans: pd.DataFrame, reports: pd.DataFrame, *, rule: MaturityRule, as_of: dt.date
) -> tuple[pd.DataFrame, OutcomeCounts]:
    """The `bad`, `booked` and `known_on` of each loan as they stood on a day; NaN where unsaid.

    Both tables are `hashed`, and may have `DATE`. `reports` also has `bad`, `booked` and
    `known_on`, and is in order of arrival. The report known last wins, and then the later arrival.
    One with no `known_on` ranks no earlier than those that arrived before it, which it corrects.
    """
    loan, ambiguous = _find_loans(loans, reports)
    found = reports.assign(loan=loan)[loan != NOT_FOUND]
    says_outcome, found["unstated"] = found["bad"].notna(), found["known_on"].isna()
    if DATE in loans:
        dates = loans[DATE].to_numpy()[found["loan"].to_numpy()]
        # Whether a loan was booked is known at once; how it ended takes the window.
        default = np.where(says_outcome, rule.window_end(dates), dates)
        found["known_on"] = found["known_on"].fillna(pd.Series(default, index=found.index))
    day_after = pd.Timestamp(as_of) + pd.Timedelta(days=1)
    known = _in_order_of_knowing(found[~(found["known_on"] >= day_after)])
    telling = known[known["bad"].notna() | (known["booked"] == 0)]
    final = telling.drop_duplicates("loan", keep="last").set_index("loan")

    every_loan = pd.RangeIndex(len(loans))
    result = final[["bad", "known_on"]].reindex(every_loan)
    result["booked"] = known.groupby("loan")["booked"].last().reindex(every_loan)
    verdict = telling["bad"].fillna(-1)
    following = verdict.groupby(telling["loan"]).shift(-1)
    counts = OutcomeCounts(
        used=len(final),
        duplicates=int((following == verdict).sum()),
        corrections=int((following.notna() & (following != verdict)).sum()),
        unknown_ids=len(reports) - len(found) - ambiguous,
        ambiguous=ambiguous,
        not_yet_known=len(found) - len(known),
        no_outcome=len(known) - len(telling),
    )
    return result.set_axis(loans.index), counts


def days_of_change(loans: pd.DataFrame, reports: pd.DataFrame, rule: MaturityRule) -> Dates:
    """In order, every day on which a loan may arrive or `match_outcomes` may say something new."""
    days = [reports["known_on"].dropna().unique().to_numpy()]
    if DATE in loans:
        dates = np.unique(loans[DATE].unique().to_numpy().astype("datetime64[D]"))
        days += [dates, rule.window_end(dates)]
    return np.unique(np.concatenate(days).astype("datetime64[D]"))


def _in_order_of_knowing(reports: pd.DataFrame) -> pd.DataFrame:
    # As a whole number, a blank date is the earliest of all.
    rank = reports["known_on"].to_numpy("datetime64[ms]").view(np.int64)
    if (unstated := reports["unstated"].to_numpy()).any() and not unstated.all():
        stated = pd.Series(np.where(unstated, rank.min(), rank))
        latest_so_far = stated.groupby(reports["loan"].to_numpy()).cummax().to_numpy()
        rank = np.where(unstated, np.maximum(rank, latest_so_far), rank)
    return reports.take(np.argsort(rank, kind="stable"))


def _find_loans(loans: pd.DataFrame, reports: pd.DataFrame) -> tuple[NDArray[np.intp], int]:
    """Each report's loan, and the number of reports that could mean several."""
    dated = np.zeros(len(reports), dtype=bool)
    if DATE in loans and DATE in reports:
        dated = reports[DATE].notna().to_numpy()
    loan = np.full(len(reports), NOT_FOUND)
    ambiguous = 0
    for rows, by in ((dated, KEY), (~dated, BORROWER)):
        if not rows.any():
            continue
        wanted, held = reports[by].to_numpy()[rows], loans[by].to_numpy()
        repeated = held[is_repeat(held)]
        single = np.flatnonzero(~is_among(held, repeated))
        loan[rows] = np.append(single, NOT_FOUND)[find(wanted, held[single])]
        ambiguous += int(is_among(wanted, repeated).sum())
    return loan, ambiguous
