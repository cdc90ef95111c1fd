"""An open file of any format: its column names, and its cells in blocks of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.common.attributes import name_key
from oddsmith.common.errors import InputError
from oddsmith.schemas.staged import ROW, ROWS_PER_GROUP, array_of

RAGGED = "_ragged"
"""In a block of delimited text: the row has more or fewer cells than the header."""

_CELLS_PER_BLOCK = 6_000_000
_BYTES_PER_BLOCK = 2**27
_FEWEST_ROWS = 2_000
_LAST_ROWS = 20


@dataclass
class Source:
    path: Path
    names: list[str]
    read: Callable[[Sequence[int]], Iterator[pa.Table]]
    """Blocks with `ROW` and at least the given columns, each named by its position."""
    rows: int | None = None
    """Roughly how many there are, for showing progress."""
    has_header: bool = True
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)
    """What was left out of the file, for the user."""

    def __post_init__(self) -> None:
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name_key(name), []).append(position)

    def find(self, name: str) -> int | None:
        """The position of a column, whatever its letter case."""
        positions = self._positions.get(name_key(name), [])
        if len(positions) > 1:
            places = " and ".join(str(position + 1) for position in positions)
            raise InputError(
                f"{self.path} has a duplicate header: columns {places} are named {name}. Rename"
                " or remove all but one."
            )
        return positions[0] if positions else None

    def share_read(self, block: pa.Table) -> float | None:
        return min(block[ROW][-1].as_py() / self.rows, 1.0) if self.rows else None


def cells_at(block: pa.Table, position: int) -> pa.Array:
    return array_of(block, str(position))


def ragged_rows(block: pa.Table) -> NDArray[np.bool_]:
    if RAGGED not in block.column_names:
        return np.zeros(len(block), dtype=bool)
    return np.asarray(block[RAGGED], dtype=bool)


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
