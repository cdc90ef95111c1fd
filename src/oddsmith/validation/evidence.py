"""Reduce a column to the few values on which a rule's verdict depends."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.attributes import category_key
from oddsmith.schemas.expectations import Between, Check, OneOf


def witnesses(check: Check, cells: pa.Array) -> pa.Array:
    """One of each kind of cell: blank and not, each category, the extremes, and any outlier."""
    rule = check.rule
    if isinstance(rule, OneOf):
        return pc.unique(_keys(cells.dictionary))
    if not isinstance(rule, Between):
        blanks = pc.is_null(cells, nan_is_null=True)
        kinds = [None] * bool(blanks.true_count) + [1.0] * bool(blanks.false_count)
        return pa.array(kinds, pa.float64())
    numbers = cells.to_numpy(zero_copy_only=False)
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if np.isnan(low):
        return pa.array([], pa.float64())
    found = [np.array([low, high])]
    if rule.low is not None and low < rule.low:
        found.append(numbers[numbers < rule.low])
    if rule.high is not None and high > rule.high:
        found.append(numbers[numbers > rule.high])
    values = np.concatenate(found)
    return pc.unique(pa.array(values[~np.isin(values, check.exempt)]))


def holding(check: Check, cells: pa.Array, rejected: pa.Array) -> pa.Array:
    """Which cells hold one of the witnesses that were rejected."""
    if isinstance(check.rule, OneOf):
        return pc.is_in(_keys(cells.dictionary), rejected).take(cells.indices).fill_null(False)
    if isinstance(check.rule, Between):
        return pc.is_in(cells, rejected)
    blanks = pc.is_null(cells, nan_is_null=True)
    return blanks if rejected.null_count else pc.invert(blanks)


def _keys(labels: pa.Array) -> pa.Array:
    return pa.array([category_key(label) for label in labels.to_pylist()], pa.string())
