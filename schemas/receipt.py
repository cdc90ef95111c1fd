"""The record of a file that was received."""

import datetime as dt

from pydantic import BaseModel

from oddsmith.schemas.records import Action, Record

FileSignature = tuple[int, int, int]
"""Size, and the times of the last write and change, which spare hashing an untouched file."""


class Finding(BaseModel):
    pattern: str
    """What kind of break it is."""
    subjects: list[str] = []
    """The columns, or the words, that it is about."""
    words: str


class Hold(BaseModel):
    """Why a file looks broken."""

    findings: list[Finding]
    decisions_changed: int | None = None
    """Roughly how many would differ if the broken columns looked as they did before."""
    told: bool = False
    """People have been notified."""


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
    cleared: bool = True
    """It has passed the gate, or was accepted. No other file is scored, measured or trained on."""
    provisional: bool = False
    """The gate had too little to judge it by, and will look again."""
    sound: list[str] = []
    """The attributes that the gate found sound, or that a person accepted."""
    reversals: int = 0
    """The known outcomes that it changed, too few to hold it."""
    hold: Hold | None = None
    accepted: Action | None = None
    withdrawn: Action | None = None
    replaced_by: str | None = None
    """The sound file whose arrival withdrew this held one."""

    @property
    def is_held(self) -> bool:
        return self.hold is not None and not (self.cleared or self.withdrawn)

    @property
    def state(self) -> str:
        if self.withdrawn:
            return "held, then replaced" if self.replaced_by else "withdrawn"
        if not self.cleared:
            return "held" if self.hold else "not yet checked"
        return "accepted" if self.accepted else "in use"

    @property
    def content(self) -> str:
        """Names the file whatever it was called. With a position, it stands in for a missing id."""
        return self.sha256[:12]
