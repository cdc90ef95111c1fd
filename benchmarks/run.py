"""Every speed benchmark: our time and peak memory, the peer's, and the ratio.

With no `--rows`, `--shapes`, `--formats`, `--doors` or `--features`, the whole plan runs, which
takes about an hour and a half on two cores. With any of them, only the end-to-end cases that they
describe run.
"""

import argparse
import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import small_jobs
from doors import HERE, running_server
from end_to_end import DOORS, FEATURES, Case, run_case
from harness import FULL_SIZE, HEADER
from shapes import SHAPES

from oddsmith.orchestration import environment

SIZES = (1_000, 100_000, FULL_SIZE)
PARTS = ("small", "doors", "shapes", "large", "library")


def planned(parts: list[str]) -> Iterator[Case]:
    if "doors" in parts:
        for rows in SIZES:
            # `compare` takes minutes on more.
            features = [name for name in FEATURES if name != "compare" or rows == SIZES[0]]
            yield Case(rows, doors=DOORS, features=features)
    if "shapes" in parts:
        for rows in SIZES:
            yield from (Case(rows, shape, "csv") for shape in ("standard", "text", "categories"))
            # A thousand rows hold too few bad loans to train on, and are refused.
            if rows > SIZES[0]:
                yield Case(rows, "rare", "csv")
            # At full size the peer is left out: it holds several copies of a 4 GB table.
            yield Case(rows, "wide", raced=FEATURES if rows < FULL_SIZE else ())
    if "large" in parts:
        yield Case(10 * FULL_SIZE, raced=["score"])


def asked_for(options: argparse.Namespace) -> list[Case]:
    if not any((options.rows, options.shapes, options.formats, options.doors, options.features)):
        return []
    every = options.rows or SIZES, options.shapes or ["standard"], options.formats or ["parquet"]
    doors, features = options.doors or Case.doors, options.features or Case.features
    raced = () if options.no_peer else FEATURES
    return [Case(*one, doors, features, raced) for one in itertools.product(*every)]


def run_library(data: Path | None, nannyml: Path | None) -> None:
    def run(script: str, *arguments: object, python: object = sys.executable) -> None:
        command = [str(word) for word in (python, HERE / script, *arguments)]
        # NannyML's environment has an older LightGBM, so oddsmith is not installed there.
        subprocess.run(
            command, check=True, env=os.environ | {"PYTHONPATH": str(HERE.parent / "src")}
        )

    for rows in SIZES:
        run(
            "card_speed.py",
            "--rows",
            rows,
            *(["--data", data] if data and rows == SIZES[0] else []),
        )
        run("booster_speed.py", "--rows", rows)
        run("validation_speed.py", "--rows", rows)
        run("monitor_speed.py", "--rows", rows, python=nannyml or sys.executable)
    if data:
        run("lime_speed.py", "--data", data)


def parse_options() -> argparse.Namespace:
    def absolute(path: str) -> Path:
        return Path(path).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=absolute, help="the public credit data, for German and LIME")
    parser.add_argument("--nannyml", type=absolute, help="a Python that has NannyML and Prefect")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS, help="run only these parts of the plan"
    )
    own = parser.add_argument_group("cases of your own, in every combination")
    own.add_argument("--rows", type=int, nargs="+", help="by default 1,000, 100,000 and 1,000,000")
    own.add_argument("--shapes", nargs="+", choices=SHAPES, help="by default, standard")
    own.add_argument("--formats", nargs="+", choices=["parquet", "csv"], help="by default, parquet")
    own.add_argument("--doors", nargs="+", choices=DOORS, help="by default, the command line")
    own.add_argument("--features", nargs="+", choices=FEATURES, help="by default, train and score")
    own.add_argument("--no-peer", action="store_true", help="time oddsmith alone")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    cases = asked_for(options)
    parts = [] if cases else options.parts
    small = options.data if "small" in parts else None
    os.environ.pop("PREFECT_API_URL", None)
    os.environ.update(environment.PRIVATE | environment.QUIET)
    os.environ.update(GX_ANALYTICS_ENABLED="false", NML_DISABLE_USAGE_LOGGING="1")

    print(HEADER, flush=True)
    if small:
        small_jobs.through_commands(small, "a temporary server")
    with running_server():
        if small:
            small_jobs.through_commands(small, "a running server")
            small_jobs.through_serve(small)
        for case in cases or planned(parts):
            run_case(case, options.nannyml)
        if "library" in parts:
            run_library(options.data, options.nannyml)


if __name__ == "__main__":
    main()
