"""Simulated files of several shapes, for the end-to-end benchmark."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from oddsmith import simulation


def standard(rows: int, bad_rate: float = 0.08) -> pd.DataFrame:
    return simulation.simulate_portfolio(rows, start=dt.date(2020, 1, 1), bad_rate=bad_rate)


def wide(rows: int) -> pd.DataFrame:
    """500 attributes: the extra ones are noisy echoes of the real ones."""
    loans, rng = standard(rows), np.random.default_rng(1)
    numbers = loans.drop(columns=simulation.TARGET).select_dtypes("number")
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


def write_loans(shape: str, rows: int, path: Path) -> None:
    table = pa.Table.from_pandas(SHAPES[shape](rows), preserve_index=False)
    if path.suffix == ".csv":
        dates = table[simulation.DATE].cast(pa.date32())
        csv.write_csv(table.set_column(1, simulation.DATE, dates), path)
    else:
        pq.write_table(table, path)
