"""Deal borrowers into folds."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

FOLDS = 5
SLICES = 20
"""Each fold is made of slices, so that a large set can hold back less than a fold."""

Folds = NDArray[np.uint8]


def assign_folds(
    bad: NDArray[np.bool_], groups: ArrayLike | None, folds: int, rng: np.random.Generator
) -> Folds:
    """Deal borrowers out in turn, those with a bad loan first, so folds have like bad rates."""
    if groups is None:
        return _deal(bad, folds, rng)
    ids = groups if isinstance(groups, pd.Series) else pd.Series(np.asarray(groups))
    borrower, _ = ids.factorize(use_na_sentinel=False)
    return np.asarray(_deal(np.bincount(borrower, bad) > 0, folds, rng)[borrower])


def _deal(bad: NDArray[np.bool_], folds: int, rng: np.random.Generator) -> Folds:
    order = np.concatenate([rng.permutation(np.flatnonzero(side)) for side in (bad, ~bad)])
    fold = np.empty(len(bad), dtype=np.uint8)
    fold[order] = np.arange(len(bad)) % folds
    return fold
