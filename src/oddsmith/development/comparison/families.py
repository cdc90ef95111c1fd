"""The families that can be compared, and how many loans each can learn from in good time."""

from collections.abc import Iterable

from oddsmith.common.errors import InputError
from oddsmith.schemas.comparison import FAMILIES, Family

LEAST_LOANS = 200

_COMPARED_LOANS, _TUNING_LOANS = 100_000, 1_500
_FITTING_LOANS: dict[Family, int] = {"adaboost": 5_000, "perceptron": 20_000, "svm": 3_000}
_ATTRIBUTES_AT_FULL_SIZE = 40


def families_named(names: Iterable[str]) -> list[Family]:
    """In the usual order; all of them where none is named."""
    wanted = {name.strip().lower() for name in names} - {""}
    if unknown := sorted(wanted.difference(FAMILIES)):
        raise InputError(f"{unknown[0]} is not a family. Choose from {', '.join(FAMILIES)}.")
    return [family for family in FAMILIES if family in wanted or not wanted]


def most_compared(attributes: int) -> int:
    return _for_width(_COMPARED_LOANS, attributes)


def most_for_tuning(attributes: int) -> int:
    return _for_width(_TUNING_LOANS, attributes)


def most_for_fitting(family: Family, attributes: int) -> int | None:
    """None for a family that scales."""
    return _for_width(_FITTING_LOANS[family], attributes) if family in _FITTING_LOANS else None


def _for_width(loans: int, attributes: int) -> int:
    """A wide table gets fewer rows, so that the time taken stays about the same."""
    fewer = loans * _ATTRIBUTES_AT_FULL_SIZE // max(attributes, _ATTRIBUTES_AT_FULL_SIZE)
    return max(fewer, 1_000)
