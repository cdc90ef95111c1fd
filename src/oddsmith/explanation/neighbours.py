"""Make applicants who share some of one applicant's values, and take the rest from past loans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import AttributeSpec, category_key
from oddsmith.common.columns import (
    BLANK,
    as_categories,
    as_frame,
    as_numbers,
    as_weights,
    find_columns,
    kind_of,
)
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import kernel


@dataclass(frozen=True)
class Applicant:
    """Coded as the background is."""

    coded: Floats
    dtypes: dict[str, pd.CategoricalDtype]
    """The background's, with any category that only this applicant has."""


class Background:
    """The past loans. Their values are lent as they are: blanks, special codes and categories."""

    def __init__(
        self,
        loans: Any,
        names: Sequence[str],
        specs: Mapping[str, AttributeSpec],
        sample_weight: ArrayLike | None,
    ) -> None:
        frame = as_frame(loans)
        if not len(frame):
            raise InputError("LIME needs past loans as its background, and was given none.")
        weight = as_weights(sample_weight, len(frame))
        self._running_weight = None if np.ptp(weight) == 0 else np.cumsum(weight)
        self._specs = {name: specs.get(name, AttributeSpec()) for name in names}
        self._dtypes: dict[str, pd.CategoricalDtype] = {}
        self._code_of: dict[str, dict[str, int]] = {}
        self._coded = np.empty((len(frame), len(names)))
        places = find_columns(frame.columns.tolist(), names)
        for coded, place, name in zip(self._coded.T, places, names, strict=True):
            column = frame.iloc[:, place]
            if kind_of(column, self._specs[name]) == "number":
                coded[:] = as_numbers(column, self._specs[name])
                continue
            found = as_categories(column)
            coded[:] = found.codes
            self._dtypes[name] = _dtype(found.keys)
            self._code_of[name] = {"": BLANK} | {key: at for at, key in enumerate(found.keys)}

    def code(self, applicant: Any) -> Applicant:
        """`applicant` is a dict, a Series or a table of one row."""
        if not isinstance(applicant, Mapping | pd.Series):
            frame = as_frame(applicant)
            if len(frame) != 1:
                raise InputError(f"LIME explains one applicant, and was given {len(frame):,}.")
            applicant = frame.astype(object).iloc[0]
        given = dict(applicant.items())
        values, places = list(given.values()), find_columns(list(given), list(self._specs))
        coded, dtypes = [], dict(self._dtypes)
        for (name, spec), place in zip(self._specs.items(), places, strict=True):
            value = values[place]
            if name in dtypes:
                key = "" if pd.isna(value) else category_key(value)
                if key not in self._code_of[name]:
                    dtypes[name] = _dtype([*dtypes[name].categories, key])
                value = self._code_of[name].get(key, len(dtypes[name].categories) - 1)
            elif not isinstance(value, float | int | np.number):
                value = as_numbers(pd.Series([value], name=name), spec)[0]
            coded.append(value)
        return Applicant(np.array(coded, dtype=np.float64), dtypes)

    def mix(
        self, applicant: Applicant, kept: NDArray[np.bool_], rng: np.random.Generator
    ) -> pd.DataFrame:
        """Two neighbours for each column of `kept`, which has a row for each attribute.

        They are adjacent, and the applicant comes last. All that a neighbour does not keep comes
        from one past loan, so correlated attributes that are replaced together stay in step.
        """
        count = 2 * kept.shape[1]
        mixed = np.empty((len(kept), count + 1))
        _mix(applicant.coded, self._coded.take(self._draw(count, rng), axis=0), kept, mixed)
        columns: dict[str, Any] = dict(zip(self._specs, mixed, strict=True))
        for name, dtype in applicant.dtypes.items():
            codes = columns[name].astype(np.int32)
            columns[name] = pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
        return pd.DataFrame(columns, copy=False)

    def _draw(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        if self._running_weight is None:
            return rng.integers(len(self._coded), size=count)
        points = rng.random(count) * self._running_weight[-1]
        return np.asarray(self._running_weight[:-1].searchsorted(points, side="right"))


def _dtype(keys: list[str]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(keys, dtype=object))


@kernel
def _mix(own: Floats, lent: Floats, kept: NDArray[np.bool_], mixed: Floats) -> None:
    # Looked up and not branched on: the choice is a coin toss, which no processor can foresee.
    choices = np.empty(2)
    for attribute in range(len(own)):
        choices[1] = own[attribute]
        for row in range(len(lent)):
            choices[0] = lent[row, attribute]
            mixed[attribute, row] = choices[int(kept[attribute, row >> 1])]
        mixed[attribute, len(lent)] = own[attribute]
