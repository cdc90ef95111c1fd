"""Writes that either happen whole or not at all, and content hashes."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISREG

from oddsmith.common.errors import StoreError

_DRAFT = ".draft-"


@contextmanager
def atomic(target: Path, mode: int | None = None) -> Iterator[Path]:
    """A hidden path to write a file or a folder at; it becomes `target` if the block ends well."""
    draft = target.with_name(f"{_DRAFT}{secrets.token_hex(4)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if mode is not None:
            draft.chmod(mode)
        move_into_place(draft, target)
    except OSError as error:
        raise StoreError(
            f"Could not write {target}: {os.strerror(error.errno) if error.errno else error}."
            " Check the disk's free space and the folder's permissions."
        ) from None
    finally:
        remove(draft)


def move_into_place(draft: Path, target: Path) -> None:
    """Flush first, so that a power cut cannot leave the new name on half-written content."""
    for path in [draft, *draft.rglob("*")]:
        flush(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)


def flush(path: Path) -> None:
    """Put a file's content, or a folder's names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()


def remove_drafts(folder: Path) -> None:
    """Clear what killed runs left in a folder. No other process may be writing such files."""
    for draft in list(folder.rglob(f"{_DRAFT}*")):
        remove(draft)


def content_hash(path: Path) -> str:
    """The SHA-256 of a file, or of the hashes of a folder's files."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return text_hash(*(f"{file.relative_to(path)} {content_hash(file)}" for file in files))
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def text_hash(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def file_signature(path: Path) -> tuple[int, int, int]:
    """Size, and the times of the last write and change, of a file or of a folder's files."""
    stats = [member.stat() for member in (path, *path.rglob("*"))]
    return (
        sum(stat.st_size for stat in stats if S_ISREG(stat.st_mode)),
        max(stat.st_mtime_ns for stat in stats),
        max(stat.st_ctime_ns for stat in stats),
    )
