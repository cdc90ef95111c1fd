"""Regroup a file's rows into even blocks, which are the unit of streaming."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from oddsmith.schemas.rows import ROWS_PER_GROUP

_CELLS_PER_BLOCK = 6_000_000
_BYTES_PER_BLOCK = 2**27
_FEWEST_ROWS = 2_000
_LAST_ROWS = 20


def block_rows(columns: int) -> int:
    """Wide files come in shorter blocks, so that memory does not grow with their width."""
    return min(ROWS_PER_GROUP, max(_FEWEST_ROWS, _CELLS_PER_BLOCK // max(columns, 1)))


def in_blocks(
    pieces: Iterable[pa.Table], finish: Callable[[pa.Table], pa.Table] = lambda rest: rest
) -> Iterator[pa.Table]:
    """Regroup rows into even blocks. `finish` sees the file's last rows together."""
    held: list[pa.Table] = []
    rows = size = 0
    for piece in pieces:
        held.append(piece)
        rows, size = rows + len(piece), size + piece.nbytes
        most = block_rows(piece.num_columns)
        while rows > _LAST_ROWS and (rows >= most + _LAST_ROWS or size > _BYTES_PER_BLOCK):
            table, cut = pa.concat_tables(held), min(most, rows - _LAST_ROWS)
            held, rows = [table.slice(cut)], rows - cut
            size = held[0].nbytes
            yield table.slice(0, cut)
    if rows:
        rest = finish(pa.concat_tables(held))
        yield from (rest.slice(start, most) for start in range(0, len(rest), most))
