"""A forest laid out for the kernels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from oddsmith.boosting import kernels
from oddsmith.boosting.forest import BLANK_CODE, DEFAULT_LEFT, HAS_BLANKS, Forest
from oddsmith.boosting.kernels import Codes
from oddsmith.common.arrays import Floats, Integers


class Layout:
    """The trees' splits, with what exact Shapley values need to know about the path to each."""

    def __init__(self, forest: Forest) -> None:
        first_split = forest.first_split[:-1]
        self.trees = np.column_stack([first_split, forest.first_leaf[:-1], forest.num_leaves - 1])
        self.leaf_value = forest.leaf_value
        self.splits, features_on_path = _lay_out(forest)
        # A path through d features has slopes of degree d - 1, which ceil(d / 2) nodes integrate.
        node_counts = (np.maximum.reduceat(features_on_path, first_split) + 1) // 2
        self._quadratures = []
        for count in np.unique(node_counts):
            nodes, weights = np.polynomial.legendre.leggauss(count)
            trees = self.trees[node_counts == count]
            self._quadratures.append((trees, (nodes + 1) / 2, weights / 2))

    def add_shapley_values(self, codes: Codes, total: Floats) -> None:
        for trees, nodes, weights in self._quadratures:
            kernels.add_slopes(codes, trees, self.splits, self.leaf_value, nodes, weights, total)

    def main_effects(self, features: int) -> Floats:
        """For each feature and code, how far knowing that alone moves the expected log-odds."""
        codes = np.tile(np.arange(BLANK_CODE + 1, dtype=np.uint8), (features, 1))
        total, nodes, weights = np.zeros(codes.shape), np.zeros(1), np.ones(1)
        kernels.add_slopes(codes, self.trees, self.splits, self.leaf_value, nodes, weights, total)
        return total


def _lay_out(forest: Forest) -> tuple[kernels.Splits, Integers]:
    """The splits, and how many distinct features the path down to each has met."""
    count = len(forest.split_feature)
    root = np.repeat(forest.first_split[:-1], forest.num_leaves - 1)
    first_leaf = np.repeat(forest.first_leaf[:-1], forest.num_leaves - 1)
    parent, side, share = np.full(count, -1), np.zeros(count, dtype=np.uint8), np.ones(count)
    rows_below = np.concatenate([forest.internal_count, forest.leaf_count])
    shares = {}
    for direction, child in (kernels.LEFT, forest.left_child), (kernels.RIGHT, forest.right_child):
        splits_again = child >= 0
        place = np.where(splits_again, root + child, count + first_leaf + ~child)
        shares[direction] = rows_below[place] / forest.internal_count
        parent[place[splits_again]] = np.flatnonzero(splits_again)
        side[place[splits_again]] = direction
        share[place[splits_again]] = shares[direction][splits_again]

    earlier = np.full(count, kernels.ALWAYS_LEFT, dtype=np.uint32)
    earlier_side, earlier_share = np.full(count, kernels.LEFT, dtype=np.uint8), np.ones(count)
    for split, below in _climb(parent):
        same = forest.split_feature[parent[below]] == forest.split_feature[split]
        split, below = split[same], below[same]
        earlier_share[split] *= share[below]
        nearest = earlier[split] == kernels.ALWAYS_LEFT
        earlier[split[nearest]] = (parent[below] - root[below])[nearest]
        earlier_side[split[nearest]] = side[below][nearest]
    is_new = (earlier == kernels.ALWAYS_LEFT).astype(np.int64)
    features_on_path = is_new.copy()
    for split, below in _climb(parent):
        features_on_path[split] += is_new[parent[below]]

    # LightGBM reads a blank as zero in a feature that had none.
    shift = (forest.decision_type & DEFAULT_LEFT > 0) | (forest.decision_type & HAS_BLANKS == 0)
    limit = np.floor(forest.threshold.clip(0, BLANK_CODE - 1)) + shift
    splits = kernels.Splits(
        feature=forest.split_feature.astype(np.uint32),
        shift=shift.astype(np.uint8),
        limit=limit.astype(np.uint8),
        left=_slots(forest.left_child),
        right=_slots(forest.right_child),
        left_share=shares[kernels.LEFT],
        earlier=earlier,
        earlier_side=earlier_side,
        earlier_share=earlier_share,
    )
    return splits, features_on_path


def _climb(parent: Integers) -> Iterator[tuple[Integers, Integers]]:
    """Every split with each step of its path, nearest first. A step is named by its lower end."""
    split = below = np.flatnonzero(parent >= 0)
    while len(split):
        yield split, below
        below = parent[below]
        split, below = split[parent[below] >= 0], below[parent[below] >= 0]


def _slots(child: Integers) -> NDArray[np.uint32]:
    return np.where(child >= 0, child, kernels.FIRST_LEAF_SLOT + ~child).astype(np.uint32)
