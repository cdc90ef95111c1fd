"""One pass over a file, in bounded memory, for what `init` must know of all its rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddsmith.common import progress
from oddsmith.common.cells.text import as_text, is_text, may_hold, parse_categories, parse_ids
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source, cells_at, ragged_rows
from oddsmith.schemas.rows import ROW
from oddsmith.sources import limits

MOST_LABELS = 1_000
"""Counting a target's values stops at this many, since such a column is no target."""

_SAMPLE_CELLS = 5_000_000
_SAMPLE_ROWS = 150_000
_FEWEST_ROWS = 2_000
_SAMPLE_CHARACTERS = 100


@dataclass
class Sample:
    """Rows from all through a file, in order. The same rows are drawn whatever the format."""

    width: int
    rows: int = 0
    """The number in the file."""
    ragged: int = 0
    """How many of those have more or fewer cells than the header. None of them is drawn."""
    signed: set[int] = field(default_factory=set)
    """The columns that may hold a negative number somewhere in the file."""
    _pieces: list[tuple[pa.Table, NDArray[np.float64]]] = field(default_factory=list)
    _draws: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def add(self, block: pa.Table) -> None:
        """Each row draws a number, and those that drew lowest are the sample."""
        self.rows += len(block)
        draws = self._draws.random(len(block))
        draws[ragged := ragged_rows(block)] = np.inf
        self.ragged += int(ragged.sum())
        self.signed.update(
            at for at in range(self.width) if at not in self.signed and _signed(block[str(at)])
        )
        piece, draws = self._thinned(block, draws)
        self._pieces.append((_shortened(piece), draws))
        if sum(len(drawn) for _, drawn in self._pieces) > 1.5 * self._size:
            self._pieces = [self._thinned(*each) for each in self._pieces]

    @property
    def is_whole(self) -> bool:
        return self.rows <= self._size

    def columns(self) -> list[pa.Array]:
        pieces = [self._thinned(*each)[0] for each in self._pieces]
        columns = []
        for position in range(self.width):
            parts = [cells_at(piece, position) for piece in pieces]
            if len({part.type for part in parts}) > 1:
                parts = [as_text(part) for part in parts]
            columns.append(pa.concat_arrays(parts))
        return columns

    @property
    def _size(self) -> int:
        return min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // self.width, _FEWEST_ROWS))

    def _thinned(
        self, piece: pa.Table, draws: NDArray[np.float64]
    ) -> tuple[pa.Table, NDArray[np.float64]]:
        kept = draws < self._size / self.rows
        return (piece, draws) if kept.all() else (piece.filter(kept), draws[kept])


@dataclass
class Survey:
    sample: Sample
    labels: Counter[str] = field(default_factory=Counter)
    """The target's values."""
    repeats: int = 0
    """Rows whose key an earlier row has."""


def blocks_of(source: Source) -> Iterator[pa.Table]:
    """Every column of a file that has rows, distinct names, and cells within the limits."""
    for name in source.names:
        source.find(name)
    block = None
    for block in source.read(range(len(source.names))):
        rows = block[ROW].combine_chunks()
        for position, name in enumerate(source.names):
            limits.check_cells(source.path, name, cells_at(block, position), rows)
        yield block
        progress.report(f"Reading {source.path.name}", source.share_read(block))
    if block is None:
        raise InputError(f"{source.path} has no rows below its header. Export it again.")


def survey(source: Source, target: int, key: list[int]) -> Survey:
    """`key` has the positions of the id and of the date, where they are given."""
    found = Survey(Sample(len(source.names)))
    hashes = []
    for block in blocks_of(source):
        found.sample.add(block)
        if len(found.labels) <= MOST_LABELS:
            labels = parse_categories(cells_at(block, target)).values.filter(~ragged_rows(block))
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
    from oddsmith.common.keys import hash_ids_with_dates

    ids, *dates = (cells_at(block, position) for position in key)
    ids = parse_ids(ids).values
    if dates and not pa.types.is_timestamp(dates[0].type):  # Compared as they are written.
        ids, dates = pc.binary_join_element_wise(ids, as_text(dates[0]), "\0"), []
    hashes = hash_ids_with_dates(ids, dates[0] if dates else None)
    return hashes[np.asarray(ids.is_valid(), dtype=np.bool_)]


def _shortened(piece: pa.Table) -> pa.Table:
    """The start of a long text says enough about its column."""
    for position, column in enumerate(piece.columns):
        plain = column.type in (pa.string(), pa.large_string())
        if plain and column.nbytes > _SAMPLE_CHARACTERS * len(column):
            short = pc.utf8_slice_codeunits(column, 0, _SAMPLE_CHARACTERS)
            piece = piece.set_column(position, piece.field(position), short)
    return piece


def _signed(column: pa.ChunkedArray) -> bool:
    if is_text(column):
        texts = (as_text(getattr(chunk, "dictionary", chunk)) for chunk in column.chunks)
        return any(may_hold(text, "-(\N{MINUS SIGN}") for text in texts)
    if pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64()):
        return bool((pc.min(column).as_py() or 0) < 0)
    return True
