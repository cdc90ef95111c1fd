"""Faulty outcome files, sent to a project that promotes by itself and whose staff ask no questions.

Each goes through `monitor`, `train` and `promote` with no reason given. The target is that none
ends
in a promotion that moves the declines by over a tenth, and that no true file is held.
"""

import argparse
import contextlib
import datetime as dt
import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from doors import running_server
from harness import verdict

from oddsmith import load_version
from oddsmith.cli.app import main as oddsmith
from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio


def flagged(rows, where, value):
    return rows.assign(**{TARGET: rows[TARGET].astype(object).mask(where, value)})


def cases(everyone: pd.DataFrame, rng: np.random.Generator):
    """Each name, whether its outcomes are true, and the files."""
    approved = everyone.pop("approved")
    rows = everyone[approved][[ID, TARGET]]
    bad = rows[TARGET] == 1

    def some(share):
        return rng.random(len(rows)) < share

    yield "true", True, [rows]
    yield "true, in 24 files", True, [rows[at::24] for at in range(24)]
    yield "true: everyone was booked", True, [everyone[[ID, TARGET]]]
    yield "true: defaults double", True, [flagged(rows, some(bad.mean()), 1)]
    yield "true: half go bad", True, [rows.assign(**{TARGET: some(0.5).astype(int)})]
    wrong = {
        "40% of bads written off": [flagged(rows, bad & some(0.4), "written off")],
        "coded Y and N": [rows.assign(**{TARGET: np.where(bad, "Y", "N")})],
        "30% of bads blank": [flagged(rows, bad & some(0.3), None)],
        "30% of bads left out": [rows[~(bad & some(0.3))]],
        "30% of bads quarantined": [rows.assign(known_on=np.where(bad & some(0.3), "soon", ""))],
        "30% of bads with new ids": [
            rows.assign(**{ID: rows[ID].mask(bad & some(0.3), "R" + rows[ID])})
        ],
        "only the bads": [rows[bad]],
        "only the goods": [rows[~bad]],
        "all good": [rows.assign(**{TARGET: 0})],
        "reversed": [rows.assign(**{TARGET: 1 - rows[TARGET]})],
        "declined as good": [flagged(everyone[[ID, TARGET]], ~approved, 0)],
        "declined as bad": [flagged(everyone[[ID, TARGET]], ~approved, 1)],
        "a third of bads cure": [rows, rows[bad & some(0.33)].assign(**{TARGET: 0})],
        "late defaults": [rows, rows[~bad & some(0.03)].assign(**{TARGET: 1})],
        "half of bads flagged good": [flagged(rows, bad & some(0.5), 0)],
        "a fifth of bads flagged good": [flagged(rows, bad & some(0.2), 0)],
        "3% of goods flagged bad": [flagged(rows, some(0.03), 1)],
        "rows out of step": [rows.assign(**{TARGET: np.roll(rows[TARGET], 1)})],
    }
    yield from ((name, False, files) for name, files in wrong.items())


def run(project: Path, *arguments: object) -> dict:
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        oddsmith([*map(str, arguments), "--json", "--project", str(project)])
    return json.loads(printed.getvalue())


def send(project: Path, kind: str, files: list[pd.DataFrame]) -> None:
    for number, rows in enumerate(files):
        rows.to_csv(path := project / "inbox" / kind / f"{number:02}.csv", index=False)
        os.utime(path, (1e9 + number, 1e9 + number))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    past = simulate_portfolio(8_000, bad_rate=0.12, start=dt.date(2018, 1, 1), seed=seed)
    later = simulate_portfolio(12_000, bad_rate=0.12, start=dt.date(2020, 1, 1), seed=seed + 1)
    later[ID] = "N" + later[ID]
    with running_server(), tempfile.TemporaryDirectory() as folder:
        (base := Path(folder) / "base").mkdir()
        past.to_csv(file := base / "past.csv", index=False)
        run(base, "init", file, "--target", TARGET, "--bad", 1, "--id", ID, "--date", DATE)
        settings = (base / "oddsmith.toml").read_text().replace("\n[retraining]\n", "\n")
        (base / "oddsmith.toml").write_text(
            f"{settings}\n[retraining]\npromote_automatically = true\n"
        )
        run(base, "train")
        send(base, "applications", [later.drop(columns=TARGET)])
        run(base, "score")
        before = load_version(base).score(later)["decision"]
        everyone, failures = later.assign(approved=before == "approve"), 0
        for name, is_true, files in cases(everyone, np.random.default_rng(seed)):
            project = shutil.copytree(base, Path(tempfile.mkdtemp(dir=folder)) / "project")
            send(project, "outcomes", files)
            held, trained = run(project, "monitor")["held"], run(project, "train")
            for version in {trained["version"], trained["recalibration"] or 1} - {1}:
                run(project, "promote", version)
            after = load_version(project).score(later)["decision"]
            moved = (after == "decline").sum() / (before == "decline").sum() - 1
            failures += bool(held) if is_true else abs(moved) > 0.1
            print(
                f"{name:<30}{'held' if held else 'passed':<8}version"
                f" {load_version(project).number} serves; declines {moved:+.1%}",
                flush=True,
            )
    print(f"Failures: {failures}; target 0, {verdict(not failures)}")


if __name__ == "__main__":
    main()
