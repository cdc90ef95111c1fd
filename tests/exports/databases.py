"""Real databases. Each runs a query with a table of applicants in place, if it is given one."""

import sqlite3
from contextlib import closing
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sqlglot import exp

from oddsmith.exports.sql_dialects import BOOSTER_SETTINGS

DATABASES = [
    "duckdb",
    "sqlite",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("postgres", "mysql", "clickhouse")),
]

_TYPES = {
    pa.bool_(): "boolean",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "text",
    pa.large_string(): "text",
}
_NO_TABLE = pa.table({"unused": [0]})
# As MySQL's default does, these ignore letter case and accents.
_LOOSE_COLLATIONS = {"duckdb": "nocase.noaccent", "postgres": "loose"}


def runner(request, dialect):
    """The `in_...` function for a dialect, with its server started."""
    if dialect in ("postgres", "mysql"):
        run = in_postgres if dialect == "postgres" else in_mysql
        return lambda *arguments: run(request.getfixturevalue(dialect), *arguments)
    return {"duckdb": in_duckdb, "sqlite": in_sqlite, "clickhouse": in_clickhouse}[dialect]


def in_duckdb(query, table=_NO_TABLE, name="applicants"):
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(_create(name, table, "duckdb"))
        database.from_arrow(table).insert_into(_quoted(name, "duckdb"))
        return database.execute(query).df()


def in_sqlite(query, table=_NO_TABLE, name="applicants"):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(_create(name, table, "sqlite"))
        marks = ", ".join("?" * table.num_columns)
        database.executemany(f"INSERT INTO {_quoted(name)} VALUES ({marks})", _rows(table))
        return pd.read_sql_query(query, database)


def in_postgres(connection, query, table=_NO_TABLE):
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(
            "CREATE COLLATION loose"
            " (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
        cursor.execute(BOOSTER_SETTINGS["postgres"])
        cursor.execute(_create("applicants", table, "postgres"))
        with cursor.copy("COPY applicants FROM STDIN") as copy:
            for row in _rows(table):
                copy.write_row(row)
        return _fetched(cursor, query)


def in_mysql(connection, query, table=_NO_TABLE):
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE IF EXISTS applicants")
        cursor.execute(_create("applicants", table, "mysql"))
        # MySQL has no NaN.
        rows = [[None if cell != cell else cell for cell in row] for row in _rows(table)]
        marks = ", ".join(["%s"] * table.num_columns)
        cursor.executemany(f"INSERT INTO applicants VALUES ({marks})", rows)
        return _fetched(cursor, query)


def in_clickhouse(query, table=_NO_TABLE):
    from chdb.session import Session

    with TemporaryDirectory() as folder, closing(Session()) as session:
        parquet.write_table(table, path := f"{folder}/applicants.parquet")
        session.query(f"CREATE TABLE applicants ENGINE = Memory AS FROM file('{path}') SELECT *")
        session.query(BOOSTER_SETTINGS["clickhouse"])
        return session.query(query, "ArrowTable").to_pandas()


def _create(name, table, dialect):
    columns = []
    for field in table.schema:
        kind = exp.DataType.build(_TYPES[field.type]).sql(dialect)
        if kind == "TEXT" and dialect in _LOOSE_COLLATIONS:
            kind += f" COLLATE {_LOOSE_COLLATIONS[dialect]}"
        columns.append(f"{_quoted(field.name, dialect)} {kind}")
    return f"CREATE TABLE {_quoted(name, dialect)} ({', '.join(columns)})"


def _quoted(name, dialect=None):
    return exp.Identifier(this=name, quoted=True).sql(dialect)


def _rows(table):
    return zip(*table.to_pydict().values(), strict=True)


def _fetched(cursor, query):
    cursor.execute(query)
    return pd.DataFrame(list(cursor.fetchall()), columns=[one[0] for one in cursor.description])
