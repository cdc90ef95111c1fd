"""Open a file with the reader that its first bytes call for."""

from collections.abc import Collection
from pathlib import Path

from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.contract import ReadingSettings
from oddsmith.sources import limits
from oddsmith.sources.delimited import open_delimited
from oddsmith.sources.typed_files import open_parquet, open_statistical
from oddsmith.sources.workbook import open_workbook

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(path: Path, settings: ReadingSettings, expected: Collection[str] = ()) -> Source:
    """`expected` names columns that help to find the header and, in a workbook, the sheet."""
    if path.is_dir():
        source = open_parquet(path)
    else:
        start, suffix = _first_bytes(path), path.suffix.lower()
        if start == b"PAR1" or suffix in (".parquet", ".pq"):
            source = open_parquet(path)
        elif start in _WORKBOOK_STARTS:
            source = open_workbook(path, settings.sheet, expected)
        elif suffix in (".sas7bdat", ".dta"):
            source = open_statistical(path, settings.encoding)
        else:
            source = open_delimited(path, settings.encoding, expected, start[:2] == b"\x1f\x8b")
    limits.check_columns(path, len(source.names))
    return source


def open_as_asked(path: Path, settings: ReadingSettings, expected: Collection[str] = ()) -> Source:
    """For settings given with this very file, whose sheet must therefore exist."""
    source = open_source(path, settings, expected)
    if settings.sheet is not None and source.sheet != settings.sheet:
        raise InputError(f"{path} has no sheet named {settings.sheet}. Correct the sheet setting.")
    return source


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist. Check the file's name and folder.") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read. Check its permissions.") from None
    if not start:
        raise InputError(f"{path} is empty. Export it again.")
    return start
