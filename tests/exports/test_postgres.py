import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from exports.cards import assert_same, edge_cases, expected, with_column
from psycopg import sql

from oddsmith.exports.sql import card_as_sql

pytestmark = pytest.mark.slow

TYPES = {
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.string(): "text",
}


def in_postgres(connection, query, table):
    columns = sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(field.name), sql.SQL(TYPES[field.type]))
        for field in table.schema
    )
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(sql.SQL("CREATE TABLE applicants ({})").format(columns))
        with cursor.copy("COPY applicants FROM STDIN") as copy:
            for row in zip(*table.to_pydict().values(), strict=True):
                copy.write_row(row)
        rows = cursor.execute(query).fetchall()
        found = pd.DataFrame(rows, columns=[column.name for column in cursor.description])
    return found.sort_values("loan id")


def test_edge_values_are_decided_as_the_card_decides_them(postgres, card, swapped_card):
    for exported in (card, swapped_card):
        table = edge_cases(exported)
        found = in_postgres(postgres, card_as_sql(exported, dialect="postgres"), table)
        assert_same(found, expected(exported, table))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("branch", pa.array([0, 1, 10, -3, 200, 2, None])),
        ("branch", pa.array([0.0, 1.0, 10.0, -3.0, 200.0, 1.5, np.nan])),
        ("debt", pa.array([np.nan, None, 0.7])),
        ("debt", pa.array([-7, 0, 1, None])),
    ],
)
def test_the_type_of_a_column_does_not_matter(postgres, card, name, values):
    table = with_column(edge_cases(card), name, values)
    found = in_postgres(postgres, card_as_sql(card, dialect="postgres"), table)
    assert_same(found, expected(card, table))


def test_single_precision_does_not_fall_below_its_cut(postgres, card):
    single, double = (
        with_column(edge_cases(card), "debt", pa.array([0.7], kind))
        for kind in (pa.float32(), pa.float64())
    )
    found = in_postgres(postgres, card_as_sql(card, dialect="postgres"), single)
    assert_same(found, expected(card, double))
