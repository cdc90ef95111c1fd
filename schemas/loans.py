"""The columns that a table of past loans has beside the lender's own."""

from typing import Literal

ModelKind = Literal["scorecard", "booster"]
MODEL_KINDS: tuple[ModelKind, ...] = ("scorecard", "booster")

LOAN_ID = "_id"
"""The lender's id, or else the file's hash and the row's position."""
LOAN_DATE = "_date"
"""Absent where the contract has no date."""
BAD = "_bad"
WEIGHT = "_weight"
PD: dict[ModelKind, str] = {"scorecard": "_pd_scorecard", "booster": "_pd_booster"}
"""Each model's PD, in a version's holdout and development sample."""
