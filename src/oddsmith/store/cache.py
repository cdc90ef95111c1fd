"""Work that a later run can reuse. All of it can be made again, so a fault just discards it."""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.common import files

Result = TypeVar("Result")

_INDEX = "index"
_TABLE_NAME = re.compile(r"[0-9a-f]{32}-[0-9a-f]{8}\.arrow")


class _DamagedError(Exception):
    """A table that the index lists is missing, or is not as it was written."""


class Cache:
    """Tables named by their content, and an index of `state` and of remembered values.

    The index is replaced last and in one step, so a killed run leaves the one before it whole.
    An index written on another `basis`, or by other code, is not used.
    """

    def __init__(self, folder: Path, basis: str) -> None:
        self._folder, self._basis = folder, files.text_hash(basis, _code_hash())
        index = folder / _INDEX
        check, _, text = (index.read_bytes() if index.is_file() else b"").partition(b"\n")
        state, values = json.loads(text) if check == self._check(text) else ({}, {})
        self.state: dict[str, Any] = state
        self._values: dict[str, Any] = values
        self._used: set[str] = set()

    def remember(self, key: Sequence[object], compute: Callable[[], Any]) -> Any:
        """`key` must show all that the value depends on. Even a new value is given as JSON's."""
        name = files.text_hash(repr(key))[:32]
        if name not in self._values:
            self._values[name] = json.loads(json.dumps(compute(), default=lambda a: a.tolist()))
        self._used.add(name)
        return self._values[name]

    def write(self, frame: pd.DataFrame) -> str:
        """The table's name. It lasts while `state` or a remembered value holds that."""
        table = pa.table({name: column.to_numpy() for name, column in frame.items()})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        content = sink.getvalue()
        name = hashlib.sha256(content).hexdigest()[:32] + _ending(content)
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / name).write_bytes(content)
        return name

    def columns(self, name: str) -> dict[str, NDArray[Any]]:
        path = self._folder / name
        content = path.read_bytes() if path.is_file() else b""
        if not (content and name.endswith(_ending(content))):
            raise _DamagedError
        table = pa.ipc.open_file(content).read_all()
        return dict(zip(table.column_names, map(np.asarray, table.columns), strict=True))

    def read(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self.columns(name), copy=False)

    def save(self, *, prune: bool) -> None:
        """With `prune`, the values that this run did not ask for are forgotten."""
        values = {
            name: self._values[name] for name in sorted(self._used if prune else self._values)
        }
        text = json.dumps([self.state, values], separators=(",", ":"))
        files.write_text(self._folder / _INDEX, f"{self._check(text.encode()).decode()}\n{text}")
        listed = {_INDEX, *_TABLE_NAME.findall(text)}
        for path in self._folder.iterdir():
            if path.name not in listed:
                files.remove(path)

    def _check(self, text: bytes) -> bytes:
        return hashlib.sha256(self._basis.encode() + text).hexdigest().encode()


def with_cache(folder: Path, basis: str, work: Callable[[Cache], Result], *, prune: bool) -> Result:
    """Do the work, and again from nothing if it meets a damaged table. Call it while `writing`."""
    try:
        result = work(kept := Cache(folder, basis))
    except _DamagedError:
        files.remove(folder)
        result = work(kept := Cache(folder, basis))
    kept.save(prune=prune)
    return result


def _ending(content: bytes) -> str:
    """A checksum, which is quicker to verify than the hash."""
    return f"-{zlib.crc32(content):08x}.arrow"


@cache
def _code_hash() -> str:
    """Not the release's number: two installs from git can share one."""
    sources = sorted(Path(files.__file__).parent.rglob("*.py"))
    return files.text_hash(*map(files.content_hash, sources))
