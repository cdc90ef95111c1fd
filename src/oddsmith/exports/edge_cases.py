"""Made-up applicants on which another system is likeliest to disagree with the engine."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from oddsmith.engine.engine import Engine
from oddsmith.exports.card import Attribute

Cells = Callable[[Attribute], list[str]]
"""The values to try in an attribute."""
_Item = TypeVar("_Item")

_MOST_ROWS, _MOST_TRIED, _FAR = 40, 8, 1e12
_FORMATTED = ("$90", "1,230", "5-")
"""The engine reads these, and an export gives them no score."""
_UNREADABLE = ("abc", "12abc", "1.2.3", "1e", "inf")


def as_written(attribute: Attribute) -> list[str]:
    """Text, for the database to trim, compare and parse."""
    if attribute.bins.kind == "number":
        words = [form for word in attribute.bins.words for form in (word, word.upper())]
        return [*as_doubles(attribute), *words, "", "N/A", " 1E0 ", *_FORMATTED, *_UNREADABLE]
    # A collation that ignores accents would take the second form for the category itself.
    forms: list[Callable[[str], str]] = [
        str.upper,
        _other_accents,
        "\t{}\xa0".format,
        "{}.0".format,
    ]
    keys = sorted(attribute.bins.categories, key=str.isascii)
    return [*_spread(keys), *(f(key) for key in keys[:4] for f in forms), "", "?", "Never seen"]


def as_doubles(attribute: Attribute) -> list[str]:
    """Numbers on the cuts and the contract's limits, and next to them."""
    bins, column = attribute.bins, attribute.column
    if bins.kind == "category":
        return _spread(list(bins.categories), _MOST_ROWS)
    limits = [end for end in ((column.min, column.max) if column else ()) if end is not None]
    edges = [*_spread(bins.cuts), *limits]
    beside = [math.nextafter(cut, -math.inf) for cut in _spread(bins.cuts)]
    beside += [end + step for end in limits for step in (-1, 1)]
    return [
        repr(float(n))
        for n in (0, _FAR, -_FAR, *edges, *beside, *bins.codes)
        if _any_database_holds(n)
    ]


def as_singles(attribute: Attribute) -> list[str]:
    """Numbers that single precision holds to every digit, such as 0.22."""
    if attribute.bins.kind == "category":
        return _spread(list(attribute.bins.categories))
    cuts = [cut for cut in attribute.bins.cuts if _any_database_holds(cut)]
    return [f"{cut:.6g}" for cut in (0, *_spread(cuts))]


def edge_cases(
    engine: Engine, attributes: Sequence[Attribute], cells: Cells
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The applicants, as text or None, and the results that an export should give them."""
    data = engine.contract.data.model_copy(update={"decimal": "."})
    engine = replace(engine, contract=engine.contract.model_copy(update={"data": data}))
    blank: dict[str, str | None] = {one.name: None for one in attributes}
    numbers = [one.name for one in attributes if one.bins.kind == "number"]

    def decided(rows: Sequence[dict[str, str | None]]) -> tuple[pd.DataFrame, pd.DataFrame]:
        table = pd.DataFrame(rows, dtype=object)
        return table, engine.score(
            table.replace({n: dict.fromkeys(_FORMATTED, "?!") for n in numbers})
        )

    # A refused value would hide the rest of its row, so each has a row to itself.
    tried = [(one.name, cell) for one in attributes for cell in cells(one)]
    _, alone = decided([blank | {name: cell} for name, cell in tried])
    sound: dict[str, list[str | None]] = {name: [None] for name in blank}
    refused = []
    for (name, cell), score in zip(tried, alone["score"], strict=True):
        if math.isnan(score):
            refused.append(blank | {name: cell})
        else:
            sound[name].append(cell)
    rng, count = np.random.default_rng(0), max(map(len, sound.values()))
    picks = {name: rng.permutation(count) % len(options) for name, options in sound.items()}
    rows = [{name: sound[name][picks[name][row]] for name in sound} for row in range(count)]
    return decided([*rows, *_spread(refused, _MOST_ROWS)])


def _spread(items: Sequence[_Item], most: int = _MOST_TRIED) -> list[_Item]:
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


def _any_database_holds(number: float) -> bool:
    return number == 0 or 1e-30 < abs(number) < 1e30


def _other_accents(key: str) -> str:
    apart = unicodedata.normalize("NFD", key)
    bare = "".join(letter for letter in apart if not unicodedata.combining(letter))
    return bare if bare != apart else key.translate(str.maketrans("aeiou", "áéíóú"))
