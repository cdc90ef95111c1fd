"""`train` and `score` beside an analyst's own Prefect flows, through every door.

Both sides use one running Prefect server. Each job starts from the raw file, in a new process.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import shutil
import tempfile
import time
from pathlib import Path

import doors
import shapes
import tomlkit
from doors import ANALYST, ODDSMITH, Cost

from oddsmith.server import environment
from oddsmith.server.address import find_served, new_password
from oddsmith.server.launch import launched
from oddsmith.store import registry
from oddsmith.store.project import Project

DOORS = ("python", "command", "served")
OUR_FLOWS = {"train": "oddsmith.flows.training:train", "score": "oddsmith.flows.rescoring:rescore"}
LIBRARIES = ["pandas", "great_expectations", "lightgbm", "sklearn.metrics"]
PEER_LIBRARIES = [*LIBRARIES, "optbinning", "woodelf"]

Costs = dict[str, tuple[Cost, Cost | None]]


def new_project(folder: Path, file: Path) -> Project:
    keys = ["--target", "bad", "--bad", "1", "--id", "loan_id", "--date", "applied_on"]
    doors.through_command([*ODDSMITH, "init", file, *keys, "--project", folder])
    settings = tomlkit.parse((folder / "oddsmith.toml").read_text())
    settings["serve"] = {"rescore_cron": "", "monitor_cron": "", "train_cron": ""}
    (folder / "oddsmith.toml").write_text(tomlkit.dumps(settings))
    return Project(folder)


def serve_the_booster(project: Project) -> None:
    """The scoring target is the booster's, whichever model training chose."""
    path = project.version(1) / registry.MANIFEST
    manifest = json.loads(path.read_text())
    manifest["choice"]["served"] = "booster"
    path.write_text(json.dumps(manifest))


def run_jobs(door: str, project: Project, peer: Path | None, file: Path) -> Costs:
    root, out = project.root, project.root / "scores.parquet"
    arguments = {"train": {}, "score": {"file": file, "out": out}}
    words = {"train": [], "score": [file, "--out", out]}
    theirs = {"folder": peer, "file": file}

    def each(ours, other) -> Costs:
        costs = {"train": (ours("train"), peer and other("train"))}
        serve_the_booster(project)
        return costs | {"score": (ours("score"), peer and other("score"))}

    if door == "command":
        return each(
            lambda job: doors.through_command([*ODDSMITH, job, *words[job], "--project", root]),
            lambda job: doors.through_command([*ANALYST, job, peer, file]),
        )
    if door == "python":
        return each(
            lambda job: doors.through_python(
                OUR_FLOWS[job], LIBRARIES, {"project": root, **arguments[job]}
            ),
            lambda job: doors.through_python(f"analyst:{job}", PEER_LIBRARIES, theirs),
        )
    with doors.running([*ODDSMITH, "serve", "--port", "0", "--project", root]) as our_runner:
        while (address := find_served(project.prefect_home)) is None:
            time.sleep(0.5)
        variables = address.client_environment() | {"PYTHONPATH": str(Path(__file__).parent)}
        with doors.running([*ANALYST, "serve"], **variables) as runner:
            names = {"train": "oddsmith-train/train", "score": "oddsmith-rescore/rescore"}
            return each(
                lambda job: doors.through_deployment(
                    address, our_runner, names[job], arguments[job]
                ),
                lambda job: doors.through_deployment(
                    address, runner, f"analyst-{job}/served", theirs
                ),
            )


def show(case: str, job: str, ours: Cost, theirs: Cost | None, note: str = "") -> None:
    line = f"{case:<44} {job:<6} ours {ours.seconds:6.1f} s {ours.peak_bytes / 1e9:5.2f} GB"
    if theirs is not None:
        line += f"   peer {theirs.seconds:6.1f} s {theirs.peak_bytes / 1e9:5.2f} GB"
        line += f"   {theirs.seconds / ours.seconds:5.2f}x"
    print(f"{line}   {note}", flush=True)


def run_case(folder: Path, file: Path, case: str, door: str, *, with_peer: bool) -> None:
    project, peer = new_project(folder / "project", file), folder / "peer"
    peer.mkdir()
    costs = run_jobs(door, project, peer if with_peer else None, file)
    aucs = json.loads((peer / "auc.json").read_text()) if with_peer else {}
    note = ", ".join(
        f"{kind} AUC {figures.auc:.4f}" + (f" (peer {aucs[kind]:.4f})" if aucs else "")
        for kind, figures in registry.read_manifest(project, 1).holdout.items()
    )
    show(f"{case} {door}", "train", *costs["train"], note)
    show(f"{case} {door}", "score", *costs["score"])
    shutil.rmtree(project.root)
    shutil.rmtree(peer)


def small_jobs(folder: Path, german: Path, server: str) -> None:
    project = folder / f"german on {server}"
    doors.through_command(
        [*ODDSMITH, "init", german, "--target", "bad", "--bad", "1", "--project", project]
    )
    ours = doors.through_command([*ODDSMITH, "train", "--project", project])
    with environment.applied({"PREFECT_HOME": str(folder / f"empty on {server}")}):
        empty = doors.through_command([*ANALYST, "empty", folder, german])
    show(f"German, {server}; the peer is an empty flow", "train", ours, empty, "target 0.5x")
    for words in (["--help"], ["models", "--project", project]):
        runs = [doors.through_command([*ODDSMITH, *words]) for _ in range(5)]
        print(f"oddsmith {words[0]}: median {sorted(run.seconds for run in runs)[2]:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, default=["standard"])
    parser.add_argument("--formats", nargs="+", choices=["parquet", "csv"], default=["parquet"])
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=DOORS)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--data", type=Path, help="the public credit data, for the small jobs")
    options = parser.parse_args()
    german = options.data and options.data.resolve() / "clean" / "german_labelled.csv"
    os.environ.update(environment.PRIVATE | environment.QUIET | {"GX_ANALYTICS_ENABLED": "false"})

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if german:
            small_jobs(folder, german, "a new temporary server")
        with launched(folder, new_password()) as server:
            server.wait_until_ready()
            os.environ.update(environment.at_home(folder) | server.address.client_environment())
            if german:
                small_jobs(folder, german, "a running server")
            for rows, shape, suffix in itertools.product(
                options.rows, options.shapes, options.formats
            ):
                file = folder / f"loans.{suffix}"
                # A child's peak memory starts from its parent's, so this process must stay small.
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    pool.apply(shapes.write_loans, (shape, rows, file))
                for door in options.doors:
                    case = f"{rows:>10,} {shape} {suffix}"
                    run_case(folder, file, case, door, with_peer=not options.no_peer)


if __name__ == "__main__":
    main()
