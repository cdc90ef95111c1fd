"""What validation found in one file. It holds counts and row numbers, and no cell's value."""

from pydantic import BaseModel


class Failure(BaseModel):
    column: str
    check: str
    rows: int
    first_row: int


class ValidationSummary(BaseModel):
    source: str
    rows_in: int
    rows_quarantined: int
    failures: list[Failure]
    notes: list[str] = []

    @property
    def rows_used(self) -> int:
        return self.rows_in - self.rows_quarantined
