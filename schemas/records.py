"""What every stored record has, and the records of the store as a whole."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

STORE_FORMAT = 2


class Record(BaseModel):
    """It is stored as JSON, with a `checksum` of the rest."""

    format: int = STORE_FORMAT


class StoreState(Record):
    revision: int = 0
    """Rises whenever something stored is taken back, so that a run under way starts again."""
    pruned_before: dt.date | None = None
    scorings: int = 0
    champions: int = 0
    actions: int = 0
    """With the two above, how many entries there are, so that a lost one is noticed."""


class Action(Record):
    """Something done to the stored data. It holds no applicant's id or value."""

    at: dt.datetime
    by: str
    action: Literal["accept", "withdraw", "erase", "prune"]
    reason: str
    file: str | None = None
    applicants: int | None = None
    rows: int | None = None


class Erased(Record):
    """Keeps the erased from coming back in a file that is sent again."""

    salt: str
    days: dict[str, dt.date] = {}
    """The day of each erasure, by the SHA-256 of the salt and the id."""


class Refusals(Record):
    files: dict[str, str] = {}
    """What was wrong with each inbox file that the last run refused."""
