"""Simulated files of several shapes.

python shapes.py SHAPE ROWS FOLDER SUFFIX
"""

import datetime as dt
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from harness import FULL_SIZE
from pyarrow import csv

from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio


def standard(rows: int, bad_rate: float = 0.08) -> pd.DataFrame:
    return simulate_portfolio(rows, start=dt.date(2020, 1, 1), bad_rate=bad_rate)


def wide(rows: int) -> pd.DataFrame:
    """500 attributes: the extra ones are noisy echoes of the real ones."""
    loans, rng = standard(rows), np.random.default_rng(1)
    numbers = loans.drop(columns=TARGET).select_dtypes("number")
    extra = {
        f"echo_{n}": (numbers.iloc[:, n % 24] * rng.lognormal(0, 1.5, rows)).round(1)
        for n in range(470)
    }
    return pd.concat([loans, pd.DataFrame(extra)], axis=1)


def text(rows: int) -> pd.DataFrame:
    """26 of the 30 attributes are words."""
    loans = standard(rows)
    for name in loans.select_dtypes("float").columns[4:]:
        band = pd.qcut(loans[name], 12, labels=False, duplicates="drop")
        loans[name] = band.map(lambda n: f"band {chr(97 + int(n))}", na_action="ignore")
    return loans


def categories(rows: int) -> pd.DataFrame:
    """One attribute has 10,000 categories, which refine the regions."""
    loans = standard(rows)
    office = pd.Series(np.random.default_rng(1).integers(0, 500, rows)).astype("str")
    return loans.assign(region=loans["region"].astype("str") + "-" + office)


SHAPES: dict[str, Callable[[int], pd.DataFrame]] = {
    "standard": standard,
    "wide": wide,
    "text": text,
    "categories": categories,
    "rare": lambda rows: standard(rows, bad_rate=0.005),
}


def write_files(shape: str, rows: int, folder: Path, suffix: str) -> None:
    """Two years of past loans, and the applications and outcomes of two more, as many again."""
    loans = SHAPES[shape](rows)
    _write(loans, folder / f"loans.{suffix}")
    if rows > FULL_SIZE:
        _write(loans.iloc[:: rows // FULL_SIZE], folder / "sample.parquet")
    loans[ID], loans[DATE] = "N" + loans[ID], loans[DATE] + pd.DateOffset(years=2)
    _write(loans.drop(columns=TARGET), folder / f"applications.{suffix}")
    _write(loans[[ID, TARGET]], folder / f"outcomes.{suffix}")


def _write(loans: pd.DataFrame, path: Path) -> None:
    table = pa.Table.from_pandas(loans, preserve_index=False)
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    elif DATE in loans:
        csv.write_csv(table.set_column(1, DATE, table[DATE].cast(pa.date32())), path)
    else:
        csv.write_csv(table, path)
    # The inbox waits to see whether a file that has only just been written still grows.
    os.utime(path, (0, time.time() - 3600))


if __name__ == "__main__":
    write_files(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
