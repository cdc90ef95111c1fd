"""What the binner, the card and the booster share as scikit-learn estimators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.columns import as_frame, find_columns, is_one_applicant, is_single_precision
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import map_columns

Code = TypeVar("Code", bound=np.integer[Any])


class ColumnEstimator(BaseEstimator):
    """Takes raw columns, finds them by name, and is stored as plain JSON."""

    attributes: Mapping[str, AttributeSpec] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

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
        }

    @classmethod
    def _restore(cls, stored: Mapping[str, Any]) -> Self:
        """An estimator with the stored parameters and columns."""
        parameters = dict(stored["parameters"])
        if parameters["attributes"] is not None:
            parameters["attributes"] = {
                name: AttributeSpec(**{key: _as_tuples(value) for key, value in spec.items()})
                for name, spec in parameters["attributes"].items()
            }
        restored = cls(**parameters)
        restored._remember_columns(stored["columns"], named=stored["named"])
        return restored

    def _remember_columns(self, names: Sequence[str], *, named: bool) -> None:
        self._column_names = list(names)
        self.n_features_in_ = len(names)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _require_fitted(self) -> None:
        # scikit-learn's own check costs more than scoring one applicant does.
        if not hasattr(self, "n_features_in_"):
            check_is_fitted(self)

    def _code(
        self,
        X: Any,
        wanted: Sequence[str],
        code_column: Callable[[int, "pd.Series[Any]"], NDArray[Code]],
        code_value: Callable[[int, Any], int],
        dtype: type[Code],
    ) -> NDArray[Code]:
        """A row for each wanted attribute and a column for each applicant.

        The functions take an attribute's place in `wanted`. One applicant is coded value by value,
        which spares making a column of each.
        """
        if is_one_applicant(X):
            names, values = list(X), list(X.values())
        else:
            frame = self._named_frame(X)
            names = frame.columns.tolist()
            if len(frame) != 1 or any(map(is_single_precision, frame.dtypes)):
                columns = [frame[names[at]] for at in find_columns(names, wanted)]
                codes = np.empty((len(wanted), len(frame)), dtype=dtype)

                def fill(place: int) -> None:
                    codes[place] = code_column(place, columns[place])

                map_columns(fill, range(len(wanted)), rows=len(frame))
                return codes
            values = frame.to_numpy(dtype=object)[0].tolist()
        places = enumerate(find_columns(names, wanted))
        return np.array([code_value(place, values[at]) for place, at in places], dtype)[:, None]

    def _named_frame(self, X: Any) -> pd.DataFrame:
        """An array's columns are taken in the order of training."""
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame):
            if frame.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting"
                    f" {self.n_features_in_} features as input."
                )
            frame.columns = self._column_names
        return frame


def _as_lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_lists(item) for key, item in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [_as_lists(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
