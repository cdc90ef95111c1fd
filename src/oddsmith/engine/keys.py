"""A row's key: what stands in for a missing id, and which rows repeat one."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.arrays import Integers
from oddsmith.engine.cells import Source, cells_at
from oddsmith.engine.reader import Reader
from oddsmith.schemas.rows import ROW

_REPEATS = """
    SELECT row, first_row
    FROM keys JOIN (
        SELECT id, date, min(row) AS first_row FROM keys GROUP BY id, date HAVING count(*) > 1
    ) USING (id, date)
    WHERE row > first_row ORDER BY row
"""


def positional_ids(content: str, positions: pa.Array) -> pa.Array:
    """What stands in for the ids of a file that has none."""
    return pc.binary_join_element_wise(content, positions.cast(pa.string()), ":")


def find_repeats(
    source: Source, reader: Reader, database: duckdb.DuckDBPyConnection
) -> tuple[Integers, Integers]:
    """The rows whose key an earlier row has, and for each that earlier row."""
    if not reader.key or (first := next(blocks := _keys(source, reader), None)) is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    database.from_arrow(first).create("keys")
    for block in blocks:
        database.from_arrow(block).insert_into("keys")
    found = database.execute(_REPEATS).fetchnumpy()
    database.execute("DROP TABLE keys")
    return np.asarray(found["row"]), np.asarray(found["first_row"])


def _keys(source: Source, reader: Reader) -> Iterator[pa.Table]:
    columns, positions = reader.reading.contract.columns, reader.positions
    for block in source.read([positions[name] for name in reader.key]):
        ids, *dates = (
            reader.notation.parse(cells_at(block, positions[name]), positions[name], columns[name])
            for name in reader.key
        )
        date = dates[0].values if dates else np.zeros(len(block), np.int8)
        yield pa.table({"row": block[ROW], "id": ids.values, "date": date})
