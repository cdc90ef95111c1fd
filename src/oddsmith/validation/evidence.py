"""Reduce a column to the few values on which a rule's verdict depends."""

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.attributes import category_key
from oddsmith.schemas.expectations import Between, Check, OneOf


def witnesses(check: Check, cells: pa.Array) -> pa.Array:
    """Distinct values such that any cell left out passes if those that are in range do."""
    rule = check.rule
    if isinstance(rule, OneOf):
        return pc.unique(_keys(cells.dictionary))
    if not isinstance(rule, Between):
        blanks = pc.is_null(cells, nan_is_null=True)
        kinds = [None] * bool(blanks.true_count) + [1.0] * bool(blanks.false_count)
        return pa.array(kinds, pa.float64())
    low, high = (extreme.as_py() for extreme in pc.min_max(cells).values())
    if low is None or low != low:  # All blank.
        return pa.array([], pa.float64())
    found = [pa.array([low, high], pa.float64())]
    if rule.low is not None and low < rule.low:
        found.append(cells.filter(pc.less(cells, rule.low)))
    if rule.high is not None and high > rule.high:
        found.append(cells.filter(pc.greater(cells, rule.high)))
    values = pc.unique(pa.concat_arrays(found))
    return values.filter(pc.invert(pc.is_in(values, pa.array(check.exempt, pa.float64()))))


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
