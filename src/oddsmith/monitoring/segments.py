"""Divide applications, and the holdout, by a column's values."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.binning.levels import BLANK_LABEL
from oddsmith.common.attributes import category_key
from oddsmith.common.errors import InputError
from oddsmith.store.versions import Version

MOST_VALUES = 20
OTHER = "(other)"

Places = NDArray[np.int8]


class Segments:
    """The holdout's commonest values, and the rest as one. A numeric attribute gives its levels."""

    def __init__(self, version: Version, name: str) -> None:
        known = [*version.manifest.attributes, *version.contract.names("protected")]
        if name not in known:
            raise InputError(
                f"monitoring.segments in {version.project.settings_file} names {name}, which is not"
                f" an attribute or a protected column of version {version.number}. The choices are:"
                f" {', '.join(known)}."
            )
        self.name = name
        self._bins = version.bins().get(name)
        keys = self._keys(version.holdout([name])[name])
        self._listed = pd.Index(sorted(keys.value_counts().index[:MOST_VALUES]))
        self.values = [*self._listed, OTHER]
        self.holdout = self._places(keys)
        """Each holdout loan's place in `values`."""

    def places_of(self, values: pd.DataFrame) -> Places:
        return self._places(self._keys(values[self.name]))

    def _keys(self, column: pd.Series) -> pd.Series:
        if self._bins is not None and self._bins.kind == "number":
            column = pd.Series(self._bins.drift_levels(column))
        codes, distinct = pd.factorize(column)
        keys = pd.array([*map(category_key, distinct), BLANK_LABEL], dtype="str")
        return pd.Series(keys.take(codes))

    def _places(self, keys: pd.Series) -> Places:
        # A value that is not listed has the place -1, which wraps round to OTHER.
        return np.asarray(self._listed.get_indexer(pd.Index(keys)) % len(self.values), np.int8)
