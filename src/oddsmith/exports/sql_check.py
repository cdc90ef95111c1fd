"""A query that tells whether a database runs an export as the engine would."""

from dataclasses import replace
from typing import Any

import pandas as pd
from sqlglot import exp

from oddsmith.engine.engine import Engine
from oddsmith.exports.edge_cases import as_doubles, as_singles, as_written, edge_cases
from oddsmith.exports.sql import APPLICANT, Exported, own_column, result_columns, scoring_steps
from oddsmith.exports.sql_dialects import print_query
from oddsmith.exports.sql_terms import (
    Sql,
    approximate,
    case,
    column,
    equal,
    exact,
    is_null,
    minus,
    quoted,
    text,
    union_all,
)

_CASE = "edge case"
_NUMBER_TYPES = {"text": as_written, "double": as_doubles, "float": as_singles}
_TOLERANCES = {"score": 1e-9, "pd": 1e-9}


def self_check_as_sql(exported: Exported, engine: Engine, *, dialect: str) -> str:
    """The export's own steps on made-up applicants. It returns those whose results are wrong."""
    engine, names = replace(engine, model=exported.model), result_columns(exported)
    expected = {name: f"expected {name}" for name in names}
    sources = []
    for kind, cells in _NUMBER_TYPES.items():
        applicants, results = edge_cases(engine, exported.attributes, cells)
        rows = []
        for at, (values, result) in enumerate(zip(_rows(applicants), _rows(results), strict=True)):
            row = {_CASE: text(f"{kind} {at + 1}")}
            for one in exported.attributes:
                row[one.name] = _cell(
                    values[one.name], kind if one.bins.kind == "number" else "text"
                )
            for name in names:
                row[expected[name]] = _cell(
                    result[name], "double" if name in _TOLERANCES else "text"
                )
            rows.append(exp.select(*(exp.Alias(this=v, alias=quoted(n)) for n, v in row.items())))
        sources.append(union_all(rows).subquery(APPLICANT, copy=False))

    shown = [_CASE, *expected.values()]
    steps, found = scoring_steps(exported, dialect, sources, shown)
    steps.add("results", {f"found_{name}": found[name] for name in names})
    columns, differences = {_CASE: own_column(shown, _CASE)}, []
    for name in names:
        given, wanted = column(f"found_{name}"), own_column(shown, expected[name])
        columns |= {name: given, expected[name]: wanted}
        differences.append(_differ(given, wanted, _TOLERANCES.get(name)))
    query = steps.select(columns).where(exp.or_(*differences), copy=False)
    return (
        f"/* The self-check of the {exported.kind} of oddsmith version {exported.version:d}. It"
        " reads no table.\n   If it returns any row, do not use the export in this database. */\n"
        f"{print_query(query, dialect)}\n"
    )


def _rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.to_dict("records")


def _cell(value: Any, kind: str) -> Sql:
    if pd.isna(value):
        return exp.Cast(this=exp.Null(), to=exp.DataType.build(kind))
    if kind == "text":
        return text(value)
    return exp.Cast(this=exact(float(value)), to=exp.DataType.build(kind))


def _differ(found: Sql, wanted: Sql, tolerance: float | None) -> Sql:
    same = equal(found.copy(), wanted.copy())
    if tolerance:
        gap = exp.Abs(this=minus(found.copy(), wanted.copy()))
        same = exp.LTE(this=gap, expression=approximate(tolerance))
    agree = exp.or_(same, exp.and_(is_null(found.copy()), is_null(wanted.copy())))
    return equal(case([(agree, exact(0))], exact(1)), exact(1))
