"""Bring Prefect's database, in the working folder, up to the installed release, and prune it."""

import asyncio
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import prefect
from filelock import FileLock
from prefect.server.database import provide_database_interface
from prefect.server.services.db_vacuum import vacuum_old_flow_runs

from oddsmith.common import files
from oddsmith.common.errors import StoreError
from oddsmith.orchestration.launch import DATABASE

# A first run that is killed leaves this stamp, and a database that no server has used.
_BEGUN = "begun"


def prepare_database() -> None:
    """Migrations take seconds, so they run once a release, and new projects copy the result."""
    database, stamp = Path(DATABASE), Path("prefect.version")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
    empty = cache / "oddsmith" / f"prefect-{prefect.__version__}.db"
    with FileLock("migration.lock"):
        release = stamp.read_text() if stamp.exists() else None
        if release == _BEGUN or not database.exists():
            files.write_text(stamp, _BEGUN)
            for leftover in Path().glob(f"{DATABASE}*"):
                leftover.unlink()
            _create(database, empty)
        elif release != prefect.__version__:
            _migrate()
        else:
            return
        files.write_text(stamp, prefect.__version__)


def prune_old_runs() -> None:
    """A lasting server does this every hour by itself, and a temporary one never would."""
    asyncio.run(vacuum_old_flow_runs(db=provide_database_interface()))


def _create(database: Path, empty: Path) -> None:
    if os.access(empty, os.R_OK):
        with files.atomic(database) as draft:
            shutil.copyfile(empty, draft)
        return
    _migrate()
    # Without a folder to cache in, each new project migrates for itself.
    with (
        suppress(OSError, StoreError, sqlite3.OperationalError),
        files.atomic(empty) as draft,
        closing(sqlite3.connect(database)) as source,
        closing(sqlite3.connect(draft)) as copy,
    ):
        source.backup(copy)


def _migrate() -> None:
    asyncio.run(provide_database_interface().create_db())
