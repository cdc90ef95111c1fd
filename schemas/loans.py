"""The columns that a table of past loans has beside the lender's own."""

from typing import Literal

from pydantic import BaseModel

ModelKind = Literal["scorecard", "booster"]
MODEL_KINDS: tuple[ModelKind, ...] = ("scorecard", "booster")

LEAST_OF_EACH_CLASS, FEWEST_IN_A_PART = 10, 2
"""The good loans, and the bad, that training needs in all and on each side of a split."""

LOAN_ID = "_id"
"""The lender's id, or else the file's hash and the row's position."""
LOAN_DATE = "_date"
"""Absent where the contract has no date."""
BORROWER = "_borrower"
"""A number that one borrower's rows share. Absent where every loan stands alone."""
BAD = "_bad"
WEIGHT = "_weight"
PD: dict[ModelKind, str] = {"scorecard": "_pd_scorecard", "booster": "_pd_booster"}
"""Each model's PD, in a version's holdout and development sample."""


class OutcomeCounts(BaseModel):
    """Every row of the outcome files is counted under exactly one of these."""

    used: int = 0
    duplicates: int = 0
    """Said again with the same outcome."""
    corrections: int = 0
    """Replaced by a later record with another outcome."""
    unknown_ids: int = 0
    ambiguous: int = 0
    """Given with no date, for an id that has several loans."""
    not_yet_known: int = 0
    no_outcome: int = 0
    """Neither good, bad nor marked as not booked."""
    quarantined: int = 0
