"""The cost of a daily monitoring run, on a book of `--rows` simulated loans and on a tenth of it.

Each book has 24 monthly cohorts, of which 12 are mature, and both get days of the same size. An
ordinary day brings new applications and the outcomes of loans a year old. A scattered day also
corrects a few outcomes in every mature cohort. The time is that of the measuring stage, from the
stored files to the history's tables: it leaves out start-up, validation and the report.
"""

import datetime as dt
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
from doors import ODDSMITH, through_command
from harness import Timing, parser, timed

from oddsmith import load_version
from oddsmith.monitoring.measuring import measure_cohorts
from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio
from oddsmith.store.project import Project

COHORTS, DAY_ROWS, CORRECTIONS = 24, 1_000, 100
START, FIRST_RUN = dt.date(2022, 1, 1), dt.date(2023, 12, 31)


def oddsmith(project: Path, *arguments: object) -> None:
    through_command(ODDSMITH, *arguments, "--project", project)


def loans_from(start: dt.date, rows: int, months: int) -> pd.DataFrame:
    loans = simulate_portfolio(rows, months=months, start=start, seed=start.toordinal())
    return loans.assign(**{ID: f"{start}-" + loans[ID]})


def run_on(day: dt.date, project: Path, applications: pd.DataFrame, ended: pd.DataFrame) -> Timing:
    for kind, rows in (
        ("applications", applications.drop(columns=TARGET)),
        ("outcomes", ended[[ID, TARGET]]),
    ):
        rows.to_parquet(path := project / "inbox" / kind / f"{day}.parquet", index=False)
        os.utime(path, (0, path.stat().st_mtime - 60))
    oddsmith(project, "score")
    # No champion existed on that day, so this takes the outcomes in and measures nothing.
    oddsmith(project, "monitor", "--as-of", "2000-01-01")
    timing = timed(lambda: measure_cohorts.fn(Project.open(project), day, [], {}))
    if sum(period["auc"] is not None for period in timing.result.periods) < 2:
        sys.exit("Too few cohorts were measured. Raise --rows.")
    return timing


def runs(project: Path, rows: int) -> dict[str, Timing]:
    loans_from(dt.date(2020, 1, 1), 20_000, 6).to_parquet(past := project / "past.parquet")
    oddsmith(project, "init", past, "--target", TARGET, "--bad", 1, "--id", ID, "--date", DATE)
    oddsmith(project, "train")
    # Load the models and the compiled kernels before any clock starts.
    load_version(project).levels(pd.read_parquet(past))

    book = loans_from(START, rows, COHORTS)
    ended, waiting = book[book[DATE] < "2023"], book[book[DATE] >= "2023"]
    timings = {"first run": run_on(FIRST_RUN, project, book, ended)}
    corrected = ended.sample(CORRECTIONS, random_state=0)
    corrected[TARGET] = 1 - corrected[TARGET]
    for number, (name, late) in enumerate(
        {"ordinary day": [], "scattered day": [corrected]}.items()
    ):
        day = FIRST_RUN + dt.timedelta(number + 1)
        new = loans_from(day, DAY_ROWS, 1).assign(**{DATE: pd.Timestamp(day)})
        outcomes = pd.concat([waiting[number * DAY_ROWS :][:DAY_ROWS], *late])
        timings[name] = run_on(day, project, new, outcomes)
    return timings


def main() -> None:
    most = parser(__doc__).parse_args().rows
    for rows in (most // 10, most):
        with tempfile.TemporaryDirectory() as folder:
            for name, timing in runs(Path(folder), rows).items():
                print(
                    f"Book of {rows:>11,}   {name:<14}{timing.seconds:8.2f} s"
                    f"{timing.cpu_seconds:8.2f} CPU s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
