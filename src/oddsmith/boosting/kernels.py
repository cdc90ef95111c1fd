"""The compiled loops of scoring.

Each takes one split at a time across a block of applicants, with no branch that depends on an
applicant, so the compiler vectorises it. Rows never mix, so one applicant equals the batch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.common.parallel import kernel

Codes = NDArray[np.uint8]
Places = NDArray[np.uint32]

MOST_LEAVES = 256
"""A leaf's number must fit in a byte."""
FIRST_LEAF_SLOT = MOST_LEAVES
"""Working rows hold a tree's splits first, and its leaves from here on."""
ALWAYS_LEFT = MOST_LEAVES - 1
"""A slot that no split takes. It stands in for the earlier split on a feature that has none."""
LEFT, RIGHT = 1, 2

_SCORING_BLOCK = 2048
_LOOKUP_BLOCK = 1024
_EXPLAINING_BLOCK = 128


class Splits(NamedTuple):
    """A row goes left where `(code + shift) % 256 <= limit`; a shift of 1 sends blanks left."""

    feature: Places
    shift: Codes
    limit: Codes
    left: Places
    right: Places
    left_share: Floats
    """The share of the split's training rows that went left."""
    earlier: Places
    """The slot of the nearest split above on the same feature."""
    earlier_side: Codes
    earlier_share: Floats
    """The product of the shares along the path, over the splits above on the same feature."""


@kernel
def add_leaves(
    codes: Codes,
    tables: Floats,
    trees: NDArray[np.int64],
    splits: Splits,
    leaf_value: Floats,
    total: Floats,
) -> None:
    """Add to `total` each row's leaves, and its entry in each feature's table.

    `trees` has rows of (first split, first leaf, number of splits).
    """
    rows = codes.shape[1]
    leaf_of = np.empty((2 * MOST_LEAVES, min(rows, _SCORING_BLOCK)), dtype=np.uint8)
    for leaf in range(MOST_LEAVES):
        for row in range(leaf_of.shape[1]):
            leaf_of[FIRST_LEAF_SLOT + leaf, row] = leaf
    for first_row in range(0, rows, _SCORING_BLOCK):
        # Unsigned, or numba's test for a negative index would stop the vectoriser.
        start, size = np.uint64(first_row), np.uint64(min(_SCORING_BLOCK, rows - first_row))
        for column in range(len(tables)):
            for row in range(size):
                total[start + row] += tables[column, codes[column, start + row]]
        for tree in range(len(trees)):
            for slot in range(trees[tree, 2] - 1, -1, -1):
                at = trees[tree, 0] + slot
                feature, shift, limit = splits.feature[at], splits.shift[at], splits.limit[at]
                left, right = splits.left[at], splits.right[at]
                for row in range(size):
                    if_left, if_right = leaf_of[left, row], leaf_of[right, row]
                    goes_left = np.uint8(codes[feature, start + row] + shift) <= limit
                    leaf_of[slot, row] = if_left if goes_left else if_right
            first_leaf = np.uint64(trees[tree, 1])
            for row in range(size):
                total[start + row] += leaf_value[first_leaf + leaf_of[0, row]]


@kernel
def add_slopes(
    codes: Codes,
    trees: NDArray[np.int64],
    splits: Splits,
    leaf_value: Floats,
    nodes: Floats,
    weights: Floats,
    total: Floats,
) -> None:
    """Add to `total` (features by rows) a weighted sum of each tree's slopes at `nodes`.

    Let each feature be known with chance t, and an unknown one send a row down both sides in the
    training shares. The slope of the expected output in one feature's chance, integrated over t
    from 0 to 1, is that feature's Shapley value (Owen, 1972). The slope is a polynomial in t, so
    Gauss-Legendre nodes give the integral exactly. One pass up and one down find every slope.
    """
    rows = codes.shape[1]
    width = min(rows, _EXPLAINING_BLOCK)
    side = np.empty((MOST_LEAVES, width), dtype=np.uint8)
    pull = np.empty((MOST_LEAVES, width))
    expected = np.empty((2 * MOST_LEAVES, width))
    reach = np.empty((2 * MOST_LEAVES, width))
    for row in range(width):
        side[ALWAYS_LEFT, row] = LEFT
        reach[0, row] = 1.0
    for first_row in range(0, rows, _EXPLAINING_BLOCK):
        start, size = np.uint64(first_row), np.uint64(min(_EXPLAINING_BLOCK, rows - first_row))
        for tree in range(len(trees)):
            first, count = trees[tree, 0], trees[tree, 2]
            for leaf in range(count + 1):
                value = leaf_value[trees[tree, 1] + leaf]
                for row in range(size):
                    expected[FIRST_LEAF_SLOT + leaf, row] = value
            for slot in range(count):
                at = first + slot
                feature, shift, limit = splits.feature[at], splits.shift[at], splits.limit[at]
                earlier, earlier_side = splits.earlier[at], splits.earlier_side[at]
                share = splits.left_share[at]
                for row in range(size):
                    goes_left = np.uint8(codes[feature, start + row] + shift) <= limit
                    # Knowing the feature cannot bring a row here if it turned away above.
                    on_path = side[earlier, row] == earlier_side
                    side[slot, row] = (LEFT if goes_left else RIGHT) if on_path else 0
                    pull[slot, row] = (1.0 - share if goes_left else -share) if on_path else 0.0
            for node in range(len(nodes)):
                t = nodes[node]
                for slot in range(count - 1, 0, -1):
                    at = first + slot
                    left, right, share = splits.left[at], splits.right[at], splits.left_share[at]
                    known = t / (t + (1 - t) * splits.earlier_share[at])
                    for row in range(size):
                        gap = expected[left, row] - expected[right, row]
                        to_left = share + known * pull[slot, row]
                        expected[slot, row] = expected[right, row] + to_left * gap
                for slot in range(count):
                    at = first + slot
                    left, right, share = splits.left[at], splits.right[at], splits.left_share[at]
                    feature = splits.feature[at]
                    inverse = 1 / (t + (1 - t) * splits.earlier_share[at])
                    known = t * inverse
                    rate = weights[node] * splits.earlier_share[at] * inverse * inverse
                    for row in range(size):
                        gap = expected[left, row] - expected[right, row]
                        total[feature, start + row] += (
                            rate * pull[slot, row] * reach[slot, row] * gap
                        )
                    if min(left, right) < FIRST_LEAF_SLOT:
                        for row in range(size):
                            here = reach[slot, row]
                            to_left = here * (share + known * pull[slot, row])
                            reach[left, row] = to_left
                            reach[right, row] = here - to_left


@kernel
def add_tabulated(
    codes: Codes, pieces: NDArray[np.int64], splits: Splits, tables: Floats, total: Floats
) -> None:
    """Add to `total` each split's entry for the pattern of right turns in its piece."""
    rows = codes.shape[1]
    pattern = np.empty(_LOOKUP_BLOCK, dtype=np.uint8)
    for first_row in range(0, rows, _LOOKUP_BLOCK):
        start, size = np.uint64(first_row), np.uint64(min(_LOOKUP_BLOCK, rows - first_row))
        for piece in range(len(pieces)):
            first, end = pieces[piece, 0], pieces[piece, 0] + pieces[piece, 2]
            for row in range(size):
                pattern[row] = 0
            for at in range(first, end):
                feature, shift, limit = splits.feature[at], splits.shift[at], splits.limit[at]
                bit = np.uint8(1 << (at - first))
                for row in range(size):
                    goes_left = np.uint8(codes[feature, start + row] + shift) <= limit
                    pattern[row] |= np.uint8(0) if goes_left else bit
            for at in range(first, end):
                feature = splits.feature[at]
                for row in range(size):
                    total[feature, start + row] += tables[at, pattern[row]]


@kernel
def find_levels(
    values: Floats, cuts: Floats, specials: Floats, special_levels: Codes, blank_level: int
) -> Codes:
    """How many cuts are at or below each value. `cuts` is padded with NaN to 256 entries."""
    levels = np.empty(len(values), dtype=np.uint8)
    for row in range(len(values)):
        value, level = values[row], np.uint64(0)
        for bit in range(7, -1, -1):
            step = np.uint64(1 << bit)
            level += step * np.uint64(cuts[level + step - np.uint64(1)] <= value)
        levels[row] = level
    for row in range(len(values)):
        levels[row] = blank_level if np.isnan(values[row]) else levels[row]
    for place in range(len(specials)):
        special, special_level = specials[place], special_levels[place]
        for row in range(len(values)):
            levels[row] = special_level if values[row] == special else levels[row]
    return levels
