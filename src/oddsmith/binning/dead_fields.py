"""Find attributes that are no longer collected."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oddsmith.common.arrays import Mask
from oddsmith.common.attributes import category_key
from oddsmith.common.columns import distinct_values

_LEAST_EXPECTED = 30
_STRAY_SHARE = 0.01


def find_dead_fields(X: pd.DataFrame, dates: ArrayLike) -> dict[str, str]:
    """The attributes that are 0 or blank for everyone from some month on, each with its reason.

    Older loans would teach a model what that value once meant, and it would apply that to all.
    """
    month, months = pd.factorize(np.asarray(dates).astype("datetime64[M]"), sort=True)
    loans_before = np.bincount(month).cumsum()[:-1]
    dead, newest = {}, np.flatnonzero(month == len(months) - 1)
    for name, column in X.items():
        # The last month alone clears most attributes.
        if _is_filled(column.iloc[newest]).sum() > _STRAY_SHARE * len(month):
            continue
        running = np.bincount(month, _is_filled(column)).cumsum()
        before, since = running[:-1], running[-1] - running[:-1]
        expected = before / loans_before * (len(month) - loans_before)
        silent = (expected >= _LEAST_EXPECTED) & (since <= _STRAY_SHARE * expected)
        if silent.any():
            last = int(silent.argmax())
            dead[str(name)] = (
                f"no longer collected: 0 or blank since {months[last + 1]}, and filled in for"
                f" {before[last] / loans_before[last]:.0%} of earlier loans"
            )
    return dead


def _is_filled(column: "pd.Series[Any]") -> Mask:
    if column.dtype.kind in "fiub":
        return np.asarray(np.abs(column.to_numpy(dtype=np.float64, na_value=np.nan)) > 0)
    codes, values = distinct_values(column)
    filled = [category_key(value) not in ("", "0", "false") for value in values]
    return np.array([*filled, False]).take(codes)
