"""A forest laid out for the kernels: log-odds and exact Shapley values of coded rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from oddsmith.boosting import kernels
from oddsmith.boosting.forest import BLANK_CODE, DEFAULT_LEFT, HAS_BLANKS, Floats, Forest, Integers
from oddsmith.boosting.kernels import Codes


class Scorer:
    """Takes codes with a row for each feature and a column for each applicant."""

    def __init__(self, forest: Forest, features: int) -> None:
        self.forest = forest
        self._splits, features_on_path = _lay_out(forest)
        first_split, first_leaf = forest.first_split[:-1], forest.first_leaf[:-1]
        trees = np.column_stack([first_split, first_leaf, forest.num_leaves - 1])
        tree_rows = np.repeat(forest.internal_count[first_split], forest.num_leaves)
        leaf_means = forest.leaf_value * forest.leaf_count / tree_rows
        self.base_log_odds = forest.intercept + float(leaf_means.sum())

        # A tree on one feature is a table by code, and is its own Shapley value less its mean.
        lowest = np.minimum.reduceat(forest.split_feature, first_split)
        alone = lowest == np.maximum.reduceat(forest.split_feature, first_split)
        self._every_code = np.tile(np.arange(BLANK_CODE + 1, dtype=np.uint8), (features, 1))
        self._tables = self._effects_alone(trees[alone])
        table_means = leaf_means[np.repeat(alone, forest.num_leaves)].sum()
        self._start = forest.intercept + float(table_means)
        self._trees = trees[~alone]

        # A path through d features has slopes of degree d - 1, which ceil(d / 2) nodes integrate.
        node_counts = (np.maximum.reduceat(features_on_path, first_split)[~alone] + 1) // 2
        self._quadratures = []
        for count in np.unique(node_counts):
            nodes, weights = np.polynomial.legendre.leggauss(count)
            trees = self._trees[node_counts == count]
            self._quadratures.append((trees, (nodes + 1) / 2, weights / 2))

    def log_odds(self, codes: Codes) -> Floats:
        total = np.full(codes.shape[1], self._start)
        leaves = self.forest.leaf_value
        kernels.add_leaves(codes, self._tables, self._trees, self._splits, leaves, total)
        return total

    def shapley_values(self, codes: Codes) -> Floats:
        """What LightGBM's `pred_contrib` gives, with a row for each feature."""
        total = np.empty(codes.shape)
        for table, feature_codes, values in zip(self._tables, codes, total, strict=True):
            table.take(feature_codes, out=values, mode="clip")
        leaves = self.forest.leaf_value
        for trees, nodes, weights in self._quadratures:
            kernels.add_slopes(codes, trees, self._splits, leaves, nodes, weights, total)
        return total

    def main_effects(self) -> Floats:
        """For each feature and code, how far knowing that alone moves the expected log-odds."""
        return self._tables + self._effects_alone(self._trees)

    def _effects_alone(self, trees: Integers) -> Floats:
        total = np.zeros(self._every_code.shape)
        nodes, weights, leaves = np.zeros(1), np.ones(1), self.forest.leaf_value
        kernels.add_slopes(self._every_code, trees, self._splits, leaves, nodes, weights, total)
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
