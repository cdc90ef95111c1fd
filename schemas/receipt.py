"""The record of a file that was received."""

import datetime as dt

from oddsmith.schemas.records import Action, Record

FileSignature = tuple[int, int, int]
"""Size, and the times of the last write and change, which spare hashing an untouched file."""


class Receipt(Record):
    sequence: int
    """The order of arrival."""
    source: str
    """The file's name."""
    sha256: str
    signature: FileSignature
    received_at: dt.datetime
    rows: int
    columns: list[str]
    """Those whose cells are stored."""
    text_columns: list[str]
    id_column: str | None
    """As the contract named it at the time."""
    separator: str | None = None
    sheet: str | None = None
    notes: list[str] = []
    files: dict[str, str]
    """The SHA-256 of each file of cells."""
    not_stored: list[str] = []
    """What a format 1 store never kept of this file."""
    earlier_copy: bool = False
    """Format 1 stored a file again for each contract. The earlier ones only explain decisions."""
    withdrawn: Action | None = None

    @property
    def content(self) -> str:
        """Names the file whatever it was called. With a position, it stands in for a missing id."""
        return self.sha256[:12]
