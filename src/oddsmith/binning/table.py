"""The figures of each level, and the table that shows them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.levels import AttributeBins
from oddsmith.common.arrays import Floats


@dataclass(frozen=True)
class LevelFigures:
    """One entry for each level. Counts are rows; the rest allows for sample weights."""

    count: Floats
    bads: Floats
    bad_rate: Floats
    """Zero for an empty level, which the table shows as blank."""
    woe: Floats
    iv: Floats

    @classmethod
    def of(cls, tally: Tally, woe: Floats, outcomes: Outcomes) -> Self:
        bads = tally.bads * outcomes.given_odds_factor
        rate = bads / np.where(tally.rows > 0, bads + tally.goods, 1)
        return cls(tally.rows, tally.bad_rows, rate, woe, tally.iv(outcomes))

    def to_dict(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{name: np.array(values, dtype=float) for name, values in stored.items()})


def level_table(
    bins: Mapping[str, AttributeBins], figures: Mapping[str, LevelFigures]
) -> pd.DataFrame:
    """A row for each level of each attribute."""
    levels = [(one, label) for one in bins.values() for label in one.labels]
    count, bads, bad_rate, woe, iv = (
        np.concatenate([[], *(getattr(figures[name], figure) for name in bins)])
        for figure in ("count", "bads", "bad_rate", "woe", "iv")
    )
    return pd.DataFrame(
        {
            "attribute": pd.array([one.name for one, _ in levels], dtype="str"),
            "level": pd.array([label for _, label in levels], dtype="str"),
            "count": count.astype(np.int64),
            "bads": bads.astype(np.int64),
            "bad_rate": np.where(count > 0, bad_rate, np.nan),
            "being_good": np.exp(woe),
            "woe": woe,
            "iv": iv,
            "pure": (count > 0) & ((bads == 0) | (bads == count)),
            "hand_edited": np.array([bool(one.edits) for one, _ in levels], dtype=bool),
        }
    )
