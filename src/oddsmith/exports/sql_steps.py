"""A query built as a chain of common table expressions."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from oddsmith.exports.sql_dialects import MATERIALIZING
from oddsmith.exports.sql_terms import Sql, column, quoted, union_all

SCORE, WORST, FAULT = "total_points", "worst_points", "fault"
"""Columns of the query's own, for the card and the booster alike."""

_EVERY_ROW = 2**63 - 1


class Steps:
    """Each step reads `source`, and becomes the source of the next."""

    source: Sql

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self._tables: dict[str, exp.Query] = {}
        self.carried: list[str] = []
        """Columns that every later step passes on."""

    def add(self, name: str, columns: Mapping[str, Sql], keep: Sequence[str] = ()) -> exp.Select:
        """Returns the step's SELECT, to which clauses may be added."""
        kept = [column(old) for old in (*self.carried, *keep) if old not in columns]
        named = [exp.Alias(this=sql, alias=exp.to_identifier(new)) for new, sql in columns.items()]
        step = self._from_source([*kept, *named])
        if self.dialect == "mysql":
            # MySQL materialises a step that has a limit.
            step.limit(_EVERY_ROW, copy=False)
        self._append(name, step)
        return step

    def unite(self, sources: Sequence[Sql]) -> None:
        """Go on with the rows of all these steps, which have the same columns."""
        if len(sources) > 1:
            self._append("united", union_all(exp.select("*").from_(one) for one in sources))

    def select(self, columns: Mapping[str, Sql]) -> exp.Select:
        named = [exp.Alias(this=sql, alias=quoted(name)) for name, sql in columns.items()]
        query = self._from_source(named)
        # Left to inline the steps, a planner would copy each one for every use of it.
        materialized = self.dialect in MATERIALIZING or None
        for alias, table in self._tables.items():
            query.with_(alias, table, materialized=materialized, copy=False)
        return query

    def _append(self, name: str, step: exp.Query) -> None:
        alias = f"step_{len(self._tables) + 1}_{name}"
        self._tables[alias] = step
        self.source = exp.Table(this=exp.to_identifier(alias))

    def _from_source(self, columns: Sequence[Sql]) -> exp.Select:
        return exp.Select(expressions=list(columns)).from_(self.source, copy=False)
