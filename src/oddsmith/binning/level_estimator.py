"""What the binner and the card share: fitted levels."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

import numpy as np

from oddsmith.binning.column_estimator import ColumnEstimator
from oddsmith.binning.levels import AttributeBins, Codes
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.table import LevelFigures


class LevelEstimator(ColumnEstimator):
    bins_: dict[str, AttributeBins]
    figures_: dict[str, LevelFigures]

    def to_dict(self) -> dict[str, Any]:
        """The parameters and everything fitted, as plain JSON values."""
        return super().to_dict() | {
            "bins": [bins.to_dict() for bins in self.bins_.values()],
            "figures": [figures.to_dict() for figures in self.figures_.values()],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The fitted estimator that `to_dict` described.

        Parameters
        ----------
        stored
            What `to_dict` returned.
        """
        restored = cls._restore(stored)
        restored.bins_ = {bins["name"]: AttributeBins.from_dict(bins) for bins in stored["bins"]}
        figures = map(LevelFigures.from_dict, stored["figures"])
        restored.figures_ = dict(zip(restored.bins_, figures, strict=True))
        return restored

    def _level_rules(self) -> LevelRules:
        return LevelRules(**{rule.name: getattr(self, rule.name) for rule in fields(LevelRules)})

    def _routes_of(self, X: Any) -> Codes:
        """`AttributeBins.route` for each of `bins_` (rows) and each applicant (columns)."""
        self._require_fitted()
        every = list(self.bins_.values())
        return self._code(
            X,
            list(self.bins_),
            lambda place, column: every[place].route(column),
            lambda place, value: every[place].route_value(value),
            np.uint16,
        )
