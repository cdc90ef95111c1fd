"""Find the rows that may share a key, without holding every key."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from oddsmith.common.arrays import Integers
from oddsmith.common.keys import hash_ids_with_dates
from oddsmith.schemas.staged import ROW


@dataclass(frozen=True)
class Suspects:
    rows: Integers
    first_rows: Integers
    """The first row with the same key, which thus stands for the key."""

    def witnesses(self) -> pa.Array:
        """Each key, and once more if it comes again."""
        first = self.rows == self.first_rows
        return pa.array(np.concatenate([self.rows[first], np.unique(self.first_rows[~first])]))

    def later_rows(self, rejected: pa.Array) -> "Suspects":
        later = np.isin(self.first_rows, rejected.to_numpy()) & (self.rows != self.first_rows)
        return Suspects(self.rows[later], self.first_rows[later])


def find_suspects(file: pq.ParquetFile, key: list[str]) -> Suspects:
    """Rows are picked by the hashes of their keys, and then told apart by the keys themselves."""
    hashes = np.concatenate([hashed for _, hashed in _hashed_groups(file, key)])
    hashes.sort()
    repeated = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
    if not len(repeated):
        return Suspects(np.empty(0, np.int64), np.empty(0, np.int64))
    del hashes
    suspects = pa.concat_tables(
        group.filter(repeated.take(np.searchsorted(repeated, hashed), mode="clip") == hashed)
        for group, hashed in _hashed_groups(file, key)
    )
    codes = np.zeros(len(suspects), np.int64)
    for name in key:
        encoded = pc.dictionary_encode(suspects[name].combine_chunks())
        codes = codes * len(encoded.dictionary) + encoded.indices.to_numpy()
    _, first, same = np.unique(codes, return_index=True, return_inverse=True)
    rows = suspects[ROW].to_numpy()
    return Suspects(rows, rows[first][same])


def _hashed_groups(
    file: pq.ParquetFile, key: list[str]
) -> Iterator[tuple[pa.Table, NDArray[np.uint64]]]:
    for index in range(file.num_row_groups):
        group = file.read_row_group(index, [ROW, *key]).drop_null()
        ids, *dates = (group[name].combine_chunks() for name in key)
        yield group, hash_ids_with_dates(ids, dates[0] if dates else None)
