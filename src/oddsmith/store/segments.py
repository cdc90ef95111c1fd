"""Divide the watched applications, and the holdout, by a column's values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.attributes import category_key
from oddsmith.binning.levels import BLANK_LABEL
from oddsmith.errors import InputError
from oddsmith.schemas.scores import POSITION
from oddsmith.store.project import Project
from oddsmith.store.watched import Watched, by_batch

MOST_VALUES = 20
OTHER = "(other)"


@dataclass(frozen=True)
class Segments:
    values: list[str]
    applications: NDArray[np.intp]
    """Each row's place in `values`."""
    holdout: NDArray[np.intp]


def segments_by(watched: Watched, name: str) -> Segments:
    """The holdout's commonest values, and the rest as one. A numeric attribute gives its levels."""
    version = watched.version
    known = [*version.manifest.attributes, *version.contract.names("protected")]
    if name not in known:
        raise InputError(
            f"monitoring.segments in {version.project.settings_file} names {name}, which is not an"
            f" attribute or a protected column of version {version.number}. The choices are:"
            f" {', '.join(known)}."
        )
    columns = [
        _inbox_column(version.project, watched.applications, name),
        version.holdout([name])[name],
    ]
    if (bins := version.bins().get(name)) is not None and bins.kind == "number":
        columns = [pd.Series(bins.drift_levels(column)) for column in columns]
    now, before = (_keys(column) for column in columns)
    values = pd.Index(sorted(before.value_counts().index[:MOST_VALUES]))
    # A value that is not listed has the place -1, which wraps round to OTHER.
    places = (values.get_indexer(pd.Index(keys)) % (len(values) + 1) for keys in (now, before))
    return Segments([*values, OTHER], *places)


def _inbox_column(project: Project, applications: pd.DataFrame, name: str) -> pd.Series:
    """One input of each application; blank where its file lacks the column."""
    parts = [
        batch.read([name])[name].reindex(applications[POSITION][rows]).set_axis(rows)
        for batch, rows in by_batch(project, applications)
        if name in batch.columns()
    ]
    return (pd.concat(parts) if parts else pd.Series(dtype=float)).reindex(applications.index)


def _keys(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column)
    keys = pd.array([*map(category_key, distinct), BLANK_LABEL], dtype="str")
    return pd.Series(keys.take(codes))
