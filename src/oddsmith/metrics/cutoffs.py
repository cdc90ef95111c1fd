"""What each cut-off would do, and the cut-off that meets a target."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from oddsmith.common.errors import InputError


def cutoff_table(
    pds: ArrayLike, bad: ArrayLike, *, sample_weight: ArrayLike | None = None, cost_ratio: float = 1
) -> pd.DataFrame:
    """A row for each distinct `cutoff_pd`, strictest first.

    `type_1_error` is the share of bads approved and `type_2_error` the share of goods declined.
    `expected_cost` is per applicant: a declined good costs 1 and an approved bad `cost_ratio`.
    `bad` may hold PDs in place of outcomes, which gives the table that the model expects.
    """
    cutoffs, tie = np.unique(np.asarray(pds, dtype=float), return_inverse=True)
    weight = np.ones(len(tie)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    approved = np.cumsum(np.bincount(tie, weight))
    bads = np.cumsum(np.bincount(tie, weight * np.asarray(bad, dtype=float)))
    goods = approved - bads
    return pd.DataFrame(
        {
            "cutoff_pd": cutoffs,
            "approval_rate": approved / approved[-1],
            "bad_rate": bads / approved,
            "type_1_error": bads / bads[-1],
            "type_2_error": 1 - goods / goods[-1],
            "expected_cost": (cost_ratio * bads + goods[-1] - goods) / approved[-1],
        }
    )


def cutoff_for_approval_rate(table: pd.DataFrame, rate: float) -> float:
    """The strictest cut-off that passes at least this share."""
    return float(table.loc[table["approval_rate"] >= rate - 1e-12, "cutoff_pd"].iloc[0])


def cutoff_for_bad_rate(table: pd.DataFrame, rate: float) -> float:
    """The loosest cut-off whose approvals have at most this bad rate."""
    within = table.loc[table["bad_rate"] <= rate, "cutoff_pd"]
    if within.empty:
        raise InputError(
            f"decisions.bad_rate is {rate:g}, but even the safest applicants have a bad rate of"
            f" {table['bad_rate'].min():.4f}. Raise it."
        )
    return float(within.iloc[-1])


def cutoff_for_cost_ratio(cost_ratio: float) -> float:
    """The PD at which approving and declining have the same expected cost."""
    return 1 / (1 + cost_ratio)
