"""Describe each attribute of a table in a few numbers, which later files are set against."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import NO_ANSWER_CODE, category_key, with_truth_spellings
from oddsmith.common.columns import as_categories
from oddsmith.schemas.contract import Column
from oddsmith.schemas.profile import ColumnProfile, Profile

BLANK, OTHER = "", "\0other"
_QUANTILES, _MOST_CATEGORIES, _PARTNERS = 400, 200, 3
_LEAST_PARTNER, _WILD, _LARGEST_COUNT = 0.15, 0.005, 30


def build_profile(rows: pd.DataFrame, columns: Mapping[str, Column], pds: Floats) -> Profile:
    """`pds` are the rows' own."""
    profiles = {name: describe(rows[name], column) for name, column in columns.items()}
    for name, profile in profiles.items():
        if profile.labels:
            risks = pd.Series(pds).groupby(pd.Series(atoms_of(rows[name], profile))).mean()
            profile.risks = {
                str(key): _rounded(risk) for key, risk in risks.items() if key != OTHER
            }
    ranks = ranks_of(rows, profiles)
    names, products = list(profiles), ranks.T @ ranks / len(rows)
    for place, profile in enumerate(profiles.values()):
        closeness = np.abs(products[place]) * (np.arange(len(names)) != place)
        partners = [
            at for at in np.argsort(-closeness)[:_PARTNERS] if closeness[at] >= _LEAST_PARTNER
        ]
        if partners:
            weights = np.linalg.lstsq(
                products[np.ix_(partners, partners)], products[place, partners]
            )[0]
            profile.partners = {
                names[at]: _rounded(w) for at, w in zip(partners, weights, strict=True)
            }
    for name, fit in agreements(rows, profiles).items():
        profiles[name].agreement = _rounded(fit)
    return Profile(rows=len(rows), columns=profiles)


def describe(values: pd.Series, column: Column) -> ColumnProfile:
    if column.type == "category":
        found = as_categories(values)
        counts = np.bincount(found.codes + 1, minlength=len(found.keys) + 1) / len(values)
        common = np.argsort(-counts[1:], kind="stable")[:_MOST_CATEGORIES]
        shares = {BLANK: counts[0]} | {found.keys[at]: counts[at + 1] for at in common}
        labels = {BLANK: BLANK} | {found.keys[at]: found.labels[at] for at in common}
        return ColumnProfile(
            shares={key: _rounded(share) for key, share in shares.items()}, labels=labels
        )
    spec = column.spec()
    codes = (*spec.special_numbers, *spec.no_answer_codes, *spec.no_information_codes)
    profile = ColumnProfile(
        shares=dict.fromkeys(
            [BLANK, *(category_key(float(c)) for c in codes if c > NO_ANSWER_CODE)], 0
        )
    )
    atoms = atoms_of(values, profile)
    profile.shares = {key: _rounded(float(np.mean(atoms == key))) for key in profile.shares}
    if len(numbers := values.to_numpy(float)[atoms == OTHER]):
        places = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        profile.quantiles = list(map(_rounded, np.quantile(numbers, places, method="inverted_cdf")))
        profile.limits = limits_of(
            float(numbers.min()), float(np.median(numbers)), float(numbers.max())
        )
    return profile


def atoms_of(values: pd.Series, profile: ColumnProfile) -> "pd.Categorical[str]":
    """Each row's key among the profile's `shares`, or `OTHER`. A declared word counts as blank."""
    keys = pd.Index([*profile.shares, OTHER])
    if profile.is_number:
        numbers = values.to_numpy(float)
        codes = np.where(np.isfinite(numbers) & (numbers > NO_ANSWER_CODE), len(keys) - 1, 0)
        for place, key in list(enumerate(profile.shares))[1:]:
            codes[numbers == float(key)] = place
    else:
        found = as_categories(values)
        places = with_truth_spellings({key: place for place, key in enumerate(profile.shares)})
        codes = np.array([*(places.get(key, len(keys) - 1) for key in found.keys), 0])[found.codes]
    return pd.Categorical.from_codes(codes, keys)


def ranks_of(rows: pd.DataFrame, profiles: Mapping[str, ColumnProfile]) -> Floats:
    """Standardised ranks within these rows, with zero for a blank or a code. Drift leaves them
    be."""
    ranks = np.zeros((len(rows), len(profiles)))
    for place, (name, profile) in enumerate(profiles.items()):
        atoms = pd.Series(atoms_of(rows[name], profile), rows.index)
        order = (
            rows[name].where(atoms == OTHER)
            if profile.is_number
            else atoms.map(profile.risks).astype(float)
        )
        rank = order.rank()
        if rank.nunique() > 1:
            centred = (rank - rank.mean()).fillna(0).to_numpy()
            ranks[:, place] = centred / centred.std()
    return ranks


def agreements(rows: pd.DataFrame, profiles: Mapping[str, ColumnProfile]) -> dict[str, float]:
    """How well each attribute goes with its partners in these rows, where both vary."""
    ranks, found = dict(zip(profiles, ranks_of(rows, profiles).T, strict=True)), {}
    for name, profile in profiles.items():
        predicted = sum(
            (weight * ranks[other] for other, weight in profile.partners.items()),
            np.zeros(len(rows)),
        )
        if predicted.any() and ranks[name].any():
            found[name] = float(np.corrcoef(predicted, ranks[name])[0, 1])
    return found


def far_limits(profile: ColumnProfile) -> tuple[float, float]:
    """For a whole file. A few wild values in development do not widen them, as they do `limits`."""
    if not (known := profile.quantiles):
        return np.inf, -np.inf
    low, middle, high = np.quantile(known, [_WILD, 0.5, 1 - _WILD], method="nearest").tolist()
    return limits_of(low, middle, high) if low < high else profile.limits or (low, high)


def is_count(profile: ColumnProfile) -> bool:
    known = np.array(profile.quantiles)
    return bool(len(known) and (known % 1 == 0).all() and np.ptp(known) <= _LARGEST_COUNT)


def limits_of(low: float, middle: float, high: float) -> tuple[float, float]:
    """A long tail, such as income's, gets up to four times its length again."""

    def reach(end: float, other: float) -> float:
        tail = max(abs(end - middle), abs(end - other) / 4) or abs(end) or 1
        return tail * (min(max(abs(end / middle) - 0.7, 0.5), 4) if middle else 4)

    below = low - reach(low, high)
    return float(f"{max(below, 0) if low >= 0 else below:.3g}"), float(
        f"{high + reach(high, low):.3g}"
    )


def _rounded(number: float) -> float:
    return float(f"{number:.5g}")
