"""Turn what an estimator is given into named columns of numbers or of categories."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from oddsmith.common.attributes import AttributeSpec, Kind, category_key, name_key
from oddsmith.common.cells.numbers import BLANK_WORDS, parse_numbers, spelled_numbers
from oddsmith.common.cells.text import as_cells, tidy_value
from oddsmith.common.errors import InputError
from oddsmith.common.names import is_code

BLANK = -1

_ZERO_PADDED = re.compile(r"0\d+")
_MANY_NUMBERS, _STRAY_SHARE = 50, 0.05
# Words that stand for numbers, and sort as those do.
_ORDERED_LABELS = {("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("one", "two")}


@dataclass(frozen=True)
class Categories:
    """A column of categories, with spellings of one category merged."""

    codes: NDArray[np.int32]
    """Each row's place in `keys`, or `BLANK`."""
    keys: list[str]
    labels: list[str]
    """A spelling of each key, for display."""


def is_one_applicant(X: Any) -> bool:
    """Whether `X` is a dict of one applicant's values. One kind of sparse matrix is a dict too."""
    return isinstance(X, Mapping) and not sparse.issparse(X)


def as_frame(X: Any) -> pd.DataFrame:
    """A DataFrame as it is, one applicant from a dict, or an array with columns x0, x1, ..."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_one_applicant(X):
        return pd.DataFrame([X])
    values = check_array(X, dtype=None, ensure_all_finite=False)
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(values.shape[1])]).infer_objects()


def find_columns(available: Sequence[object], wanted: Sequence[str]) -> list[int]:
    """The position of each wanted column, matched by name and never by order."""
    names = [str(name) for name in available]
    exact = {name: position for position, name in enumerate(names)}
    if len(exact) == len(names) and all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(name_key(name), []).append(position)
    if missing := [name for name in wanted if name_key(name) not in positions]:
        raise InputError(f"These columns are missing: {', '.join(missing)}. Add them.")
    if repeated := [name for name in wanted if len(positions[name_key(name)]) > 1]:
        raise InputError(f"These columns appear twice: {', '.join(repeated)}. Keep one of each.")
    return [positions[name_key(name)][0] for name in wanted]


def kind_of(column: "pd.Series[Any]", spec: AttributeSpec) -> Kind:
    """The stated kind, or else the one that the values have."""
    if spec.kind is not None:
        return spec.kind
    if column.dtype.kind in "mM":
        raise InputError(
            f"Column {column.name} holds dates, which do not recur. Leave it out, or replace it"
            " with an age in months."
        )
    if isinstance(column.dtype, pd.CategoricalDtype) or spec.groups is not None:
        return "category"
    numeric = {"floating", "integer", "mixed-integer-float", "decimal"}
    is_number = pd.api.types.infer_dtype(column) in numeric or _spells_numbers(column, spec)
    return "number" if is_number else "category"


def _spells_numbers(column: "pd.Series[Any]", spec: AttributeSpec) -> bool:
    """Whether text is numbers and blanks. A stray word among many numbers is a mistake in them."""
    if is_code(str(column.name)):
        return False
    codes, values = distinct_values(column)
    keys = [category_key(value) for value in values]
    is_number = spelled_numbers(pa.array(values, pa.string()), ".").is_valid().to_pylist()
    numbers = [key for key, number in zip(keys, is_number, strict=True) if number]
    # A leading zero marks a code, such as a postcode.
    if not numbers or any(map(_ZERO_PADDED.fullmatch, numbers)):
        return False
    allowed = {*numbers, *BLANK_WORDS, *spec.word_codes}
    is_word = np.array([*(key not in allowed for key in keys), False])
    few_words = len(numbers) > _MANY_NUMBERS and is_word.take(codes).mean() <= _STRAY_SHARE
    return bool(few_words or not is_word.any())


def as_numbers(column: "pd.Series[Any]", spec: AttributeSpec) -> NDArray[np.float64]:
    """The column as floats, with NaN for a blank. Cells are read as the engine reads them."""
    if column.dtype.kind in "fiub" and not is_single_precision(column.dtype):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    numbers, unreadable = parse_numbers(as_cells(column), ".", spec.word_codes)
    if unreadable is not None and unreadable.true_count:
        raise InputError(
            f"Column {column.name} is numeric, but row {np.argmax(unreadable) + 1} holds"
            " text. Correct it, or declare the word as no_answer or no_information."
        )
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def is_single_precision(dtype: Any) -> bool:
    return bool(dtype.kind == "f" and dtype.itemsize == 4)


def distinct_values(column: "pd.Series[Any]") -> tuple[NDArray[np.integer[Any]], list[str]]:
    """Each row's place (or `BLANK`) in a list of tidied values, some of which may have no row."""
    values = column.array
    if isinstance(values, pd.Categorical) and len(values.categories) <= len(values):
        return values.codes, [*map(tidy_value, values.categories.tolist())]
    codes, distinct = values.factorize()
    return codes, [*map(tidy_value, distinct.tolist())]


def as_categories(column: "pd.Series[Any]") -> Categories:
    """The column as codes into its keys, which are sorted so that row order changes nothing."""
    codes, distinct = pd.factorize(column)
    spellings = [tidy_value(value).strip() for value in distinct.tolist()]
    key_of = [category_key(spelling) for spelling in spellings]
    keys = sorted(set(key_of) - {""})
    place = {key: position for position, key in enumerate(keys)}
    label_of = dict(sorted(zip(key_of, spellings, strict=True), reverse=True))
    lookup = np.array([*(place.get(key, BLANK) for key in key_of), BLANK], dtype=np.int32)
    labels = [label_of[key] if label_of[key].lower() == key else key for key in keys]
    return Categories(lookup[codes], keys, labels)


def as_outcomes(y: ArrayLike | None, rows: int) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Whether each loan is bad, and the two classes, of which the second is bad."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    outcomes = column_or_1d(y, warn=True)
    if len(outcomes) != rows:
        raise InputError(f"X has {rows:,} rows and y has {len(outcomes):,}.")
    if pd.isna(outcomes).any():
        raise InputError("y contains NaN. Leave out the loans whose outcome is unknown.")
    classes = np.unique(outcomes)
    if len(classes) < 2:
        raise InputError("y has only one class. Both good and bad loans are needed.")
    target = type_of_target(classes, input_name="y", raise_unknown=True)
    if target != "binary":
        raise InputError(f"Only binary classification is supported. y is {target}; use 1 for bad.")
    if isinstance(classes[0], str) and tuple(map(category_key, classes)) not in _ORDERED_LABELS:
        first, second = map(str, classes)
        raise InputError(
            f"y holds {first!r} and {second!r}. Which is the bad loan? Pass y == {first!r} or"
            f" y == {second!r}, so that bad is True."
        )
    return outcomes == classes[1], classes


def as_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    """One weight for each row; ones where none are given."""
    if sample_weight is None:
        return np.ones(rows)
    weight = np.asarray(sample_weight, dtype=np.float64)
    if weight.shape != (rows,):
        raise InputError(f"sample_weight has shape {weight.shape}; it needs ({rows},).")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("Each sample weight must be a number, zero or more.")
    if not weight.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return weight
