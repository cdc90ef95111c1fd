"""A set of hashes that gives each a slot, in 12 bytes apiece and about one memory access."""

import numpy as np
from numpy.typing import NDArray

from oddsmith.common.keys import NOT_FOUND, Hashes
from oddsmith.common.parallel import kernel

Slots = NDArray[np.int32]


class HashTable:
    def __init__(self, most: int) -> None:
        """`most` is the most hashes that will be added."""
        self.slots = most + most // 2 + 1
        self._held = np.zeros(self.slots, dtype=np.uint64)

    def add(self, hashes: Hashes) -> Slots:
        return _probe(self._held, hashes, True)

    def find(self, hashes: Hashes) -> Slots:
        """`NOT_FOUND` for one that was never added."""
        return _probe(self._held, hashes, False)


@kernel
def _probe(held: Hashes, hashes: Hashes, add: bool) -> Slots:
    slots = np.empty(len(hashes), dtype=np.int32)
    for row in range(len(hashes)):
        # Zero marks an empty slot. Hashes are evenly spread, so their top half picks the first.
        wanted = max(hashes[row], np.uint64(1))
        slot = np.int64((wanted >> np.uint64(32)) * np.uint64(len(held)) >> np.uint64(32))
        while held[slot] != 0 and held[slot] != wanted:
            slot = slot + 1 if slot + 1 < len(held) else np.int64(0)
        if add:
            held[slot] = wanted
        slots[row] = slot if held[slot] == wanted else NOT_FOUND
    return slots
