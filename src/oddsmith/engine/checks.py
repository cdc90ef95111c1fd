"""The contract's checks on a row, as SQL expressions. The engine runs them; exports print them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp, parse_one

from oddsmith.common.attributes import category_key
from oddsmith.schemas.contract import Column

_OPERATORS: dict[type, Callable[..., Any]] = {
    exp.And: pc.and_kleene,
    exp.Or: pc.or_kleene,
    exp.LT: pc.less,
    exp.LTE: pc.less_equal,
    exp.GT: pc.greater,
}


@dataclass(frozen=True)
class Check:
    fault: str
    """What is wrong with a row that fails, in words that follow the column's name."""
    fails: exp.Expr
    """True of a `value` that fails: a number, a category's key, or NULL for a blank."""

    def failing(self, values: pa.Array) -> pa.Array:
        if not pa.types.is_dictionary(values.type):
            return _evaluate(self.fails, values).fill_null(False)
        keys = pa.array(map(category_key, values.dictionary.to_pylist()), pa.string())
        return _evaluate(self.fails, keys).take(values.indices).fill_null(False)


@cache
def checks_of(column: Column) -> tuple[Check, ...]:
    checks = []
    if column.role in ("id", "date", "weight"):
        checks.append(Check("is blank", parse_one("value IS NULL")))
    if column.role == "weight":
        checks.append(Check("is not above zero", parse_one("value <= 0")))
    limits = {"<": column.min, ">": column.max}
    if sides := [f"value {side} {end!r}" for side, end in limits.items() if end is not None]:
        outside, spec = exp.or_(*sides), column.spec()
        if codes := (*spec.special_numbers, *spec.no_answer_codes, *spec.no_information_codes):
            outside = exp.and_(outside, _is_none_of(map(float, codes)))
        checks.append(Check(_outside(column), outside))
    if column.values is not None:
        checks.append(Check("is not an allowed value", _is_none_of(column.allowed_keys)))
    return tuple(checks)


def constant_of(node: exp.Expr) -> float | str | None:
    """The number or text that a node stands for, if it is a literal."""
    if node.is_string:
        return node.name
    return float(node.to_py()) if node.is_number else None


def _is_none_of(options: Iterable[float | str]) -> exp.Condition:
    return exp.not_(exp.column("value").isin(*options))


def _evaluate(node: exp.Expr, value: pa.Array) -> Any:
    match node:
        case exp.Column():
            return value
        case exp.Paren():
            return _evaluate(node.this, value)
        case exp.Not():
            return pc.invert(_evaluate(node.this, value))
        case exp.Is():
            return pc.is_null(_evaluate(node.this, value), nan_is_null=True)
        case exp.In():
            options = pa.array(map(constant_of, node.expressions), value.type)
            return pc.is_in(_evaluate(node.this, value), options)
        case exp.Binary():
            return _OPERATORS[type(node)](_evaluate(node.left, value), _evaluate(node.right, value))
    return pa.scalar(constant_of(node), value.type)


def _outside(column: Column) -> str:
    if column.max is None:
        return f"is below the minimum of {column.min:.15g}"
    if column.min is None:
        return f"is above the maximum of {column.max:.15g}"
    return f"is outside the range {column.min:.15g} to {column.max:.15g}"
