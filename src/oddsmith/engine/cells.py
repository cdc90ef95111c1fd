"""A table of cells as they were written, in blocks of rows: from a file, the store or Python."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.common.attributes import name_key
from oddsmith.common.cells.text import as_cells, is_text
from oddsmith.common.errors import InputError
from oddsmith.schemas.rows import RAGGED, ROW, array_of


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
    typed: Collection[int] = ()
    """The positions of columns that are known to hold no text."""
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


def source_of(table: Mapping[Any, Any], rows: int, wanted: Collection[str]) -> Source:
    """The wanted columns of a table in memory, each of which is a Series or a list."""
    keys = set(map(name_key, wanted))
    held = [(str(name), cells) for name, cells in table.items() if name_key(name) in keys]
    arrays = {str(at): as_cells(cells) for at, (_, cells) in enumerate(held)}
    block = pa.table(arrays | {ROW: np.arange(1, rows + 1)})
    typed = [at for at, cells in enumerate(arrays.values()) if not is_text(cells)]
    names = [name for name, _ in held]
    return Source(Path("The table"), names, lambda _: iter([block]), rows, typed=typed)
