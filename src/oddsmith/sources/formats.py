"""Open a file with the reader that its first bytes call for."""

import re
from collections.abc import Collection
from pathlib import Path

from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.contract import ReadingSettings
from oddsmith.sources import limits
from oddsmith.sources.delimited import open_delimited
from oddsmith.sources.json_lines import open_json_lines
from oddsmith.sources.packing import CODECS, TextFile, zip_members
from oddsmith.sources.typed_files import Package, open_feather, open_parquet, open_statistical
from oddsmith.sources.workbook import open_workbook

_START_BYTES = 512
_MOST_LISTED = 8
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PACKAGES: dict[str, Package] = {".sas7bdat": "SAS", ".dta": "Stata", ".sav": "SPSS"}
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_NOT_TEXT = {
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3": "a SQLite database",
    rb".{8}DUCK.\x00": "a DuckDB database",
    rb".{4}Standard (?:Jet|ACE) DB": "an Access database",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|.{257}ustar *\x00|PK\x03\x04": "an archive",
    rb"PAR1\x15|ARROW1\x00|\$FL[23]|<stata_dta>|\xd0\xcf\x11\xe0": "a compressed binary file",
    rb"ORC\n?[\x00-\x08\x0b\x0e-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"FEA1\x00": "a Feather file of version 1",
    rb"\x89HDF": "an HDF5 file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[XA][23]\n|X\n\x00\x00": "an R data file",
    rb"HEADER RECORD\*{7}": "a SAS transport file",
    rb"\{\\rtf": "an RTF document",
    _TEXT_START + rb"<(?i:[?!]\w|html|table)": "an HTML or XML document",
    _TEXT_START + rb"\[\s*[\[{]": "a JSON document",
    rb"(?!\xff\xfe|\xfe\xff)[^\n]{0,16}[\x01-\x08].*\x00\x00|\x00\x00\x00\x00": "a binary file",
}


def open_source(path: Path, settings: ReadingSettings, expected: Collection[str] = ()) -> Source:
    """`expected` names columns that help to find the header and, in a workbook, the sheet."""
    source = open_parquet(path) if path.is_dir() else _open_file(path, settings, expected)
    limits.check_columns(path, len(source.names))
    return source


def open_as_asked(path: Path, settings: ReadingSettings, expected: Collection[str] = ()) -> Source:
    """For settings given with this very file, whose sheet must therefore exist."""
    source = open_source(path, settings, expected)
    if settings.sheet is not None and source.sheet != settings.sheet:
        raise InputError(f"{path} has no sheet named {settings.sheet}. Correct the sheet setting.")
    return source


def _open_file(path: Path, settings: ReadingSettings, expected: Collection[str]) -> Source:
    start, suffix = _first_bytes(path), path.suffix.lower()
    members = zip_members(path) if start.startswith(_ZIP) else []
    if start.startswith(b"PAR1\x15") or suffix in (".parquet", ".pq"):
        return open_parquet(path)
    if start.startswith(b"ARROW1\0"):
        return open_feather(path)
    if start.startswith(_OLD_OFFICE) or any(m.startswith(("xl/", "mimetype")) for m in members):
        return open_workbook(path, settings.sheet, expected)
    if package := "SPSS" if start.startswith((b"$FL2", b"$FL3")) else _PACKAGES.get(suffix):
        return open_statistical(path, package, settings.encoding)
    if "[Content_Types].xml" in members:
        raise _not_a_table(path, "a Word or PowerPoint document")
    if len(members) > 1:
        raise InputError(
            f"{path} holds {len(members):,} files, such as {', '.join(members[:_MOST_LISTED])}."
            " Unpack it, and name one."
        )
    codec = next((name for magic, name in CODECS.items() if re.match(magic, start)), None)
    return _open_text(TextFile(path, codec, *members), settings, expected)


def _open_text(file: TextFile, settings: ReadingSettings, expected: Collection[str]) -> Source:
    with file.open() as stream:
        start = stream.read(_START_BYTES)
    for pattern, kind in _NOT_TEXT.items():
        if re.match(pattern, start, re.DOTALL):
            raise _not_a_table(file.path, kind)
    if re.search(rb"(?m)^" + _TEXT_START + rb'\{\s*"[^"]', start):
        return open_json_lines(file)
    return open_delimited(file, settings.encoding, expected)


def _not_a_table(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path} is {kind}, which oddsmith does not read. Save its table as CSV or Parquet."
    )


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist. Check the file's name and folder.") from None
    except PermissionError:
        raise InputError(f"{path} cannot be read. Check its permissions.") from None
    if not start:
        raise InputError(f"{path} is empty. Export it again.")
    return start
