"""The record of a file that was read and validated."""

import datetime as dt

from pydantic import BaseModel

from oddsmith.schemas.validation import ValidationSummary

Stamp = tuple[int, int, int]
"""Size, and the times of the last write and change, which spare hashing an untouched file."""


class Receipt(BaseModel):
    format: int
    sequence: int
    """The order of arrival."""
    sha256: str
    stamp: Stamp
    contract_hash: str
    id_column: str | None
    date_column: str | None
    target_column: str
    received_at: dt.datetime
    validation: ValidationSummary
    quarantine: str | None
    """The file of failing rows, from the project's folder."""

    @property
    def source(self) -> str:
        return self.validation.source
