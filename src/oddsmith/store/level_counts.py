"""Each attribute's levels: read once from an inbox file, and counted for the monitor."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.binning.levels import BLANK_LABEL, AttributeBins
from oddsmith.common.arrays import Floats, Integers, Mask
from oddsmith.monitoring.population import LevelCounts, count_levels
from oddsmith.store import tables
from oddsmith.store.received import Batch
from oddsmith.store.segments import Places
from oddsmith.store.versions import Version


def levels_of(version: Version, inputs: pd.DataFrame) -> pd.DataFrame:
    """Each row's level of each attribute. Columns go by number, so no name can clash."""
    codes = (column.cat.codes for _, column in version.levels(inputs).items())
    return pd.DataFrame({str(place): column for place, column in enumerate(codes)}, copy=False)


def read_levels(
    version: Version, batch: Batch, positions: Integers
) -> Iterator[tuple[slice, pd.DataFrame]]:
    """The levels at these rising positions, a row group at a time, each with its slice of them."""
    if not (names := list(version.bins())):
        return
    for number, held in enumerate(batch.parts()):
        span = slice(*np.searchsorted(positions, [held.start, held.stop]))
        if len(wanted := positions[span]):
            inputs = tables.read_arrow(batch.table, names, row_group=number)
            if len(wanted) < len(held):
                inputs = inputs.take(pa.array(wanted - held.start))
            yield span, levels_of(version, tables.to_frame(inputs))


class LevelCounter:
    """Counts are indexed by segment, approval and level, with the attributes' levels end to end."""

    def __init__(self, version: Version) -> None:
        self._labels = {name: _labels(bins) for name, bins in version.bins().items()}
        self._ends = np.cumsum([0, *map(len, self._labels.values())])
        self._points = {
            name: _points(version.bins()[name], self._labels[name], points)
            for name, points in version.models.card.points_.items()
        }

    def count(
        self,
        pieces: Iterable[Mapping[str, Any]],
        *,
        segment: Places,
        segments: int,
        passes: Mask,
        weight: Floats | Mask,
    ) -> Floats:
        """`pieces` are as `levels_of` gives them; the other arrays cover them all, in order."""
        counts, rows = np.zeros((segments, 2, self._ends[-1])), slice(0, 0)
        for piece in filter(len, pieces):
            rows = slice(rows.stop, rows.stop + len(piece["0"]))
            cells: dict[str, Any] = {
                "cohort": segment[rows].astype(np.intp),
                "passes": passes[rows],
                "weight": weight[rows].astype(float),
            }
            for place, (start, end) in enumerate(zip(self._ends, self._ends[1:], strict=False)):
                level = np.asarray(piece[str(place)])
                counts[..., start:end] += count_levels(
                    level, end - start, cohorts=segments, **cells
                )
        return counts

    def by_attribute(self, cohorts: Floats, holdout: Floats) -> dict[str, LevelCounts]:
        """From one segment's counts in each cohort and in the holdout."""
        spans = map(slice, self._ends, self._ends[1:])
        return {
            name: LevelCounts(
                labels, cohorts[..., span], holdout[..., span], self._points.get(name, {})
            )
            for (name, labels), span in zip(self._labels.items(), spans, strict=True)
        }


def _labels(bins: AttributeBins) -> list[str]:
    return list(bins.drift_levels(pd.Series([], dtype=float)).categories)


def _points(bins: AttributeBins, labels: list[str], points: Any) -> dict[str, float]:
    return (
        dict.fromkeys(labels, points[bins.unknown])
        | {BLANK_LABEL: points[bins.blank]}
        | dict(zip(bins.labels, points, strict=True))
    )
