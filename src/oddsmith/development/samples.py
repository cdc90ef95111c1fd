"""Tables of past loans on disk, as the fitting tasks read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from oddsmith.common.keys import Hashes, recurring_borrowers
from oddsmith.schemas.loans import BAD, BORROWER, LOAN_ID, WEIGHT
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
    """Each loan's borrower; None where every loan stands alone."""

    @classmethod
    def of(cls, frame: pd.DataFrame, attributes: Sequence[str]) -> "LoanTable":
        return cls(
            frame[list(attributes)],
            frame[BAD].to_numpy(),
            frame[WEIGHT].to_numpy(),
            recurring_borrowers(borrower_ids(frame)),
        )

    @classmethod
    def read(cls, path: Path, attributes: Sequence[str]) -> "LoanTable":
        frame = tables.read_frame(path, [*attributes, borrower_column(path), BAD, WEIGHT])
        loans = cls.of(frame, attributes)
        del frame
        pa.default_memory_pool().release_unused()
        return loans


def borrower_column(path: Path) -> str:
    """The column of a table of loans that `borrower_ids` needs."""
    return BORROWER if BORROWER in pq.read_schema(path).names else LOAN_ID


def borrower_ids(frame: pd.DataFrame) -> "pd.Series[str]":
    """Text that one borrower's rows share."""
    return frame[BORROWER].astype("str") if BORROWER in frame else frame[LOAN_ID]
