"""Log-odds and exact Shapley values of coded rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from oddsmith.boosting import kernels
from oddsmith.boosting.forest import DAMAGED, Forest
from oddsmith.boosting.kernels import Codes
from oddsmith.boosting.layout import Layout
from oddsmith.boosting.tabulation import ShapleyTables
from oddsmith.common.arrays import Floats
from oddsmith.common.errors import StoreError


class Scorer:
    """Takes codes with a row for each feature and a column for each applicant.

    The log-odds are `intercept`, plus each of `tables`, plus each tree of `layout`, in that order.
    """

    def __init__(self, forest: Forest, features: int) -> None:
        if not ((forest.split_feature >= 0) & (forest.split_feature < features)).all():
            raise StoreError(DAMAGED)
        self.forest = forest
        # A tree on one feature is a table by code, and is its own Shapley value less its mean.
        lowest, highest = (
            extreme.reduceat(forest.split_feature, forest.first_split[:-1])
            for extreme in (np.minimum, np.maximum)
        )
        curves = forest.select(lowest == highest)
        self.tables = Layout(curves).main_effects(features)
        self._branching = replace(forest.select(lowest != highest), intercept=curves.mean)
        self.intercept, self.layout = curves.mean, Layout(self._branching)

    def log_odds(self, codes: Codes) -> Floats:
        total, layout = np.full(codes.shape[1], self.intercept), self.layout
        kernels.add_leaves(
            codes, self.tables, layout.trees, layout.splits, layout.leaf_value, total
        )
        return total

    def shapley_values(self, codes: Codes) -> Floats:
        """What LightGBM's `pred_contrib` gives, with a row for each feature."""
        total = np.empty(codes.shape)
        for table, feature_codes, values in zip(self.tables, codes, total, strict=True):
            table.take(feature_codes, out=values, mode="clip")
        self._shapley_tables.add_shapley_values(codes, total)
        return total

    def main_effects(self) -> Floats:
        """For each feature and code, how far knowing that alone moves the expected log-odds."""
        return self.tables + self.layout.main_effects(len(self.tables))

    @cached_property
    def _shapley_tables(self) -> ShapleyTables:
        return ShapleyTables(self._branching)
