"""This oddsmith beside a released one: the same results on public data, and no slower at size.

Both run the same commands in folders of their own, against one running Prefect server.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import tomlkit
from doors import ODDSMITH, running_server, through_command
from harness import FULL_SIZE, HEADER, Timing, report

KEYS = ("--target", "bad", "--bad", "1", "--id", "loan_id", "--date", "applied_on")
TABLES = ("periods", "grades", "stability")


def run(command: str, project: Path, *arguments: object) -> None:
    words = [command, *arguments, "--project", project]
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if "later.csv is held" in done.stderr and arguments == ("score",):
        # SBA's codes really did change after 2000.
        run(command, project, "accept", "later.csv", "--reason", "the codes have changed")
        run(command, project, "score")
    elif done.returncode not in (0, 3):
        sys.exit(done.stderr)


def save(rows: pd.DataFrame, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    (rows.to_csv if path.suffix == ".csv" else rows.to_parquet)(path, index=False)
    os.utime(path, (1e9, 1e9))
    return path


def play_hmeq(command: str, project: Path, data: Path) -> None:
    loans = pd.read_csv(file := data / "as-saved" / "hmeq.csv").drop(columns="BAD")
    run(command, project, "init", file, "--target", "BAD", "--bad", 1)
    run(command, project, "train")
    for name, rows in (("a.csv", loans[::2]), ("b.csv", loans[1::2])):
        save(rows, project / "inbox" / "applications" / name)
    run(command, project, "score")
    run(command, project, "monitor")


def play_dated(
    command: str, project: Path, loans: pd.DataFrame, last_year: int, cohort: str
) -> None:
    """Train up to a year, score and monitor the rest, replay a day, and retrain."""
    loans = loans.sort_values("date", kind="stable").rename(columns={"date": "applied_on"})
    loans.insert(0, "loan_id", [f"S{number:06}" for number in range(len(loans))])
    early = loans["applied_on"].dt.year <= last_year
    run(command, project, "init", save(loans[early], project / "past.csv"), *KEYS)
    settings = tomlkit.parse((toml := project / "oddsmith.toml").read_text())
    settings["outcomes"]["cohort"] = cohort
    toml.write_text(tomlkit.dumps(settings))
    run(command, project, "train")
    save(loans[~early].drop(columns="bad"), project / "inbox/applications/later.csv")
    save(loans[~early][["loan_id", "bad"]], project / "inbox/outcomes/later.csv")
    for arguments in (
        ["score"],
        ["monitor", "--as-of", f"{last_year + 3}-06-30"],
        ["monitor"],
        ["train"],
    ):
        run(command, project, *arguments)


def results(project: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    store = project / "store"
    for version in sorted(store.glob("versions/*")):
        holdout = pd.read_parquet(version / "holdout.parquet")
        yield f"version {version.name}'s split", holdout[["_id", "_bad"]]
        yield f"version {version.name}'s PDs", holdout[["_pd_scorecard", "_pd_booster"]]
        counts = json.loads((version / "manifest.json").read_text())["lineage"]["counts"]
        yield f"version {version.name}'s counts", pd.DataFrame([counts])
    yield (
        "scores",
        pd.read_parquet(store / "scores", columns=["score", "pd", "grade", "decision", "rescore"]),
    )
    for path in sorted(store.glob("monitoring/**/*.parquet")):
        if path.stem in TABLES:
            yield str(path.relative_to(store)), pd.read_parquet(path)


def compare_results(ours: str, released: str, data: Path, folder: Path) -> None:
    def dated(name: str, year: int, cohort: str):
        loans = pd.read_parquet(data / "clean" / f"{name}.parquet")
        return lambda command, project: play_dated(command, project, loans, year, cohort)

    plays = {
        "HMEQ": lambda command, project: play_hmeq(command, project, data),
        "Lending Club": dated("lending_club", 2009, "month"),
        "SBA": dated("sba", 2000, "year"),
    }
    for name, play in plays.items():
        new, old = folder / f"{name} new", folder / f"{name} old"
        for command, project in ((ours, new), (released, old)):
            if not project.exists():
                play(command, project)
        found = dict(results(new))
        for what, wanted in results(old):
            differing = [
                c for c in wanted if what not in found or not is_same(found[what][c], wanted[c])
            ]
            print(
                f"{name}, {what}: {f'DIFFERS in {differing}' if differing else 'the same'}",
                flush=True,
            )


def is_same(found: pd.Series, wanted: pd.Series) -> bool:
    try:
        pd.testing.assert_series_equal(found, wanted, check_dtype=False, rtol=1e-9, atol=1e-12)
    except AssertionError:
        return False
    return True


def time_jobs(command: str, project: Path, files: Path, suffix: str) -> dict[str, Timing]:
    run(command, project, "init", files / f"loans.{suffix}", *KEYS)
    timings = {"train": through_command(command, "train", "--project", project)}
    for job, kind in (("score", "applications"), ("monitor", "outcomes")):
        os.link(file := files / f"{kind}.{suffix}", project / "inbox" / kind / file.name)
        timings[job] = through_command(command, job, "--project", project)
    return timings


def compare_times(ours: str, released: str, rows: int, suffix: str, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as files:
        through_command(sys.executable, "shapes.py", "standard", rows, files, suffix)
        runs: dict[str, list[dict[str, Timing]]] = {ours: [], released: []}
        for command in [ours, released] * repeats:
            with tempfile.TemporaryDirectory() as project:
                runs[command].append(time_jobs(command, Path(project), Path(files), suffix))
    for job in runs[ours][0]:
        new, old = (
            min((run[job] for run in own), key=lambda t: t.seconds) for own in runs.values()
        )
        report(f"{job}, {rows:,} rows, {suffix}", new, "the release", old, target=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", help="the `oddsmith` command of the release")
    parser.add_argument("--ours", default=ODDSMITH, help="the command to set beside it")
    parser.add_argument("--data", type=Path, help="compare results on this public data, not times")
    parser.add_argument("--keep", type=Path, help="keep those projects here, and reuse any there")
    parser.add_argument("--rows", type=int, default=FULL_SIZE)
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv"])
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    options = parser.parse_args()
    with running_server(), tempfile.TemporaryDirectory() as folder:
        if options.data:
            compare_results(
                options.ours, options.released, options.data, options.keep or Path(folder)
            )
            return
        print(HEADER)
        for suffix in options.formats:
            compare_times(options.ours, options.released, options.rows, suffix, options.repeats)


if __name__ == "__main__":
    main()
