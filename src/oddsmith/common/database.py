"""DuckDB, for every join, window and count. It holds no file of its own."""

import errno
import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from oddsmith.common.parallel import core_count

MEMORY_LIMIT = "1.5GB"
"""Beyond this, DuckDB spills to disk."""


@contextmanager
def open_database(scratch: Path | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """With no `scratch` to spill to, it keeps everything in memory."""
    spilling = (
        {"temp_directory": str(scratch / "duckdb"), "memory_limit": MEMORY_LIMIT} if scratch else {}
    )
    config = {
        "threads": str(core_count()),
        "autoinstall_known_extensions": "false",
        "autoload_known_extensions": "false",
        "preserve_insertion_order": "false",
        "python_enable_replacements": "false",
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config={**config, **spilling}) as database:
            database.execute("SET enable_progress_bar = false")
            yield database
    except duckdb.IOException as error:
        if os.strerror(errno.ENOSPC) in str(error) or os.strerror(errno.EFBIG) in str(error):
            raise OSError(errno.ENOSPC, "", str(scratch)) from None
        raise
    except duckdb.OutOfMemoryException:
        raise MemoryError from None


def parquet_files(paths: Iterable[Path]) -> str:
    """SQL for these files as one table, in which `file_index` tells them apart."""
    listed = ", ".join(as_literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{listed}], hive_partitioning = false)"


def as_literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def as_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
