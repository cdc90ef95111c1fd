"""Counts of each attribute's levels, kept for each batch so that its inputs are read only once."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith import files
from oddsmith.binning.levels import BLANK_LABEL, AttributeBins
from oddsmith.monitoring.population import LevelCounts, count_levels
from oddsmith.parallel import map_in_threads
from oddsmith.schemas.scores import POSITION
from oddsmith.store import tables
from oddsmith.store.received import Batch
from oddsmith.store.watched import Watched, by_batch

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


class LevelCounter:
    def __init__(self, watched: Watched) -> None:
        self._watched, self._version = watched, watched.version
        self._bins = watched.version.bins()
        self._labels = {name: _labels(bins) for name, bins in self._bins.items()}
        self._folder = watched.version.project.monitoring / "level_counts"
        self._used: set[Path] = set()

    def count(
        self, part: Integers, holdout_part: Integers, parts: int
    ) -> list[dict[str, LevelCounts]]:
        """The counts in each of `parts`, given that of every application and holdout loan."""
        applications, holdout = self._watched.applications, self._watched.holdout
        if not self._bins:
            return [{}] * parts
        widths = [len(labels) for labels in self._labels.values()]
        now = np.zeros((len(self._watched.cohorts) * parts, 2, sum(widths)))
        group = applications["cohort"].cat.codes.to_numpy(np.intp) * parts + part
        for batch, index in by_batch(self._version.project, applications):
            rows = applications.loc[index, [POSITION, "passes"]]
            groups, within = np.unique(group[index], return_inverse=True)
            rows["group"] = within
            now[groups] += self._kept(batch.name, rows, partial(self._inputs, batch, rows))

        before = np.zeros((parts, 2, sum(widths)))
        groups, within = np.unique(holdout_part, return_inverse=True)
        loans = holdout[["passes", "weight"]].assign(group=within)
        before[groups] = self._kept(
            "holdout", loans, lambda: [(self._version.holdout(list(self._bins)), loans)]
        )

        ends, points = np.cumsum(widths), self._points()
        return [
            {
                name: LevelCounts(
                    labels,
                    now[one::parts, :, end - len(labels) : end],
                    before[one, :, end - len(labels) : end],
                    points.get(name, {}),
                )
                for (name, labels), end in zip(self._labels.items(), ends, strict=True)
            }
            for one in range(parts)
        ]

    def drop_unused(self) -> None:
        for path in set(self._folder.glob("*")) - self._used:
            files.remove(path)

    def _kept(
        self,
        source: str,
        rows: pd.DataFrame,
        read: Callable[[], Iterable[tuple[pd.DataFrame, pd.DataFrame]]],
    ) -> Floats:
        """The file's name covers all that the counts depend on, so a kept file is never stale."""
        digest = hashlib.sha256(" ".join([source, *self._version.manifest.files.values()]).encode())
        for name in rows:
            digest.update(np.ascontiguousarray(rows[name]).data)
        path, groups = self._folder / f"{digest.hexdigest()[:32]}.parquet", rows["group"].max() + 1
        self._used.add(path)
        if not path.exists():
            counts = np.sum([self._tally(*part, groups) for part in read()], axis=0)
            tables.write_frame(pd.DataFrame({"count": counts.ravel()}), path)
        return np.asarray(tables.read_arrow(path)["count"]).reshape(groups, 2, -1)

    def _inputs(
        self, batch: Batch, rows: pd.DataFrame
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The attributes of these rows, a row group at a time, each beside its rows."""
        positions = rows[POSITION].to_numpy()
        for number, held in enumerate(batch.parts()):
            wanted = rows.iloc[slice(*np.searchsorted(positions, [held.start, held.stop]))]
            if len(wanted):
                inputs = tables.read_arrow(batch.table, list(self._bins), row_group=number)
                if len(wanted) < len(held):
                    inputs = inputs.take(pa.array(wanted[POSITION] - held.start))
                yield tables.to_frame(inputs), wanted

    def _tally(self, inputs: pd.DataFrame, rows: pd.DataFrame, groups: int) -> Floats:
        cells: dict[str, Any] = {
            "cohort": rows["group"].to_numpy(),
            "passes": rows["passes"].to_numpy(),
            "weight": rows["weight"].to_numpy() if "weight" in rows else None,
        }

        def count(name: str) -> Floats:
            level = self._bins[name].drift_levels(inputs[name]).codes
            return count_levels(level, len(self._labels[name]), cohorts=groups, **cells)

        return np.concatenate(map_in_threads(count, self._bins), axis=-1)

    def _points(self) -> dict[str, dict[str, float]]:
        found = {}
        for name, points in self._version.models.card.points_.items():
            bins = self._bins[name]
            found[name] = dict.fromkeys(self._labels[name], points[bins.unknown])
            found[name] |= {BLANK_LABEL: points[bins.blank]}
            found[name] |= dict(zip(bins.labels, points, strict=True))
        return found


def _labels(bins: AttributeBins) -> list[str]:
    return list(bins.drift_levels(pd.Series([], dtype=float)).categories)
