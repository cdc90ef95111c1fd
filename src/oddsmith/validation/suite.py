"""A version's profile as a Great Expectations suite, under the lender's own column names."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.schemas.profile import ColumnProfile, Profile
from oddsmith.validation.profile import BLANK, OTHER, atoms_of, far_limits, is_count

Suite = dict[str, Any]

# A sound file of a few thousand rows from the same population stays within these.
_SHARE_LEEWAY, _FAR_LEEWAY = 0.05, 0.015
_LEAST_SHARE, _MOST_SHARES = 0.02, 15
_FEW_VALUES = 12


def suite_of(profile: Profile, name: str) -> Suite:
    """In the form of `ExpectationSuite.to_json_dict`."""
    expectations = [
        {
            "type": f"expect_column_{kind}",
            "kwargs": {"column": column, **kwargs},
            "description": why,
        }
        for column, one in profile.columns.items()
        for kind, kwargs, why in _expectations(one)
    ]
    return {"name": name, "expectations": expectations}


def as_the_suite_reads(rows: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """Categories in the suite's own spelling, and declared words as blanks."""
    columns = {}
    for name, one in profile.columns.items():
        atoms = pd.Series(atoms_of(rows[name], one), rows.index)
        spelt = atoms.astype(object).map(one.labels | {OTHER: "(another)"})
        columns[name] = (rows[name] if one.is_number else spelt).mask(atoms == BLANK)
    return pd.DataFrame(columns)


def _expectations(profile: ColumnProfile) -> Iterator[tuple[str, dict[str, Any], str]]:
    filled = 1 - profile.shares[BLANK]
    bounds = {
        "min_value": _share(filled - _SHARE_LEEWAY),
        "max_value": _share(filled + _SHARE_LEEWAY),
    }
    yield "proportion_of_non_null_values_to_be_between", bounds, f"{1 - filled:.1%} were blank."
    if filled <= 0:
        return
    shares: dict[Any, float] = {
        profile.labels.get(key) or float(key): share / filled
        for key, share in profile.shares.items()
        if key != BLANK
    }
    if not profile.is_number:
        known = {"value_set": list(shares), "mostly": _share(sum(shares.values()) - _FAR_LEEWAY)}
        yield "values_to_be_in_set", known, "The categories that were seen."
    elif profile.limits:
        codes, (low, high) = sum(shares.values()), far_limits(profile)
        within = {
            "min_value": low,
            "max_value": high,
            "mostly": _share(1 - codes - _FAR_LEEWAY - min(codes, _SHARE_LEEWAY)),
        }
        yield "values_to_be_between", within, "Beyond these, a number is far from any seen."
        if is_count(profile):
            whole = [*range(int(low), int(high) + 1), *shares]
            yield "values_to_be_in_set", {"value_set": whole, "mostly": 1 - _FAR_LEEWAY}, "A count."
        known_values = np.array([*profile.quantiles, *shares])
        weights = np.array(
            [(1 - codes) / len(profile.quantiles)] * len(profile.quantiles) + [*shares.values()]
        )
        deciles = np.arange(1, 10) / 10
        ends = [
            np.quantile(known_values, deciles + side, weights=weights, method="inverted_cdf")
            for side in (-_SHARE_LEEWAY, _SHARE_LEEWAY)
        ]
        # The profile's figures are rounded.
        ranges = [
            [_short(a - 1e-4 * abs(a)), _short(b + 1e-4 * abs(b))]
            for a, b in zip(*ends, strict=True)
        ]
        stated = {"quantile_ranges": {"quantiles": deciles.tolist(), "value_ranges": ranges}}
        yield "quantile_values_to_be_between", stated, "Where each decile lay, give or take."
        values, counts = np.unique(profile.quantiles, return_counts=True)
        if len(values) <= _FEW_VALUES and (values == values.round()).all():
            shares |= dict(zip(values.tolist(), counts / counts.sum() * (1 - codes), strict=True))
    for value, share in sorted(shares.items(), key=lambda item: -item[1])[:_MOST_SHARES]:
        if share >= _LEAST_SHARE:
            least = {"value_set": [value], "mostly": _share(max(share - _SHARE_LEEWAY, share / 2))}
            yield "values_to_be_in_set", least, f"{share:.1%} of the filled cells held {value}."


def _share(share: float) -> float:
    return round(float(np.clip(share, 0, 1)), 3)


def _short(number: float) -> float:
    return float(f"{number:.6g}")
