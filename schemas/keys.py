"""A row's key is its id, with its date where there is one."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.parallel import kernel


def key_hashes(ids: pa.Array, dates: pa.Array | None) -> NDArray[np.uint64]:
    """Eight bytes for each key, so that repeats among millions can be found in little memory."""
    ids = ids.cast(pa.string()).fill_null("")
    _, offsets, data = ids.buffers()
    ends = np.frombuffer(offsets, np.int32)[ids.offset : ids.offset + len(ids) + 1]
    hashes = np.zeros(len(ids), np.uint64)
    if dates is not None:
        hashes += dates.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64)
    _mix_in_text(hashes, np.frombuffer(data or b"", np.uint8), ends)
    return hashes


@kernel
def _mix_in_text(
    hashes: NDArray[np.uint64], data: NDArray[np.uint8], ends: NDArray[np.int32]
) -> None:
    """FNV-1a, started from each row's date."""
    prime = np.uint64(0x100000001B3)
    for row in range(len(hashes)):
        mixed = (hashes[row] ^ np.uint64(0xCBF29CE484222325)) * prime
        for place in range(ends[row], ends[row + 1]):
            mixed = (mixed ^ np.uint64(data[place])) * prime
        hashes[row] = mixed
