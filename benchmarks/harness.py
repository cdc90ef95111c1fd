"""What the benchmarks share: data, timing and the table of results."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith import simulation

PUBLIC_SETS = ("german", "australian", "hmeq", "heloc", "taiwan", "gmsc", "lending_club")


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    result: Any


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, help="the folder of public credit data")
    arguments.add_argument("--rows", type=int, default=1_000_000, help="simulated rows")
    return arguments


def timed(work: Callable[[], Any], *, repeats: int = 1) -> Timing:
    """The fastest of `repeats` runs. Give both sides of a ratio the same number."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return Timing(*min(runs), result)


def simulated(rows: int, *, seed: int = 0) -> tuple[pd.DataFrame, NDArray[np.int8]]:
    """24 numeric and 6 categorical attributes, and the outcomes."""
    loans = simulation.simulate_portfolio(rows, seed=seed)
    others = [simulation.ID, simulation.DATE, simulation.PROTECTED, simulation.TARGET]
    return loans.drop(columns=others), loans[simulation.TARGET].to_numpy()


def public_set(data: Path, name: str) -> tuple[pd.DataFrame, NDArray[np.int8], NDArray[np.int64]]:
    """A set's attributes, its outcomes and each row's fixed fold."""
    loans = pd.read_parquet(data / "clean" / f"{name}.parquet")
    folds = pd.read_parquet(data / "folds" / f"{name}.parquet")["fold"].to_numpy()
    return loans.drop(columns=["bad", "date"], errors="ignore"), loans["bad"].to_numpy(), folds


def fold_masks(folds: NDArray[np.int64]) -> Iterator[NDArray[np.bool_]]:
    """The test rows of each fold."""
    return (folds == fold for fold in np.unique(folds))


def report_ratio(job: str, peer: str, ours: float, theirs: float, *, target: float) -> None:
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"{job:<34} ours {ours:8.3f} s   {peer:<24} {theirs:8.3f} s"
        f"   {ratio:6.1f}x (target {target:g}x, {verdict})",
        flush=True,
    )
