"""One project's life beside an analyst's own Prefect flows, through one door.

Both sides use one running Prefect server, and each job starts from the raw file in a new process.
"""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import doors
import tomlkit
from doors import ANALYST, HERE, ODDSMITH, through_command
from harness import FULL_SIZE, GOAL, Timing, report

from oddsmith.store import registry
from oddsmith.store.project import Project
from oddsmith.store.records import as_json

DOORS = ("python", "command", "served")
FLOWS = {
    "train": "training:train",
    "score": "rescoring:rescore",
    "monitor": "monitoring:monitor",
    "compare": "comparison:compare",
}
FEATURES = ("init", *FLOWS, "explain", "export")
"""Those that are not flows have only the command line."""

_COMMON = ["pandas", "great_expectations", "lightgbm", "sklearn.metrics", "matplotlib.pyplot"]
_PEER_LIBRARIES = {"monitor": ["nannyml"]} | {
    job: [*_COMMON, "optbinning", "woodelf"] for job in ("train", "score")
}
_FIRST_APPLICANT = "NL00000001"


@dataclass(frozen=True)
class Case:
    rows: int
    shape: str = "standard"
    suffix: str = "parquet"
    doors: Sequence[str] = ("command",)
    features: Sequence[str] = ("train", "score")
    raced: Sequence[str] = FEATURES
    """The features in which the peer takes part."""


class Race:
    """Both sides' folders, and how each job is put to them."""

    def __init__(self, case: Case, door: str, files: Path, folder: Path, nannyml: Path | None):
        self.case, self.door, self.files, self.nannyml = case, door, files, nannyml
        self.project, self.peer = Project(folder / "project"), folder / "peer"
        self.peer.mkdir()

    def run(self) -> None:
        self._init()
        with ExitStack() as stack:
            if self.door == "served":
                self._address, self._runner = stack.enter_context(doors.serving(self.project))
            self._train()
            self._deliver("applications")
            self._race("score", [self.peer, self._file("applications")])
            if "monitor" in self.case.features:
                self._deliver("outcomes")
                self._race("monitor", [self.peer, *map(self._file, ("applications", "outcomes"))])
            if "compare" in self.case.features:
                self._report("compare", self._ours("compare"))
        if self.door == "command":
            loan = _FIRST_APPLICANT
            self._script("explain", [loan], [self._file("applications"), loan])
            out = self.project.root / "card.xlsx"
            self._script("export", ["--card", "--format", "xlsx", "--out", out], [])

    def _init(self) -> None:
        keys = ["--target", "bad", "--bad", "1", "--id", "loan_id", "--date", "applied_on"]
        timing = self._command("init", self._file("loans"), *keys)
        if self.door == "command":
            self._report("init", timing)
        settings = tomlkit.parse(self.project.settings_file.read_text())
        settings["serve"] = {"rescore_cron": "", "monitor_cron": "", "train_cron": ""}
        self.project.settings_file.write_text(tomlkit.dumps(settings))

    def _train(self) -> None:
        self._race("train", [self.peer, self._file("loans")])
        theirs = {}
        if "train" in self.case.raced:
            theirs = json.loads((self.peer / "auc.json").read_text())
        elif self.case.raced:
            # The peer needs a model to score with.
            sample = self.files / "sample.parquet"
            through_command(sys.executable, ANALYST, "train", self.peer, sample)
        aucs = [
            f"{kind} {figures.auc:.4f}" + (f" (peer {theirs[kind]:.4f})" if theirs else "")
            for kind, figures in registry.read_manifest(self.project, 1).holdout.items()
        ]
        print(f"  Holdout AUC: {', '.join(aucs)}", flush=True)
        # The scoring target is the booster's, whichever model the training chose.
        manifest = registry.read_manifest(self.project, 1)
        manifest.choice.served = "booster"
        (self.project.version(1) / registry.MANIFEST).write_text(as_json(manifest))

    def _race(self, job: str, their_arguments: list[Path]) -> None:
        ours, python = self._ours(job), self.nannyml if job == "monitor" else sys.executable
        raced = python and job in self.case.raced
        self._report(job, ours, self._theirs(job, python, their_arguments) if raced else None)

    def _ours(self, job: str) -> Timing:
        if self.door == "command":
            return self._command(job)
        if self.door == "python":
            flow, arguments = f"oddsmith.flows.{FLOWS[job]}", {"project": self.project.root}
            return doors.through_python(sys.executable, flow, _COMMON, arguments)
        name = FLOWS[job].partition(":")[2]
        return doors.through_deployment(self._address, self._runner, f"oddsmith-{name}/{name}", {})

    def _theirs(self, job: str, python: object, paths: list[Path]) -> Timing:
        if self.door == "command":
            return through_command(python, ANALYST, job, *paths)
        arguments = dict(zip(("folder", "file", "outcomes"), paths, strict=False))
        if self.door == "python":
            return doors.through_python(python, f"analyst:{job}", _PEER_LIBRARIES[job], arguments)
        return doors.through_analysts_deployment(self._address, python, job, arguments)

    def _script(self, job: str, ours: list[object], theirs: list[object]) -> None:
        if job in self.case.features:
            peer = [sys.executable, HERE / "analyst_scripts.py", job, self.peer, *theirs]
            timing = self._command(job, *ours)
            self._report(job, timing, through_command(*peer) if job in self.case.raced else None)

    def _command(self, *words: object) -> Timing:
        return through_command(ODDSMITH, *words, "--project", self.project.root)

    def _file(self, name: str) -> Path:
        return self.files / f"{name}.{self.case.suffix}"

    def _deliver(self, kind: str) -> None:
        os.link(self._file(kind), self.project.inbox(kind) / self._file(kind).name)

    def _report(self, job: str, ours: Timing, theirs: Timing | None = None) -> None:
        case = self.case
        if job in case.features:
            name = f"{job}, {self.door}, {case.rows:,} rows, {case.shape}, {case.suffix}"
            target = 4 if job == "score" and case.rows >= 10 * FULL_SIZE else GOAL
            report(name, ours, "the analyst" if theirs else "none", theirs, target=target)


def run_case(case: Case, nannyml: Path | None) -> None:
    with tempfile.TemporaryDirectory() as files:
        # In a process of its own, which gives its memory back.
        through_command(sys.executable, "shapes.py", case.shape, case.rows, files, case.suffix)
        for door in case.doors:
            with tempfile.TemporaryDirectory() as folder:
                Race(case, door, Path(files), Path(folder), nannyml).run()
