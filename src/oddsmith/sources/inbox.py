"""Find the inbox's files, and tell whether each has finished arriving."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from oddsmith.common.files import file_signature

QUIET_SECONDS = 3.0

_UNFINISHED = {".crdownload", ".filepart", ".part", ".partial", ".tmp"}
_NOT_DATA = {"desktop.ini", "thumbs.db"}


def inbox_files(folder: Path) -> list[Path]:
    """Oldest first, leaving out hidden files, lock files and downloads under way."""
    found = [
        path
        for path in folder.iterdir()
        if not path.name.startswith((".", "~$"))
        and path.suffix.lower() not in _UNFINISHED
        and path.name.lower() not in _NOT_DATA
        and path.exists()
    ]
    return sorted(found, key=lambda path: (file_signature(path)[1], path.name))


def still_arriving(paths: Iterable[Path]) -> set[Path]:
    """The files that a process holds open for writing, or that change within the quiet period."""
    before = {path: file_signature(path) for path in paths}
    if not before:
        return set()
    age = time.time() - max(signature[1] for signature in before.values()) / 1e9
    time.sleep(min(max(QUIET_SECONDS - age, 0), QUIET_SECONDS))
    being_written = _open_for_writing()
    return {
        path
        for path, signature in before.items()
        if not path.exists()
        or file_signature(path) != signature
        or any(held.is_relative_to(path.resolve()) for held in being_written)
    }


def describe_arriving(name: str) -> str:
    return f"{name} is still being written, and was left for the next run."


def _open_for_writing() -> set[Path]:
    """As far as this user can see. Only Linux reports how a file was opened."""
    held: set[Path] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            opened = process.open_files()
            held.update(Path(file.path) for file in opened if getattr(file, "mode", "r") != "r")
    return held
