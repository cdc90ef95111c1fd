"""Samples of loans, and the folds in which they are tested."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.boosting.folds import assign_folds
from oddsmith.common.arrays import Floats, Mask
from oddsmith.common.errors import InputError
from oddsmith.common.keys import hash_ids
from oddsmith.development.splitting import split_stratified

FOLDS, TEST_SHARE = 10, 0.3
NEVER_TESTED = -1

_LEAST_BORROWERS = 10


@dataclass(frozen=True)
class Sample:
    X: pd.DataFrame
    bad: Mask
    weight: Floats
    groups: NDArray[Any] | None = None
    """Each loan's borrower; None where no id recurs."""

    def take(self, rows: NDArray[Any]) -> "Sample":
        groups = None if self.groups is None else self.groups[rows]
        return Sample(self.X.iloc[rows], self.bad[rows], self.weight[rows], groups)

    def at_most(self, loans: int | None, rng: np.random.Generator) -> "Sample":
        rows, weight = draw_rows(self.bad, self.weight, loans or len(self.bad), rng)
        drawn = self.take(rows)
        return Sample(drawn.X, drawn.bad, weight, drawn.groups)


def draw_rows(
    bad: Mask, weight: Floats, most: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """Up to `most` of the rows that have a weight, and weights that keep each class's total.

    The rarer class, which limits what can be learned, takes up to half of the places.
    """
    rare, common = sorted((np.flatnonzero(side & (weight > 0)) for side in (bad, ~bad)), key=len)
    rare_places = min(len(rare), most // 2)
    drawn = np.zeros(len(bad))
    for rows, places in ((rare, rare_places), (common, most - rare_places)):
        kept = rows if len(rows) <= places else rng.choice(rows, places, replace=False)
        if len(kept):
            drawn[kept] = weight[kept] * (weight[rows].sum() / weight[kept].sum())
    return np.flatnonzero(drawn), drawn[drawn > 0]


def deal_folds(ids: "pd.Series[str]", bad: Mask, *, split: bool, seed: int) -> NDArray[np.int8]:
    """The fold that tests each loan. A 70/30 `split` is one fold, and loans `NEVER_TESTED`."""
    borrower = hash_ids(ids)
    with_bad, with_good = (len(np.unique(borrower[side])) for side in (bad, ~bad))
    if min(with_bad, with_good) < _LEAST_BORROWERS:
        raise InputError(
            f"{with_bad:,} ids have a bad loan and {with_good:,} a good one, and a comparison needs"
            f" {_LEAST_BORROWERS} of each. Check the id and weight columns, or add loans."
        )
    if split:
        tested = split_stratified(bad, ids, share=TEST_SHARE, seed=seed).holdout
        return np.where(tested, 0, NEVER_TESTED).astype(np.int8)
    return assign_folds(bad, borrower, FOLDS, np.random.default_rng(seed)).astype(np.int8)
