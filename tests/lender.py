"""Small simulated projects for the pipeline's tests."""

import datetime as dt
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import tomlkit

from oddsmith.simulation import simulate_portfolio

ATTRIBUTES = ["bureau_score", "debt_to_income", "card_utilisation", "annual_income", "housing"]
GOLDEN = Path(__file__).parent / "pipeline" / "golden"
KEY = ["loan_id", "applied_on"]


def portfolio(rows, **options):
    options = {"bad_rate": 0.2, "start": dt.date(2015, 1, 1), **options}
    return simulate_portfolio(rows, **options)[[*KEY, *ATTRIBUTES, "sex", "bad"]]


def save(rows, path):
    """Dated long ago, so that the inbox does not wait for the file to settle."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        rows.to_parquet(path, index=False)
    else:
        rows.to_csv(path, index=False)
    os.utime(path, (0, path.stat().st_mtime - 60))
    return path


def snapshot(folder):
    """Every lasting file's content."""
    passing = {"prefect", "scratch"}
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
        and path.suffix != ".lock"
        and not passing & set(path.parts[len(folder.parts) :])
    }


@dataclass
class Lender:
    root: Path
    oddsmith: object

    def attempt(self, *arguments):
        return self.oddsmith(*arguments, "--project", self.root)

    def run(self, *arguments):
        outcome = self.attempt(*arguments, "--json")
        assert outcome.status == 0, outcome.stderr
        return outcome.json

    def refusal(self, *arguments):
        outcome = self.attempt(*arguments)
        assert outcome.status == 2, outcome.stdout + outcome.stderr
        assert "Traceback" not in outcome.stderr
        return outcome.stderr

    def save_history(self, loans):
        return save(loans, self.root / "loans.csv")

    def start(self, loans, *options):
        self.run("init", self.save_history(loans), "--target", "bad", "--bad", "1", *options)
        return self

    def set(self, *path, **values):
        file = self.root / "oddsmith.toml"
        table = document = tomlkit.parse(file.read_text())
        for name in path:
            table = table.setdefault(name, tomlkit.table())
        table.update(values)
        file.write_text(tomlkit.dumps(document))

    def send(self, rows, name, kind="applications"):
        rows = rows.drop(columns="bad", errors="ignore") if kind == "applications" else rows
        return save(rows, self.root / "inbox" / kind / name)

    def clear_inbox(self):
        for path in self.root.glob("inbox/*/*"):
            path.unlink()

    def scores_of(self, rows, *options):
        out = self.root / "scores.parquet"
        self.run("score", save(rows, self.root / "ad_hoc.csv"), "--out", out, *options)
        return pd.read_parquet(out)

    def ledger(self):
        return pd.read_parquet(self.root / "store" / "scores")
