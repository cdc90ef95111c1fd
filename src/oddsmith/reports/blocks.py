"""A summary as lines and tables, which the terminal and Prefect's artifacts each draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Line:
    text: str
    tone: Literal["plain", "heading", "warning"] = "plain"


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    numeric: Sequence[int] = ()
    """The positions of the columns to align on the right."""


Block = Line | Table
