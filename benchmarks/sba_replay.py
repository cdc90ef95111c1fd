"""Train on SBA loans up to 2000, then replay the monitor year by year, through the commands.

The loans are a balanced sample of those published by the US Small Business Administration (Li,
Mickel and Taylor). The file does not say when an outcome became known, so each is taken as known
twelve months after approval.
"""

import argparse
import contextlib
import datetime as dt
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from oddsmith.reports.trend_charts import bad_rate_chart, gini_chart
from oddsmith.store.history import read_history
from oddsmith.store.project import Project

LAST_TRAINING_YEAR, LAST_YEAR = 2000, 2008


def oddsmith(project: Path, *arguments: object) -> Any:
    command = [Path(sys.executable).with_name("oddsmith"), *arguments, "--project", project]
    done = subprocess.run([*map(str, command), "--json"], capture_output=True, text=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def replay(data: Path, project: Path) -> None:
    loans = pd.read_parquet(data / "clean" / "sba.parquet").sort_values("date")
    loans.insert(0, "loan_id", [f"S{number:06}" for number in range(len(loans))])
    early = loans["date"].dt.year <= LAST_TRAINING_YEAR
    project.mkdir(parents=True, exist_ok=True)
    loans[early].to_parquet(past := project / "past.parquet", index=False)
    roles = ("--target", "bad", "--bad", 1, "--id", "loan_id", "--date", "date")
    oddsmith(project, "init", past, *roles)
    settings = tomlkit.parse((toml := project / "oddsmith.toml").read_text(encoding="utf-8"))
    settings.setdefault("outcomes", {})["cohort"] = "year"
    toml.write_text(tomlkit.dumps(settings), encoding="utf-8")
    trained = oddsmith(project, "train")
    ginis = ", ".join(f"{kind} {one['gini']:.3f}" for kind, one in trained["holdout"].items())
    print(f"Trained on {early.sum():,} loans up to {LAST_TRAINING_YEAR}. Holdout Gini: {ginis}.")

    later, inbox = loans[~early], project / "inbox"
    later.drop(columns="bad").to_parquet(inbox / "applications" / "later.parquet", index=False)
    later[["loan_id", "bad"]].to_parquet(inbox / "outcomes" / "later.parquet", index=False)
    with contextlib.suppress(SystemExit, subprocess.CalledProcessError):
        oddsmith(project, "score")  # The gate holds the file, as its codes differ from 2000's.
    oddsmith(project, "accept", "later.parquet", "--reason", "the codes have changed")
    oddsmith(project, "score")
    kinds = set()
    print("as of        cohort    Gini  baseline  predicted  observed")
    for year in range(LAST_TRAINING_YEAR + 1, LAST_YEAR + 1):
        result = oddsmith(project, "monitor", "--as-of", f"{year + 1}-12-31")
        newest = [period for period in result["periods"] if period["gini"] is not None][-1]
        print(
            f"{result['as_of']}   {newest['period']:<7}{newest['gini']:7.3f}"
            f"{newest['baseline_gini']:10.3f}{newest['mean_pd']:11.1%}{newest['bad_rate']:10.1%}"
        )
        for alarm in result["alarms"]:
            if alarm["new"]:
                kinds.add(alarm["kind"])
                print(f"    ALARM {alarm['message']}", flush=True)
    print(f"Gini and calibration alarms: {'met' if {'gini', 'calibration'} <= kinds else 'MISSED'}")


def save_charts(project: Path, folder: Path) -> None:
    if history := read_history(Project.open(project), dt.date(LAST_YEAR + 1, 12, 31)):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sba-replay.svg").write_text(gini_chart(history), encoding="utf-8")
        (folder / "sba-bad-rate.svg").write_text(bad_rate_chart(history), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public credit data")
    parser.add_argument("--project", type=Path, help="keep the project in this new folder")
    parser.add_argument("--charts", type=Path, help="save the charts in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        replay(arguments.data, project := arguments.project or Path(folder))
        if arguments.charts:
            save_charts(project, arguments.charts)


if __name__ == "__main__":
    main()
