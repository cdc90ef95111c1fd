"""Count the rows in each level of each attribute."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.binning.levels import BLANK_LABEL, AttributeBins
from oddsmith.common.arrays import Floats, Mask
from oddsmith.common.parallel import map_columns
from oddsmith.monitoring.population import LevelCounts, count_levels
from oddsmith.store.versions import Version


class LevelCounter:
    """For each attribute, counts indexed by group of rows, approval and level."""

    def __init__(self, version: Version, groups: int) -> None:
        self._bins, self._card, self._groups = version.bins(), version.models.card, groups
        self._labels = {name: _labels(bins) for name, bins in self._bins.items()}
        self._card_is_served = version.model is self._card
        self.counts = {name: np.zeros((groups, 2, len(self._labels[name]))) for name in self._bins}

    def add(
        self,
        values: pd.DataFrame,
        group: NDArray[np.integer[Any]],
        passes: Mask,
        weight: Floats | None = None,
    ) -> None:
        def count(name: str) -> None:
            level = self._bins[name].drift_levels(values[name]).codes
            self.counts[name] += count_levels(
                level,
                len(self._labels[name]),
                cohort=group,
                cohorts=self._groups,
                passes=passes,
                weight=weight,
            )

        map_columns(count, self._bins, rows=len(values))

    def beside(self, groups: slice, holdout: Mapping[str, Floats]) -> dict[str, LevelCounts]:
        """Some groups, which are cohorts, with the holdout's counts and the card's points."""
        points = {
            name: _points(self._bins[name], self._labels[name], points)
            for name, points in self._card.points_.items()
        }
        return {
            name: LevelCounts(
                labels,
                self.counts[name][groups],
                holdout[name],
                points.get(name, {}),
                self._log_odds(labels, points.get(name)),
            )
            for name, labels in self._labels.items()
        }

    def _log_odds(self, labels: list[str], points: dict[str, float] | None) -> list[float] | None:
        """The card stands in for the booster, except on the attributes that it lacks."""
        if points is None:
            return [0.0] * len(labels) if self._card_is_served else None
        return [-points[label] / self._card.scale_.factor for label in labels]


def _labels(bins: AttributeBins) -> list[str]:
    return list(bins.drift_levels(pd.Series([], dtype=float)).categories)


def _points(bins: AttributeBins, labels: list[str], points: Any) -> dict[str, float]:
    return (
        dict.fromkeys(labels, points[bins.unknown])
        | {BLANK_LABEL: points[bins.blank]}
        | dict(zip(bins.labels, points, strict=True))
    )
