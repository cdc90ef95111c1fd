"""SIGKILL commands at random moments, and check that a rerun gives the uninterrupted result.

PYTHONPATH=tests python -m pipeline.kill_trials [TRIALS]
"""

import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd
from lender import GOLDEN, Lender, portfolio

from oddsmith import load_version
from oddsmith.cli.app import main as command_line
from oddsmith.orchestration import environment
from oddsmith.orchestration.address import new_password
from oddsmith.orchestration.launch import launched
from oddsmith.store import commits, history, ledger, received, registry
from oddsmith.store.project import FILE_KINDS, Project

ALARM = 3

# Children fork from a process that has the libraries loaded, so kills land in the work itself.
_FORKS = multiprocessing.get_context("forkserver")
_FLOWS = ("training", "rescoring", "monitoring", "promotion", "received")
_FORKS.set_forkserver_preload(
    [
        *(f"oddsmith.flows.{name}" for name in _FLOWS),
        "oddsmith.validation.expectations",
        "lightgbm",
        "oddsmith.store.migration",
        "oddsmith.reports.status",
    ]
)


def _run_quietly(arguments, variables):
    os.environ.update(variables)
    with Path(os.devnull).open("w") as sys.stdout, Path(os.devnull).open("w") as sys.stderr:
        command_line(arguments)


def run(root, command, kill_after=None):
    """The exit status and the seconds taken."""
    arguments = [*command, "--project", str(root)]
    child = _FORKS.Process(target=_run_quietly, args=(arguments, dict(os.environ)))
    child.start()
    start = time.perf_counter()
    child.join(kill_after)
    child.kill()
    child.join()
    return child.exitcode, time.perf_counter() - start


def state(root):
    """All that a run should leave, but for the times at which it ran."""
    project = Project.open(root)
    found = {
        "versions": [manifest.files for manifest in registry.manifests(project)],
        "champions": [change.version for change in registry.changes(project)],
    }
    found["actions"] = [(one.action, one.file, one.rows) for one in commits.actions(project)]
    found["received"] = [
        (batch.name, batch.receipt.files, bool(batch.receipt.withdrawn))
        for kind in FILE_KINDS
        for batch in received.all_batches(project, kind)
        if all(map(batch.part, batch.receipt.files))
    ]
    found["scorings"] = [len(scoring.parts()) for scoring in ledger.all_scorings(project)]
    if project.ledger.exists():
        found["ledger"] = pd.read_parquet(project.ledger).drop(columns="scored_at").to_csv()
    if monitored := history.read_history(project):
        found |= {name: getattr(monitored, name).to_csv() for name in history.TABLES}
        found["announced"] = history.announced(project).to_pylist()
    return found


def check_whole(root, applicants):
    project = Project.open(root)
    for number in registry.version_numbers(project):
        assert load_version(root, number).score(applicants)["score"].notna().all()
    assert registry.champion(project) in [None, *registry.version_numbers(project)]
    state(root)


def trials(root, command, count, rng):
    """Kill `command` `count` times on copies of the project, then run it on the project itself."""
    before = shutil.copytree(root, root.with_name("before"))
    status, seconds = run(root, command)
    assert status in (0, ALARM)
    expected, applicants, killed = state(root), portfolio(500), 0
    while killed < count:
        copy = shutil.copytree(before, root.with_name("trial"))
        status, taken = run(copy, command, kill_after=rng.uniform(0, seconds))
        if status < 0:
            killed += 1
            check_whole(copy, applicants)
            assert run(copy, command)[0] in (0, ALARM)
            assert state(copy) == expected, f"{command} killed after {taken:.2f} s"
        else:
            seconds = taken
        shutil.rmtree(copy)
    shutil.rmtree(before)
    return killed


def play(folder, counts, seed=0):
    """A lender's cycle. `counts` gives the number of kills in each of its nine commands."""
    lender, rng, killed = Lender(folder / "project", None), random.Random(seed), Counter()
    counts = iter(counts)

    def step(*command):
        killed[command[0]] += trials(lender.root, command, next(counts), rng)

    keys = ["--target", "bad", "--bad", "1", "--id", "loan_id", "--date", "applied_on"]
    past = lender.save_history(portfolio(3000)[:1500])
    assert run(lender.root, ["init", str(past), *keys])[0] == 0
    lender.set("booster", max_trees=10)
    step("train")
    later = portfolio(6000, bad_rate=0.4, seed=1)[3000:]
    lender.send(later[:2000], "a.csv")
    lender.send(later[1500:], "b.parquet")
    step("score")
    lender.send(later[["loan_id", "bad"]], "outcomes.csv", "outcomes")
    step("monitor")
    step("train")
    step("promote", "2", "--force", "--reason", "trial")
    step("score")
    step("withdraw", "a.csv", "--reason", "trial")
    step("erase", "L00000007", later["loan_id"].iloc[1600], "--reason", "trial")
    old = shutil.copytree(GOLDEN / "format-1-eventful", folder / "old" / "project")
    killed["migration"] = trials(old, ["status"], next(counts), rng)
    return killed


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 100
    os.environ.update(environment.PRIVATE | environment.QUIET)
    with tempfile.TemporaryDirectory() as name, launched(Path(name), new_password()) as server:
        server.wait_until_ready()
        os.environ.update(environment.at_home(Path(name)) | server.address.client_environment())
        shares = (0.1, 0.1, 0.1, 0.1, 0.08, 0.1, 0.12, 0.15, 0.15)
        kills = play(Path(name), [round(share * total) for share in shares])
    print(f"{kills.total()} kills ({dict(kills)}): every store opened and every rerun matched.")
