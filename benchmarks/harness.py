"""What the benchmarks share: data, timing and the table of results."""

import argparse
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from numpy.typing import NDArray

from oddsmith import simulation

PUBLIC_SETS = ("german", "australian", "hmeq", "heloc", "taiwan", "gmsc", "lending_club")
GOAL = 2
"""The ratio asked of every job that has no target of its own."""

FULL_SIZE = 1_000_000
HEADER = f"{'Job':<66}{'Ours: s':>9}{'Peak GB':>9}  {'Peer':<26}{'s':>9}{'Peak GB':>9}{'Ratio':>8}"

_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    cpu_seconds: float | None = None
    result: Any = None


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, help="the folder of public credit data")
    arguments.add_argument("--rows", type=int, default=FULL_SIZE, help="simulated rows")
    return arguments


def public_data_parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, required=True, help="the public credit data")
    arguments.add_argument("--sets", nargs="+", choices=PUBLIC_SETS, default=PUBLIC_SETS)
    return arguments


@contextmanager
def sampling(read: Callable[[], int]) -> Iterator[list[int]]:
    """The readings taken at the start, the end and ten times a second in between."""
    readings, ended = [read()], threading.Event()

    def keep_reading() -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            readings.append(read())

    thread = threading.Thread(target=keep_reading, daemon=True)
    thread.start()
    try:
        yield readings
    finally:
        ended.set()
        thread.join()
        readings.append(read())


def timed(work: Callable[[], Any], *, repeats: int = 1) -> Timing:
    """The fastest of `repeats` runs. The memory is the whole process's, inputs included."""
    runs, process = [], psutil.Process()
    with sampling(lambda: process.memory_info().rss) as memory:
        for _ in range(repeats):
            wall, cpu = time.perf_counter(), time.process_time()
            result = work()
            runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    seconds, cpu_seconds = min(runs)
    return Timing(seconds, max(memory), cpu_seconds, result)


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


def out_of_fold_auc(
    fit: Callable[[pd.DataFrame, NDArray[np.int8]], Any],
    X: pd.DataFrame,
    y: NDArray[np.int8],
    folds: NDArray[np.int64],
) -> float:
    from sklearn.metrics import roc_auc_score

    risk = np.empty(len(y))
    for test in fold_masks(folds):
        risk[test] = fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
    return float(roc_auc_score(y, risk))


def fold_masks(folds: NDArray[np.int64]) -> Iterator[NDArray[np.bool_]]:
    """The test rows of each fold."""
    return (folds == fold for fold in np.unique(folds))


def target_at(rows: int, target: float) -> float:
    """The library's targets are set at full size."""
    return target if rows >= FULL_SIZE else GOAL


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def report(
    job: str,
    ours: Timing,
    peer: str = "none",
    theirs: Timing | None = None,
    *,
    target: float = GOAL,
) -> None:
    """A row under `HEADER`."""
    line = f"{job:<66}{ours.seconds:9.3f}{ours.peak_bytes / 1e9:9.2f}  {peer:<26}"
    if theirs is not None:
        ratio = theirs.seconds / ours.seconds
        line += f"{theirs.seconds:9.3f}{theirs.peak_bytes / 1e9:9.2f}{ratio:8.2f}"
        line += f"  target {target:g}, {verdict(ratio >= target)}"
    print(line.rstrip(), flush=True)
