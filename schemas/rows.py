"""The columns that oddsmith adds to a file's cells, and the Arrow types of what it reads."""

import pyarrow as pa

ROW = "_row"
"""The row's number as the user sees it in the file. It rises strictly, so it names the row."""
PLACE = "_position"
"""The row's place among its file's data rows, counted from 1."""
RAGGED = "_ragged"
"""In delimited text: the row has more or fewer cells than the header."""
UNREADABLE = "_unreadable"
"""Null, or a JSON object of the cells that would not cast: column name to original text."""
WHOLE_ROW = "(whole row)"
"""The key in `UNREADABLE` for a ragged row."""
BOOKED = "_booked"
"""From a `booked` column or a not-booked target value; null where the file does not say."""
KNOWN_ON = "_known_on"
"""From a `known_on` column; null where the file does not say."""
OUTCOME = "_outcome"
"""1 is bad, 0 is good, and null is unknown."""
REASONS = "_reasons"
"""In a quarantine file: why the row failed, in words that quote none of its values."""

ARROW_TYPES = {
    "number": pa.float64(),
    "category": pa.dictionary(pa.int32(), pa.string()),
    "date": pa.timestamp("ms"),
    "text": pa.string(),
}
TARGET_TYPE = pa.int8()
ROWS_PER_GROUP = 200_000
"""The most rows in a row group, which is the unit of streaming."""


def array_of(table: pa.Table, name: str) -> pa.Array:
    """A column as one array, copied only if it is in pieces."""
    column = table[name]
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
