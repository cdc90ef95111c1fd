"""Tables of past loans on disk, as the fitting tasks read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.common.keys import Hashes, recurring_borrowers
from oddsmith.schemas.loans import BAD, LOAN_ID, WEIGHT
from oddsmith.schemas.version import SplitSummary
from oddsmith.store import tables


@dataclass(frozen=True)
class Samples:
    """The holdout is a file of its own, which no fitting task is given."""

    fitting: Path
    reserve: Path | None
    """Development loans kept from fitting, on which the served model is chosen."""
    holdout: Path
    attributes: list[str]
    left_out: dict[str, str]
    summary: SplitSummary


@dataclass(frozen=True)
class LoanTable:
    X: pd.DataFrame
    bad: NDArray[np.int8]
    weight: NDArray[np.float64]
    groups: Hashes | None
    """Each loan's borrower; None where no id recurs."""

    @classmethod
    def of(cls, frame: pd.DataFrame, attributes: Sequence[str]) -> "LoanTable":
        return cls(
            frame[list(attributes)],
            frame[BAD].to_numpy(),
            frame[WEIGHT].to_numpy(),
            recurring_borrowers(frame[LOAN_ID]),
        )

    @classmethod
    def read(cls, path: Path, attributes: Sequence[str]) -> "LoanTable":
        frame = tables.read_frame(path, [*attributes, LOAN_ID, BAD, WEIGHT])
        loans = cls.of(frame, attributes)
        del frame
        pa.default_memory_pool().release_unused()
        return loans
