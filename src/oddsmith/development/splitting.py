"""Split loans into development and holdout, never with one id on both sides."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Mask
from oddsmith.common.keys import DATE, ID, hash_ids, is_among

Dates = NDArray[np.datetime64]
Method = Literal["stratified", "out of time", "newest cohorts"]

_NEWEST_MONTHS, _ENOUGH_OF_EACH_CLASS = 6, 1_000


@dataclass(frozen=True)
class Split:
    """A row in neither part was set aside, because its id is on the other side."""

    method: Method
    development: Mask
    holdout: Mask
    holdout_from: np.datetime64 | None = None


def choose_split(loans: pd.DataFrame, since: dt.datetime | None, share: float, seed: int) -> Split:
    """By class where there are no dates; by cohort in a retraining; otherwise out of time."""
    if DATE not in loans or loans[DATE].min() == loans[DATE].max():
        bad = loans["bad"].to_numpy() == 1
        return split_stratified(bad, loans[ID], share=share, seed=seed)
    dates = loans[DATE].to_numpy()
    if since is None:
        return split_out_of_time(dates, loans[ID], share=share, seed=seed)
    start = np.datetime64(since, "ms")
    return split_newest_cohorts(dates, loans[ID], since=start, share=share, seed=seed)


def split_stratified(bad: Mask, ids: "pd.Series[str]", *, share: float, seed: int) -> Split:
    """Hold out `share` of the ids that ever went bad, and of the others."""
    borrower, borrowers = pd.factorize(hash_ids(ids))
    ever_bad = np.bincount(borrower, bad, len(borrowers)) > 0
    held = np.zeros(len(borrowers), dtype=bool)
    rng = np.random.default_rng(seed)
    for stratum in (np.flatnonzero(ever_bad), np.flatnonzero(~ever_bad)):
        held[rng.choice(stratum, round(share * len(stratum)), replace=False)] = True
    return Split("stratified", ~held[borrower], held[borrower])


def split_out_of_time(dates: Dates, ids: "pd.Series[str]", *, share: float, seed: int) -> Split:
    """Hold out the newest `share` of loans. `dates` needs two distinct values.

    An id with loans on both sides of the boundary is drawn for one side, and its loans on the
    other are set aside.
    """
    days, counts = np.unique(dates, return_counts=True)
    share_from = 1 - np.cumsum(counts)[:-1] / len(dates)
    boundary = days[1:][np.abs(share_from - share).argmin()]
    late = dates >= boundary
    borrower = hash_ids(ids)
    on_both_sides = is_among(borrower, borrower[late]) & is_among(borrower, borrower[~late])
    drawn = _draw(ids, share, seed)
    development = ~late & ~(on_both_sides & drawn)
    return Split("out of time", development, late & ~(on_both_sides & ~drawn), boundary)


def newest_cohorts_start(dates: "pd.Series[pd.Timestamp]", bad: "pd.Series[bool]") -> pd.Timestamp:
    """The start of the last six months, or of as many more as hold enough goods and bads."""
    enough = (dates[rows].nlargest(_ENOUGH_OF_EACH_CLASS).min() for rows in (bad, ~bad))
    start = min(dates.max() - pd.DateOffset(months=_NEWEST_MONTHS - 1), *enough)
    return pd.Timestamp(start).normalize().replace(day=1)


def split_newest_cohorts(
    dates: Dates, ids: "pd.Series[str]", *, since: np.datetime64, share: float, seed: int
) -> Split:
    """Hold out a random `share` of the ids with loans `since` a date, and learn from the rest."""
    new = dates >= since
    borrower = hash_ids(ids)
    reserved = is_among(borrower, borrower[new]) & _draw(ids, share, seed)
    return Split("newest cohorts", ~reserved, reserved & new, since)


def _draw(ids: "pd.Series[str]", share: float, seed: int) -> Mask:
    """The draw hangs on the id alone, so every retraining reserves the same borrowers."""
    return np.asarray(hash_ids(ids, seed=seed + 1) / 2.0**64 < share)
