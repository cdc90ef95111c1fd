"""The bytes of a text file, which may be compressed or alone in a zip archive."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa

from oddsmith.common.errors import InputError
from oddsmith.sources import limits

CODECS = {b"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", b"\\(\xb5/\xfd": "zstd"}
"""By the pattern of a file's first bytes."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    codec: str | None = None
    member: str | None = None
    """Its name inside a zip archive."""

    @property
    def is_packed(self) -> bool:
        return bool(self.codec or self.member)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            if self.member is None:
                with pa.input_stream(self.path, compression=self.codec) as stream:
                    yield stream
            else:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
                    yield stream
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
            raise damaged(self.path) from None

    def check_unpacked(self, size: int) -> None:
        if size > max(limits.PACKED_FREE_BYTES, limits.PACKED_RATIO * self.path.stat().st_size):
            raise InputError(
                f"{self.path} unpacks to more than the limit of {limits.PACKED_RATIO} times"
                " its size. Unpack it first."
            )


def zip_members(path: Path) -> list[str]:
    """Without folders, and without the hidden files that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = [each for each in archive.infolist() if not each.is_dir()]
    except zipfile.BadZipFile:
        raise damaged(path) from None
    plain = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2)
    if any(each.flag_bits & 1 or each.compress_type not in plain for each in files):
        raise InputError(f"{path} has a password, or an unusual compression. Unpack it first.")
    return [each.filename for each in files if not Path(each.filename).name.startswith(".")]


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or cut short. Copy or export it again.")
