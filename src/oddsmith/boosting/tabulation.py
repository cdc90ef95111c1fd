"""Shapley values by look-up.

A tree's Shapley values depend only on which way a row turns at each split, and they add over
leaves. So a tree is cut into pieces of at most eight splits, each a subtree with the path down to
it, and each piece's values are worked out once for all 256 patterns of turns.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddsmith.boosting import kernels
from oddsmith.boosting.forest import Forest
from oddsmith.boosting.kernels import Codes
from oddsmith.boosting.layout import Layout
from oddsmith.common.arrays import Floats

PIECE_SPLITS = 8
_MOST_TABLES = 32_768
"""Of 2 kB each. Trees past this, and those too deep to cut, are worked out row by row."""


class ShapleyTables:
    def __init__(self, forest: Forest) -> None:
        pieces, tabulated = _cut_forest(forest)
        self._rest = Layout(forest.select(~tabulated))
        self._pieces = Layout(pieces)
        # Each split is given a feature of its own, which is its bit of the pattern.
        count = len(pieces.split_feature)
        bit = np.arange(count) - np.repeat(pieces.first_split[:-1], pieces.num_leaves - 1)
        turns = np.unpackbits(np.arange(256, dtype=np.uint8)[None, :], axis=0, bitorder="little")
        own, zeros = np.arange(count, dtype=np.uint32), np.zeros(count, dtype=np.uint8)
        by_pattern = copy.copy(self._pieces)
        by_pattern.splits = self._pieces.splits._replace(feature=own, shift=zeros, limit=zeros)
        self._tables = np.zeros((count, 256))
        by_pattern.add_shapley_values(turns[bit], self._tables)

    def add_shapley_values(self, codes: Codes, total: Floats) -> None:
        kernels.add_tabulated(codes, self._pieces.trees, self._pieces.splits, self._tables, total)
        self._rest.add_shapley_values(codes, total)


def _cut_forest(forest: Forest) -> tuple[Forest, NDArray[np.bool_]]:
    """The pieces, as a forest with the same sum as the trees that were cut; and which those are."""
    children = np.column_stack([forest.left_child, forest.right_child]).tolist()
    first_split, first_leaf = forest.first_split.tolist(), forest.first_leaf.tolist()
    rows_below = np.concatenate([forest.internal_count, forest.leaf_count])
    tabulated = np.zeros(len(forest.num_leaves), dtype=np.bool_)
    # Both index `rows_below`: the forest's splits, and then its leaves.
    splits: list[int] = []
    leaves: list[int] = []
    sizes, new_children = [], []
    for tree, root in enumerate(first_split[:-1]):
        branches = children[root : first_split[tree + 1]]
        pieces = _cut_tree(branches)
        if len(splits) + sum(map(len, pieces)) > _MOST_TABLES:
            break
        tabulated[tree] = bool(pieces)
        for piece in pieces:
            start = len(leaves)
            for child in (child for split in piece for child in branches[split]):
                if child in piece:
                    new_children.append(piece.index(child))
                else:
                    new_children.append(~(len(leaves) - start))
                    leaves.append(
                        root + child if child >= 0 else len(children) + first_leaf[tree] + ~child
                    )
            splits += [root + split for split in piece]
            sizes.append(len(piece) + 1)

    # A subtree that a piece leaves out is worth nothing in it, and a leaf counts in one piece only.
    source, place = np.array(leaves, dtype=int), np.unique(leaves, return_index=True)[1]
    leaf_value = np.zeros(len(leaves))
    leaf_value[place] = np.append(np.zeros(len(children)), forest.leaf_value)[source[place]]
    left_child, right_child = np.array(new_children, dtype=int).reshape(-1, 2).T
    copied: dict[str, Any] = {name: getattr(forest, name)[splits] for name in _COPIED}
    cut = Forest(
        intercept=0.0,
        num_leaves=np.array(sizes, dtype=int),
        left_child=left_child,
        right_child=right_child,
        leaf_value=leaf_value,
        leaf_count=rows_below[source],
        **copied,
    )
    return cut, tabulated


_COPIED = ("split_feature", "split_gain", "threshold", "decision_type", "internal_count")


def _cut_tree(branches: list[list[int]]) -> list[list[int]]:
    """Each piece's splits, parents first; no pieces if some path is too long for one."""
    subtree: dict[int, list[int]] = {}
    for split in reversed(range(len(branches))):
        left, right = branches[split]
        subtree[split] = [split, *subtree.get(left, ()), *subtree.get(right, ())]
    pieces, waiting = [], [[0]]
    while waiting:
        *above, split = path = waiting.pop()
        if len(path) > PIECE_SPLITS:
            return []
        if len(above) + len(subtree[split]) <= PIECE_SPLITS:
            pieces.append(above + subtree[split])
        else:
            waiting += [[*path, child] for child in branches[split] if child >= 0]
    return pieces
