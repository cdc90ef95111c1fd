"""Look-ups among sorted hashes, which need no hash table and stay in the processor's cache."""

import numpy as np
from numpy.typing import NDArray

from oddsmith.keys import Hashes

Places = NDArray[np.intp]


def sorted_distinct(hashes: Hashes) -> Hashes:
    ordered = np.sort(hashes)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def search(ordered: Hashes, wanted: Hashes) -> tuple[NDArray[np.bool_], Places]:
    """Whether each wanted hash is in `ordered`, and where."""
    places = np.zeros(len(wanted), dtype=np.intp)
    if len(ordered) == 0:
        return places.astype(bool), places
    order = np.argsort(wanted)
    places[order] = np.searchsorted(ordered[:-1], wanted[order])
    return ordered[places] == wanted, places


def matches(distinct: Hashes, held: Hashes) -> Places:
    """The place in `distinct` of each of `held` that is there. Both are sorted."""
    if len(distinct) < len(held):
        times = np.searchsorted(held, distinct, "right") - np.searchsorted(held, distinct)
        return np.repeat(np.arange(len(distinct)), times)
    places = np.searchsorted(distinct[:-1], held)
    return np.asarray(places[distinct[places] == held])
