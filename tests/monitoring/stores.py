"""Random histories, written straight into a copy of the golden store: no Prefect, so quick."""

import datetime as dt
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from lender import Lender

from oddsmith.simulation import simulate_portfolio
from oddsmith.store import ledger, received, registry, tables
from oddsmith.store.project import Project
from oddsmith.store.records import write_record
from oddsmith.store.versions import open_version

GOLDEN = Path(__file__).parents[1] / "pipeline/golden/format-1"
INPUTS = ["bureau_score", "debt_to_income", "card_utilisation", "annual_income", "housing", "sex"]
APPLICANTS = simulate_portfolio(2_000)[INPUTS]
FIRST_DAY = np.datetime64("2015-09-01", "ms")
"""A month before the end of the golden version's training."""


class Store:
    def __init__(self, root, seed, *, dated):
        self.root, self.rng = shutil.copytree(GOLDEN, root), np.random.default_rng(seed)
        self.date_column, self.replay = "applied_on" if dated else None, None
        (self._record,) = ledger.records(self.project)
        self._receipt = received.batches(self.project, "outcomes")[0].receipt
        for name in ("scores", "received/applications", "received/outcomes", "monitoring"):
            shutil.rmtree(root / "store" / name)
        self.scores, self._files, self._ids = pd.DataFrame(), 0, 0

    @property
    def project(self):
        return Project.open(self.root)

    def new_loans(self, ids=None):
        if ids is None:
            ids = [f"N{n}" for n in range(self._ids, self._ids + 240)]
            self._ids += len(ids)
        days = self.rng.integers(0, 400) + self.rng.integers(0, 100, len(ids))
        keys = pd.DataFrame({"loan_id": ids, "applied_on": FIRST_DAY + days * 86_400_000})
        self.score(keys.drop_duplicates("loan_id"))

    def recurring_ids(self):
        self.new_loans(self._some(self.scores)["loan_id"].tolist())

    def rescored_keys(self):
        self.score(self._some(self.scores)[["loan_id", "applied_on"]].drop_duplicates("loan_id"))

    def outcomes(self):
        self.report(self.scores)

    def late_outcomes_and_corrections(self):
        self.report(self._some(self.scores))

    def outcomes_before_their_loans(self):
        ids = [f"N{n}" for n in range(self._ids, self._ids + 50)]
        self.report(pd.DataFrame({"loan_id": ids, "applied_on": FIRST_DAY, "pd": 0.3}))

    def withdrawn_outcomes(self):
        if held := received.batches(self.project, "outcomes"):
            shutil.rmtree(self.rng.choice([batch.folder for batch in held]))

    def changed_settings(self):
        section, name, values = [
            ("outcomes", "cohort", ["quarter", "year"]),
            ("outcomes", "window_months", [6, 12, 15]),
            ("outcomes", "mature_share", [0.3, 0.95]),
            ("decisions", "cutoff_pd", [0.3, 0.6]),
            ("monitoring", "least_bads", [10, 60]),
            ("monitoring", "least_applicants", [30, 300]),
            ("monitoring", "segments", [[], ["sex"]]),
        ][self.rng.integers(7)]
        self.set(section, name, values[self.rng.integers(len(values))])

    def new_champion(self):
        """Another version, which goes on to score some of the same keys; or a rollback."""
        project = self.project
        if registry.champion(project) == 2:
            registry.record_change(project, "rollback", 1)
            return
        shutil.copytree(project.version(1), project.version(2), dirs_exist_ok=True)
        manifest = registry.read_manifest(project, 1).model_copy(update={"version": 2})
        write_record(project.version(2) / registry.MANIFEST, manifest)
        registry.record_change(project, "promote", 2)
        self.score(self.scores[["loan_id", "applied_on"]].drop_duplicates("loan_id"))

    def another_day(self):
        day = dt.date(2016, 12, 28) + dt.timedelta(int(self.rng.integers(0, 450)))
        self.replay = None if self.replay and self.rng.random() < 0.3 else day

    def damaged_cache(self):
        cached = sorted((self.root / "store/cache").glob("*/*"))
        for path in self.rng.permutation(cached)[: self.rng.choice([1, 5, 1000])]:
            content, fault = path.read_bytes(), self.rng.integers(3)
            place = self.rng.integers(len(content) + 1)
            path.unlink()
            if fault:
                path.write_bytes(content[:place] + b"7" + content[place + 1 :] * (fault - 1))

    def set(self, section, name, value):
        Lender(self.root, oddsmith=None).set(section, **{name: value})

    def score(self, keys):
        version, count = open_version(self.project), len(keys)
        keys, key = keys.reset_index(drop=True), ["loan_id", *filter(None, [self.date_column])]
        inputs = APPLICANTS.iloc[self.rng.integers(0, len(APPLICANTS), count)]
        booked = self._sometimes(pd.Series(self.rng.random(count) < 0.8, dtype="boolean"))
        rows = keys[key].join(inputs.reset_index(drop=True)).assign(_booked=booked)
        batch = self._receive("applications", rows)

        earlier = pd.MultiIndex.from_frame(self.scores.reindex(columns=key))
        pds = self.rng.beta(2, 4, count)
        scores = keys.assign(
            position=np.arange(1, count + 1),
            pd=pds,
            grade=version.policy.grade(pds),
            decision=version.policy.decision(pds, pds + 0.05),
            rescore=pd.MultiIndex.from_frame(keys[key]).isin(earlier),
        )
        parts = self.root / "parts"
        tables.write_frame(scores, ledger.part_path(parts, 0))
        validation = batch.receipt.validation
        summary = {"validation": validation, "rescores": int(scores["rescore"].sum())}
        record = {
            "sequence": self._files,
            "batch": batch.name,
            "model_version": version.number,
            "date_column": self.date_column,
            "summary": self._record.summary.model_copy(update=summary),
        }
        ledger.append(self.project, parts, self._record.model_copy(update=record))
        self.scores = pd.concat([self.scores, scores], ignore_index=True)

    def report(self, loans):
        loans, count = loans.reset_index(drop=True), len(loans)
        rows = loans[["loan_id"]].assign(
            bad=pd.Series(self.rng.random(count) < 1.5 * loans["pd"], dtype="Int8"),
            _booked=self._sometimes(pd.Series(self.rng.random(count) < 0.5, dtype="boolean")),
            _known_on=self._sometimes(
                loans["applied_on"] + self.rng.integers(300, 600, count).astype("m8[D]")
            ),
        )
        rows["bad"] = rows["bad"].mask(self.rng.random(count) < 0.02)
        if self.date_column and self.rng.random() < 0.6:
            rows["applied_on"] = loans["applied_on"].mask(self.rng.random(count) < 0.1)
        self._receive("outcomes", rows)

    def _receive(self, kind, rows):
        self._files += 1
        folder = self.project.received(kind) / f"{self._files:06}_test"
        tables.write_frame(rows.assign(_row=np.arange(len(rows))), folder / received.TABLE)
        counted = {"source": f"{self._files}.csv", "rows_in": len(rows)}
        stated = {
            "sequence": self._files,
            "date_column": self.date_column,
            "validation": self._receipt.validation.model_copy(update=counted),
        }
        write_record(folder / received.RECEIPT, self._receipt.model_copy(update=stated))
        return received.open_batch(self.project, kind, folder.name)

    def _some(self, rows):
        return rows.sample(self.rng.choice([3, 100]), random_state=self.rng)

    def _sometimes(self, column):
        return column.where(self.rng.random(len(column)) < 0.05)
