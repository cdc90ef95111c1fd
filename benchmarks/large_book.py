"""Peak memory to monitor a large book, and to select from it for a retraining.

The book is simulated, in 24 monthly files of applications and as many of outcomes.
"""

import argparse
import datetime as dt
import os
import sys
import tempfile
from pathlib import Path

from doors import ODDSMITH, running_server, through_command
from harness import Timing, verdict

from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio

MONTHS, TARGET_BYTES = 24, 4e9


def select(folder: Path) -> None:
    """What `train` does before it loads the loans that it has chosen."""
    from oddsmith.development.selection import receive_past_loans, select_loans
    from oddsmith.store.book import open_book
    from oddsmith.store.project import Project
    from oddsmith.store.versions import open_champion

    with open_book(Project.open(folder)) as book:
        received = receive_past_loans(book, open_champion(book.project))
        mature = select_loans(book, received, dt.date.today()).lineage.counts.mature
    (folder / "selected.txt").write_text(f"{mature:,}")


def fill(project: Path, rows: int) -> None:
    project.mkdir(parents=True)
    simulate_portfolio(50_000, months=12, start=dt.date(2020, 1, 1)).to_parquet(
        past := project / "past.parquet"
    )
    keys = ("--target", TARGET, "--bad", 1, "--id", ID, "--date", DATE)
    through_command(ODDSMITH, "init", past, *keys, "--project", project)
    through_command(ODDSMITH, "train", "--project", project)
    for month in range(MONTHS):
        start = dt.date(2022 + month // 12, month % 12 + 1, 1)
        loans = simulate_portfolio(rows // MONTHS, months=1, start=start, seed=month + 1)
        loans[ID] = f"{month:02}" + loans[ID]
        for kind, columns in (
            ("applications", loans.columns.drop(TARGET)),
            ("outcomes", [ID, TARGET]),
        ):
            loans[columns].to_parquet(path := project / "inbox" / kind / f"{start}.parquet")
            os.utime(path, (1e9 + month, 1e9 + month))
    show("score", through_command(ODDSMITH, "score", "--project", project))


def show(job: str, timing: Timing) -> None:
    met = verdict(timing.peak_bytes < TARGET_BYTES)
    print(
        f"{job:<8}{timing.seconds:8.0f} s{timing.peak_bytes / 1e9:6.2f} GB  target 4 GB, {met}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--project", type=Path, help="keep the book here, or use the one that is")
    parser.add_argument("--select", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.select:
        return select(options.project)
    with running_server(), tempfile.TemporaryDirectory() as folder:
        if not (project := options.project or Path(folder) / "book").exists():
            fill(project, options.rows)
        show("monitor", through_command(ODDSMITH, "monitor", "--project", project))
        show(
            "select",
            through_command(sys.executable, "large_book.py", "--select", "--project", project),
        )
        return print(f"{(project / 'selected.txt').read_text()} mature loans were selected.")


if __name__ == "__main__":
    main()
