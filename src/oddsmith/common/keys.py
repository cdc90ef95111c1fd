"""64-bit hashes of ids and keys, so that millions can be matched in little memory."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.common.parallel import kernel

Hashes = NDArray[np.uint64]

ID = "id"
DATE = "date"
"""The names of the key's two parts inside oddsmith, whatever the lender calls them."""

NOT_FOUND = -1


def hash_ids(ids: Any, *, seed: int = 0) -> Hashes:
    """One hash for each text in a Series or an Arrow array."""
    texts = pa.array(ids) if isinstance(ids, pd.Series) else ids
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if len(texts) == 0:
        return np.empty(0, dtype=np.uint64)
    texts = texts.cast(pa.large_string()).fill_null("")
    _, offsets, characters = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return _hash_texts(ends, np.frombuffer(characters, np.uint8), np.uint64(seed))


def hash_ids_with_dates(ids: Any, dates: Any | None) -> Hashes:
    """One hash for each id together with its date. Either may be a Series or an Arrow array."""
    return _with_dates(hash_ids(ids), dates)


def hash_keys(rows: pd.DataFrame) -> Hashes:
    """One hash for each row's `ID` together with its `DATE`, where there is one."""
    return hash_ids_with_dates(rows[ID], rows.get(DATE))


def hash_ids_and_keys(rows: pd.DataFrame) -> tuple[Hashes, Hashes]:
    """`hash_ids` and `hash_keys`, from one pass over the ids."""
    ids = hash_ids(rows[ID])
    return ids, _with_dates(ids, rows.get(DATE))


def find(wanted: Hashes, among: Hashes) -> NDArray[np.intp]:
    """Each wanted hash's position in `among`, which has no repeats, or `NOT_FOUND`."""
    return pd.Index(among).get_indexer(pd.Index(wanted))


def is_among(wanted: Hashes, among: Hashes) -> NDArray[np.bool_]:
    return pd.Index(wanted).isin(among)


def is_repeat(hashes: Hashes, *, keep_last: bool = False) -> NDArray[np.bool_]:
    return pd.Index(hashes).duplicated("last" if keep_last else "first")


def recurring_borrowers(ids: Any) -> Hashes | None:
    """Each loan's borrower; None where no id recurs, and every loan stands alone."""
    borrowers = hash_ids(ids)
    return borrowers if is_repeat(borrowers).any() else None


def _with_dates(ids: Hashes, dates: Any | None) -> Hashes:
    if dates is None:
        return ids
    moments = np.asarray(dates).astype("datetime64[ms]").view(np.uint64)
    return ids + moments * np.uint64(0x9E3779B97F4A7C15)


@kernel
def _hash_texts(ends: NDArray[np.int64], characters: NDArray[np.uint8], seed: np.uint64) -> Hashes:
    hashes = np.empty(len(ends) - 1, dtype=np.uint64)
    for row in range(len(hashes)):
        state = seed
        for position in range(ends[row], ends[row + 1]):
            # A full SplitMix64 round for each byte: ids differ little, and must not collide.
            state += np.uint64(characters[position]) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        hashes[row] = state
    return hashes
