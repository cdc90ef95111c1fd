"""The contract as plain checks on a staged file. `oddsmith.validation` has them judged."""

import sys
from collections.abc import Collection
from dataclasses import dataclass

from oddsmith.common.attributes import category_key
from oddsmith.schemas.contract import Column, Contract, Purpose
from oddsmith.schemas.staged import UNREADABLE


@dataclass(frozen=True)
class Absent:
    """Every cell is blank."""


@dataclass(frozen=True)
class Present:
    """No cell is blank."""


@dataclass(frozen=True)
class Between:
    """Every number is within the bounds, which belong to the range."""

    low: float | None
    high: float | None


@dataclass(frozen=True)
class OneOf:
    """Every category, by `category_key`, is one of these."""

    keys: tuple[str, ...]


@dataclass(frozen=True)
class Unique:
    """No value comes twice."""


Rule = Absent | Present | Between | OneOf | Unique

FINITE = Between(-sys.float_info.max, sys.float_info.max)
POSITIVE = Between(sys.float_info.min, None)


@dataclass(frozen=True)
class Check:
    column: str
    rule: Rule
    fault: str
    """What is wrong with a row that fails, in words that follow the column's name."""
    exempt: tuple[float, ...] = ()
    """Special codes, which the rule does not see."""


def row_checks(contract: Contract, present: Collection[str]) -> list[Check]:
    """The checks that each row meets or fails by itself, on the columns that a file has."""
    checks = [Check(UNREADABLE, Absent(), "cannot be read")]
    for name, column in contract.columns.items():
        if name in present and column.role not in ("target", "ignored"):
            checks += _column_checks(name, column)
    return checks


def key_columns(contract: Contract, present: Collection[str], purpose: Purpose) -> list[str]:
    """The columns that must be `Unique` together. A later outcome may correct an earlier one."""
    if contract.only("id") not in present or contract.data.keys_recur or purpose == "outcomes":
        return []
    return [name for name in (*contract.names("id"), *contract.names("date")) if name in present]


def _column_checks(name: str, column: Column) -> list[Check]:
    checks = []
    if column.role in ("id", "date", "weight"):
        checks.append(Check(name, Present(), "is blank"))
    if column.type == "number":
        spec = column.spec()
        codes = (*spec.special_codes, *spec.no_answer_codes, *spec.no_information_codes)
        checks.append(Check(name, FINITE, "is infinite"))
        if column.role == "weight":
            checks.append(Check(name, POSITIVE, "is not above zero"))
        if column.min is not None or column.max is not None:
            checks.append(Check(name, Between(column.min, column.max), _outside(column), codes))
    if column.values is not None:
        allowed = (*column.values, *column.no_answer, *column.no_information)
        rule = OneOf(tuple(sorted(set(map(category_key, allowed)))))
        checks.append(Check(name, rule, "is not an allowed value"))
    return checks


def _outside(column: Column) -> str:
    if column.max is None:
        return f"is below the minimum of {column.min:.15g}"
    if column.min is None:
        return f"is above the maximum of {column.max:.15g}"
    return f"is outside the range {column.min:.15g} to {column.max:.15g}"
