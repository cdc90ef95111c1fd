"""The store's JSON records and file hashes. Everything is checked when it is read."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from oddsmith.common import files
from oddsmith.common.errors import StoreError
from oddsmith.schemas.records import STORE_FORMAT, Record

Kind = TypeVar("Kind", bound=Record)

_CHECKSUM = "checksum"


def as_json(record: Record, *, indent: int | None = 1) -> str:
    fields = json.loads(record.model_dump_json())
    checked = fields | {_CHECKSUM: _checksum(fields)}
    return json.dumps(checked, indent=indent, ensure_ascii=False) + "\n"


def read_record(path: Path, kind: type[Kind]) -> Kind:
    return _checked(parse(path), path, kind)


def read_log(path: Path, kind: type[Kind], *, least: int) -> list[Kind]:
    """A record on each line, of which there must be at `least` so many."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    if len(lines) < least:
        raise damaged(path)
    return [_checked(parse(path, line), path, kind) for line in lines]


def parse(path: Path, content: bytes | None = None) -> dict[str, Any]:
    """A record's fields, unchecked but for their format."""
    try:
        fields = dict(json.loads(path.read_bytes() if content is None else content))
        newer = fields.get("format", 0) > STORE_FORMAT
    except (FileNotFoundError, ValueError, TypeError):
        raise damaged(path) from None
    if newer:
        raise StoreError(
            f"{path} is in a newer store format than this oddsmith reads (format {STORE_FORMAT})."
            " Upgrade oddsmith."
        )
    return fields


def hashes_in(folder: Path, pattern: str = "*") -> dict[str, str]:
    return {path.name: files.content_hash(path) for path in sorted(folder.glob(pattern))}


def verified(path: Path, hashes: Mapping[str, str]) -> Path:
    """The path of a file that still has the hash listed under its name."""
    if not path.is_file() or _hash(path, files.file_signature(path)) != hashes.get(path.name):
        raise damaged(path)
    return path


def damaged(path: Path) -> StoreError:
    return StoreError(f"{path} is damaged or missing, and was not used. Restore it from a backup.")


@lru_cache(maxsize=4096)
def _hash(path: Path, signature: tuple[int, int, int]) -> str:
    """A run reads most files several times."""
    return files.content_hash(path)


def _checked(fields: dict[str, Any], path: Path, kind: type[Kind]) -> Kind:
    if fields.pop(_CHECKSUM, None) != _checksum(fields):
        raise damaged(path)
    try:
        return kind.model_validate(fields)
    except ValidationError:
        raise damaged(path) from None


def _checksum(fields: dict[str, Any]) -> str:
    return files.text_hash(json.dumps(fields))
