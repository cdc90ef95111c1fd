"""One pass over a file, in bounded memory, for what `init` must know of all its rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddsmith import progress
from oddsmith.reading import limits
from oddsmith.reading.source import RAGGED, Source, cells_at
from oddsmith.reading.text import as_text, is_text, may_hold, parse_categories, parse_ids
from oddsmith.schemas.staged import ROW

MOST_LABELS = 1_000
"""Counting a target's values stops at this many, since such a column is no target."""

_SAMPLE_CELLS = 5_000_000
_SAMPLE_ROWS = 200_000


@dataclass
class Sample:
    """Rows from all through a file, in order. The same rows are drawn whatever the format."""

    width: int
    rows: int = 0
    """The number in the file."""
    signed: set[int] = field(default_factory=set)
    """The columns that may hold a negative number somewhere in the file."""
    _pieces: list[tuple[pa.Table, NDArray[np.float64]]] = field(default_factory=list)
    _draws: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(self, block: pa.Table) -> None:
        self.rows += len(block)
        draws = self._draws.random(len(block))
        if RAGGED in block.column_names:
            draws[block[RAGGED].to_numpy()] = np.inf
        self.signed.update(
            at for at in range(self.width) if at not in self.signed and _signed(block[str(at)])
        )
        share = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // self.width, 2_000)) / self.rows
        self._pieces = [
            (piece, drawn) if kept.all() else (piece.filter(kept), drawn[kept])
            for piece, drawn in (*self._pieces, (block, draws))
            for kept in [drawn < share]
        ]

    @property
    def is_whole(self) -> bool:
        return sum(len(piece) for piece, _ in self._pieces) == self.rows

    def column(self, position: int) -> pa.Array:
        parts = [cells_at(piece, position) for piece, _ in self._pieces]
        if len({part.type for part in parts}) > 1:
            parts = [as_text(part) for part in parts]
        return pa.chunked_array(parts).combine_chunks()


@dataclass
class Survey:
    sample: Sample
    labels: Counter[str] = field(default_factory=Counter)
    """The target's values."""
    repeats: int = 0
    """Rows whose key an earlier row has."""


def blocks_of(source: Source) -> Iterator[pa.Table]:
    """Every column of a file whose names are distinct and whose cells are within the limits."""
    for name in source.names:
        source.find(name)
    for block in source.read(range(len(source.names))):
        rows = block[ROW].combine_chunks()
        for position, name in enumerate(source.names):
            limits.check_cells(source.path, name, cells_at(block, position), rows)
        yield block
        progress.report(f"Reading {source.path.name}", source.share_read(block))


def survey(source: Source, target: int, key: list[int]) -> Survey:
    """`key` has the positions of the id and of the date, where they are given."""
    found = Survey(Sample(len(source.names)))
    hashes = []
    for block in blocks_of(source):
        found.sample.add(block)
        if len(found.labels) <= MOST_LABELS:
            labels = parse_categories(cells_at(block, target)).values
            if RAGGED in block.column_names:
                labels = labels.filter(pc.invert(block[RAGGED].combine_chunks()))
            counts = pc.value_counts(labels.drop_null()).flatten()
            found.labels.update(dict(zip(*(part.to_pylist() for part in counts), strict=True)))
        if key:
            hashes.append(_key_hashes(block, key))
    if hashes:
        keys = np.concatenate(hashes)
        keys.sort()
        found.repeats = int((keys[1:] == keys[:-1]).sum())
    return found


def _key_hashes(block: pa.Table, key: list[int]) -> NDArray[np.uint64]:
    from oddsmith.schemas.keys import key_hashes

    parts = [parse_ids(cells_at(block, position)).values for position in key]
    return key_hashes(pc.binary_join_element_wise(*parts, "\0").drop_null(), None)


def _signed(column: pa.ChunkedArray) -> bool:
    if is_text(column):
        return any(may_hold(as_text(chunk), "-(\N{MINUS SIGN}") for chunk in column.chunks)
    if pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64()):
        return bool((pc.min(column).as_py() or 0) < 0)
    return True
