"""An Excel workbook in which text is always text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from oddsmith.common import files


class _TextSheet(Worksheet):  # type: ignore[misc]
    """xlsxwriter takes `{=...}` for a formula whatever its options say."""

    def __init__(self) -> None:
        super().__init__()
        self.add_write_handler(str, _write_text)


def _write_text(sheet: Worksheet, row: int, column: int, text: str, *style: Any) -> Any:
    return (sheet.write_string if text else sheet.write_blank)(row, column, text, *style)


@contextmanager
def open_workbook(out: Path, *, streaming: bool = False) -> Iterator[Workbook]:
    """Written atomically. With `streaming`, rows must come in order."""
    with files.atomic(out) as draft:
        workbook = Workbook(draft, {"constant_memory": streaming, "tmpdir": draft.parent})
        workbook.worksheet_class = _TextSheet
        yield workbook
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
