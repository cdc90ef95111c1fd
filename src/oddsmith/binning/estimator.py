"""What the binner and the card share as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from oddsmith.attributes import AttributeSpec
from oddsmith.binning.levels import AttributeBins, Codes
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.table import LevelFigures
from oddsmith.binning.training import map_columns
from oddsmith.columns import as_frame, find_columns, is_one_applicant
from oddsmith.errors import InputError


class LevelEstimator(BaseEstimator):
    """Holds fitted levels, finds their columns by name, and is stored as plain JSON."""

    attributes: Mapping[str, AttributeSpec] | None
    bins_: dict[str, AttributeBins]
    figures_: dict[str, LevelFigures]

    def to_dict(self) -> dict[str, Any]:
        """The parameters and everything fitted, as plain JSON values."""
        check_is_fitted(self)
        parameters = self.get_params()
        if self.attributes is not None:
            parameters["attributes"] = {n: asdict(spec) for n, spec in self.attributes.items()}
        return {
            "parameters": _as_lists(parameters),
            "columns": self._column_names,
            "named": hasattr(self, "feature_names_in_"),
            "bins": [bins.to_dict() for bins in self.bins_.values()],
            "figures": [figures.to_dict() for figures in self.figures_.values()],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The fitted estimator that `to_dict` described."""
        parameters = dict(stored["parameters"])
        if parameters["attributes"] is not None:
            parameters["attributes"] = {
                name: AttributeSpec(**{key: _as_tuples(value) for key, value in spec.items()})
                for name, spec in parameters["attributes"].items()
            }
        restored = cls(**parameters)
        restored._remember_columns(stored["columns"], named=stored["named"])
        restored.bins_ = {bins["name"]: AttributeBins.from_dict(bins) for bins in stored["bins"]}
        figures = map(LevelFigures.from_dict, stored["figures"])
        restored.figures_ = dict(zip(restored.bins_, figures, strict=True))
        return restored

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def _level_rules(self) -> LevelRules:
        return LevelRules(**{rule.name: getattr(self, rule.name) for rule in fields(LevelRules)})

    def _remember_columns(self, names: Sequence[str], *, named: bool) -> None:
        self._column_names = list(names)
        self.n_features_in_ = len(names)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _routes_of(self, X: Any) -> Codes:
        """`AttributeBins.route` for each of `bins_` (rows) and each applicant (columns)."""
        if not hasattr(self, "bins_"):
            check_is_fitted(self)
        every = list(self.bins_.values())
        if is_one_applicant(X):
            return self._routes_of_one(list(X), list(X.values()))
        frame = as_frame(X)
        names = frame.columns.tolist()
        if not isinstance(X, pd.DataFrame):
            if len(names) != self.n_features_in_:
                raise InputError(
                    f"X has {len(names)} features, but {type(self).__name__} is expecting"
                    f" {self.n_features_in_} features as input."
                )
            frame.columns = names = self._column_names
        if len(frame) == 1:
            return self._routes_of_one(names, frame.to_numpy(dtype=object)[0].tolist())
        columns = [frame[names[at]] for at in find_columns(names, list(self.bins_))]
        routes = np.empty((len(every), len(frame)), dtype=np.uint16)

        def fill(place: int) -> None:
            routes[place] = every[place].route(columns[place])

        map_columns(fill, range(len(every)), rows=len(frame))
        return routes

    def _routes_of_one(self, names: Sequence[object], values: Sequence[Any]) -> Codes:
        positions = find_columns(names, list(self.bins_))
        pairs = zip(self.bins_.values(), positions, strict=True)
        return np.array([bins.route_value(values[at]) for bins, at in pairs], np.uint16)[:, None]


def _as_lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_lists(item) for key, item in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [_as_lists(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
