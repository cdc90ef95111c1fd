"""Where databases differ in more than the syntax that SQLGlot translates."""

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from oddsmith.exports.sql_terms import Sql, text

PORTABLE = "portable"
"""The dialect that runs unchanged in DuckDB and in SQLite."""
DIALECTS = (PORTABLE, *sorted(set(DIALECT_MODULE_NAMES) - {"dax", "prql", "solr", "tableau"}))
TESTED_DIALECTS = (PORTABLE, "duckdb", "sqlite", "postgres", "mysql", "clickhouse")

ON_SQLITE = (PORTABLE, "sqlite")
ON_SQL_SERVER = ("tsql", "fabric")
MATERIALIZING = (*ON_SQLITE, "duckdb", "postgres")
"""These take AS MATERIALIZED."""
WITHOUT_PATTERNS = (*ON_SQLITE, *ON_SQL_SERVER)
"""These have no regular expressions."""
TRIMMING_SETS = (*WITHOUT_PATTERNS, "duckdb", "postgres", "redshift")
"""Elsewhere, TRIM may take its characters as one string, or as bytes."""
PRINTING_EVERY_DIGIT = (*ON_SQLITE, "duckdb", "postgres", "clickhouse")
"""A number's text reads back as that number. SQLite's doubles are the exception."""

BOOSTER_SETTINGS = {
    "postgres": "SET jit = off",
    "clickhouse": "SET max_query_size = 100000000, max_ast_elements = 100000000,"
    " max_expanded_ast_elements = 100000000",
}
"""What a session needs for a query of some megabytes. A SELECT cannot set these for itself."""

_EXACT_COLLATIONS: dict[str, Sql] = {
    **dict.fromkeys((*ON_SQLITE, "duckdb"), exp.Identifier(this="binary", quoted=True)),
    **dict.fromkeys(ON_SQL_SERVER, exp.var("Latin1_General_100_BIN2")),
    **dict.fromkeys(("snowflake", "bigquery"), text("")),
    "postgres": exp.Identifier(this="C", quoted=True),
    "mysql": exp.var("utf8mb4_0900_bin"),
}
# SQLGlot's own choices are narrow text, a CLOB, a decimal for a double, or a double for a single.
_TYPE_NAMES = {
    "mysql": {"TEXT": "CHAR CHARACTER SET utf8mb4"},
    "oracle": {"TEXT": "VARCHAR2(4000)", "DOUBLE": "BINARY_DOUBLE", "FLOAT": "BINARY_FLOAT"},
    "tsql": {"TEXT": "NVARCHAR(4000)", "FLOAT": "REAL"},
    "fabric": {"TEXT": "VARCHAR(8000)", "FLOAT": "REAL"},
}


def as_exact_text(value: Sql, dialect: str) -> Sql:
    """Text that equals only itself, whatever the collation of its column or its database."""
    cast = exp.Cast(this=value, to=exp.DataType.build("text"))
    if dialect not in _EXACT_COLLATIONS:
        return cast
    return exp.Collate(this=cast, expression=_EXACT_COLLATIONS[dialect].copy())


def print_query(query: exp.Select, dialect: str) -> str:
    """Alters `query` on the way."""
    for node in list(query.walk()):
        if (changed := _respelt(node, dialect)) is not None:
            node.replace(changed)
    if dialect == "oracle":
        for select in list(query.find_all(exp.Select)):
            if select.args.get("from_") is None:
                select.from_("dual", copy=False)
    return query.sql(None if dialect == PORTABLE else dialect, pretty=True, copy=False)


def _respelt(node: exp.Expr, dialect: str) -> Sql | None:
    if isinstance(node, exp.Literal) and node.is_string and not node.this.isascii():
        # Unmarked, it would be read in the database's code page, or in the connection's.
        if dialect in ON_SQL_SERVER:
            return exp.National(this=node.this)
        if dialect == "mysql":
            return exp.Introducer(this="_utf8mb4", expression=text(node.this))
    if isinstance(node, exp.DataType) and (
        name := _TYPE_NAMES.get(dialect, {}).get(node.this.name)
    ):
        return exp.DataType(this=exp.DType.USERDEFINED, kind=name)
    return None
