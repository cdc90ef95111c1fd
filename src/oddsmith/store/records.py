"""Read and write the store's JSON records."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from oddsmith.common import files
from oddsmith.store.project import check_format, damaged

Record = TypeVar("Record", bound=BaseModel)


def read_record(path: Path, kind: type[Record]) -> Record:
    check_format(path)
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError:
        raise damaged(path) from None


def write_record(path: Path, record: BaseModel) -> None:
    files.write_text(path, record.model_dump_json(indent=1))
