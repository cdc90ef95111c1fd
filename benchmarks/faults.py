"""Upstream mistakes in a file of applications."""

import numpy as np
import pandas as pd


def some(rng, values, share):
    return rng.random(len(values)) < share


def part(share, change):
    return lambda v, rng: v.mask(some(rng, v, share), change(v, rng))


def numbers(change):
    return lambda v, rng: pd.Series(change(v, rng), v.index, dtype=float)


def renamed(v, rng):
    return v.map(lambda word: f"{word}_2", na_action="ignore")


def rotated(v, rng):
    """Each code takes the meaning of the next commonest."""
    codes = list(v.value_counts().index)
    return v.map(dict(zip(codes, codes[1:] + codes[:1], strict=True)))


def shuffled(v, rng):
    return pd.Series(rng.permutation(v.to_numpy()), v.index)


def blank(v, rng):
    return v.mask(v.notna())


def fixed(value):
    return numbers(lambda v, rng: value)


def times(factor):
    return lambda v, rng: v * factor


OF_NUMBERS = {
    "all 0": fixed(0),
    "all 9999": fixed(9999),
    "all -1": fixed(-1),
    "all blank": blank,
    "all the mean": numbers(lambda v, rng: v.mean()),
    "all the first row's": numbers(lambda v, rng: v.iloc[0]),
    "a third 0": part(1 / 3, fixed(0)),
    "a tenth 99999": part(0.1, fixed(99999)),
    "half blank": part(0.5, blank),
    "a fifth blank": part(0.2, blank),
    "half the median": part(0.5, numbers(lambda v, rng: v.median())),
    "blanks as 0": lambda v, rng: v.fillna(0),
    "zeros as blanks": lambda v, rng: v.mask(v == 0),
    "in cents": times(100),
    "as fractions": times(0.01),
    "in thousands": times(0.001),
    "monthly for yearly": times(1 / 12),
    "yearly for monthly": times(12),
    "a third in cents": part(1 / 3, times(100)),
    "half as fractions": part(0.5, times(0.01)),
    "sign lost or added": times(-1),
    "logarithms": lambda v, rng: np.log1p(v.abs()),
    "standardised": lambda v, rng: (v - v.mean()) / v.std(),
    "last digit cut": lambda v, rng: v // 10,
    "capped at the median": lambda v, rng: v.clip(upper=v.median()),
    "as a flag": lambda v, rng: (v > v.median()).astype(float),
    "scale reversed": lambda v, rng: v.max() + v.min() - v,
    "rows out of step": shuffled,
}
OF_CATEGORIES = {
    "codes renamed": renamed,
    "codes as numbers": lambda v, rng: pd.Series(100 + pd.factorize(v)[0], v.index).astype(str),
    "the commonest code renamed": lambda v, rng: v.mask(v == v.mode().iloc[0], "ZZ"),
    "half in another system's codes": part(0.5, renamed),
    "all one code": lambda v, rng: pd.Series(rng.choice(v.dropna().unique()), v.index),
    "all UNKNOWN": lambda v, rng: pd.Series("UNKNOWN", v.index),
    "category blank": blank,
    "codes moved by one": rotated,
}


def swapped(rows, name, other):
    return rows.assign(**{name: rows[other], other: rows[name]})


def copied(rows, name, other):
    return rows.assign(**{name: rows[other]})


OF_PAIRS = {"two columns swapped": swapped, "another column's values": copied}


def spoiled(rows, attributes, kind, rng):
    """The rows with that mistake in one of the attributes; None if none can have it."""
    is_number = {name: rows[name].dtype.kind == "f" for name in attributes}
    able = [
        name for name in attributes if kind in OF_PAIRS or is_number[name] == (kind in OF_NUMBERS)
    ]
    if not able:
        return None
    name = rng.choice(able)
    if kind not in OF_PAIRS:
        return rows.assign(**{name: (OF_NUMBERS | OF_CATEGORIES)[kind](rows[name], rng)})
    others = [other for other in is_number if other != name and is_number[other] == is_number[name]]
    return OF_PAIRS[kind](rows, name, rng.choice(others)) if others else None


KINDS = [*OF_NUMBERS, *OF_CATEGORIES, *OF_PAIRS]
