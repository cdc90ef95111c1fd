"""CSV and its kin, compressed or not. Every cell is read as text."""

import codecs
import csv
import io
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.rows import RAGGED, ROW
from oddsmith.sources import damage, layout, limits
from oddsmith.sources.blocks import block_rows, in_blocks
from oddsmith.sources.packing import TextFile

_SAMPLE_BYTES = 2**23
# Arrow reads up to 32 of these ahead, and a row must fit in one.
_READ_BYTES = limits.ROW_BYTES
# The library's default is for prose, and refuses a table full of currency signs.
_ODDEST_TEXT = 1.0
_SEPARATORS = ("\t", ";", ",", "|")

_NumberedRows = list[tuple[int, list[str]]]


def open_delimited(text_file: TextFile, encoding: str | None, expected: Collection[str]) -> Source:
    path = text_file.path
    with _explaining_failure(path), text_file.open() as stream:
        sample = stream.read(_SAMPLE_BYTES)
        while sample[-1:] > b"\x7f" and (more := stream.read(2)):  # End on a whole character.
            sample += more
        text, encoding = _decode(sample, encoding)
        unfinished = "" if text_file.is_packed else damage.unfinished_line(path, encoding)
        lines = list(islice(io.StringIO(text, newline=""), 20 * layout.HEAD_ROWS))
        separator = _find_separator(lines)
        head = list(islice(_split(lines, separator), layout.HEAD_ROWS))
        # Arrow cannot take a run of spaces as one separator, nor see quotes after a space.
        spaced = separator == " " or any(
            cell.startswith(' "')
            for row in islice(csv.reader(lines, delimiter=separator), layout.HEAD_ROWS)
            for cell in row
        )
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(f"{path} is empty. Export it again.")
    limits.check_columns(path, max(map(len, head)))
    header, above = layout.find_header(head, expected)
    width = _find_width(header, head[above:])
    file = _File(text_file, encoding, separator, width, above)
    notes = [f"Left out {above - 1} row(s) around the header."] if above > 1 else []

    def finish(rest: pa.Table) -> pa.Table:
        rows = layout.without_footer(rest, width, notes)
        if unfinished and len(rows) == len(rest) and unfinished.strip(separator):
            damage.check_last_row(path, rows, width, unfinished, notes)
        return rows

    def read(_: Sequence[int]) -> Iterator[pa.Table]:
        pieces = (layout.without_headers(path, p, header, width) for p in file.pieces(spaced))
        return in_blocks(pieces, finish)

    line_bytes = len(sample) / max(text.count("\n"), text.count("\r"), 1)
    return Source(
        path,
        layout.column_names(header, width),
        read,
        rows=None if text_file.is_packed else round(path.stat().st_size / line_bytes),
        has_header=header is not None,
        separator=separator,
        encoding=encoding,
        notes=notes,
    )


@dataclass(frozen=True)
class _File:
    text: TextFile
    encoding: str
    separator: str
    width: int
    rows_above: int

    def pieces(self, spaced: bool) -> Iterator[pa.Table]:
        unpacked = 0
        with _explaining_failure(self.text.path), self.text.open() as stream:
            for piece in self._split_in_python(stream) if spaced else self._split_in_arrow(stream):
                self.text.check_unpacked(unpacked := unpacked + piece.nbytes)
                if len(piece) and piece[ROW][0].as_py() <= self.rows_above:
                    piece = piece.filter(pc.greater(piece[ROW], self.rows_above))
                damage.check_cells(self.text.path, piece, self.width, self.separator)
                yield layout.without_empty_rows(piece, self.width)

    def _split_in_arrow(self, stream: IO[bytes]) -> Iterator[pa.Table]:
        ragged: _NumberedRows = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append((row.number, [row.text]))
            return "skip" if len(ragged) <= limits.RAGGED_ROWS else "error"

        names = [str(position) for position in range(self.width)]
        batches = arrow_csv.open_csv(
            stream,
            # Arrow numbers the rows that it sets aside only when it reads on one thread.
            arrow_csv.ReadOptions(
                column_names=names,
                encoding=self.encoding,
                block_size=_READ_BYTES,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        last = restored = 0
        for batch in batches:
            if not len(batch):
                continue
            waiting = [number for number, _ in ragged[restored:]]
            numbers = np.arange(last + 1, last + 1 + len(batch) + len(waiting))
            numbers = numbers[~np.isin(numbers, waiting)][: len(batch)]
            last = int(numbers[-1])
            columns = [*batch.columns, numbers, np.zeros(len(batch), dtype=bool)]
            piece = pa.table(columns, names=[*names, ROW, RAGGED])
            if due := sum(number < last for number in waiting):
                between = self._restore(ragged[restored : restored + due])
                piece, restored = pa.concat_tables([piece, between]).sort_by(ROW), restored + due
            yield piece
        yield self._restore(ragged[restored:])

    def _split_in_python(self, stream: IO[bytes]) -> Iterator[pa.Table]:
        encoding = "utf_8_sig" if self.encoding == "utf_8" else self.encoding
        lines = io.TextIOWrapper(stream, encoding, newline="")
        rows = enumerate(_split(lines, self.separator), start=1)
        while some := list(islice(rows, block_rows(self.width) // 10)):
            yield self._as_table(some)

    def _restore(self, ragged: _NumberedRows) -> pa.Table:
        reread = [(number, next(_split(text, self.separator), [])) for number, text in ragged]
        return self._as_table(reread)

    def _as_table(self, rows: _NumberedRows) -> pa.Table:
        columns = {
            str(at): pa.array(
                [cells[at] or None if at < len(cells) else None for _, cells in rows], pa.string()
            )
            for at in range(self.width)
        }
        numbers = pa.array([number for number, _ in rows], pa.int64())
        ragged = pa.array([len(cells) != self.width for _, cells in rows], pa.bool_())
        return pa.table({**columns, ROW: numbers, RAGGED: ragged})


def _decode(sample: bytes, stated: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    matches = charset_normalizer.from_bytes(
        sample,
        cp_isolation=["utf_8", "utf_16", codecs.lookup(stated or "cp1252").name],
        threshold=math.inf if stated else _ODDEST_TEXT,
    )
    # The library's own best match can be Windows-1252 for sound UTF-8 that is rich in symbols.
    if (match := min(matches, key=lambda each: each.encoding != "utf_8", default=None)) is None:
        raise UnicodeError
    text = str(match)
    # Where both read the sample alike, the stated one is likelier to read the accents further on.
    return text, stated if stated and sample.decode(stated, "replace") == text else match.encoding


def _split(lines: "Sequence[str] | io.TextIOWrapper", separator: str) -> Iterator[list[str]]:
    stripped = (f"{line.strip()}\n" for line in lines) if separator == " " else lines
    return csv.reader(stripped, delimiter=separator, skipinitialspace=True)


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The width that holds the most separators, and the number of rows that have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: (item[0] - 1) * item[1], default=(1, 0))


def _find_separator(lines: Sequence[str]) -> str:
    """The one that splits the most rows evenly. A space must do clearly better than the rest."""

    def even_rows(separator: str) -> float:
        # Under the wrong separator a quotation mark can seem open, so lines are split one by one.
        rows = [next(_split([line], separator), []) for line in lines[: layout.HEAD_ROWS]]
        return _usual_width(rows)[1] / (3 if separator == " " else 1)

    return max((*_SEPARATORS, " "), key=even_rows)


def _find_width(header: Sequence[str] | None, body: Sequence[Sequence[str]]) -> int:
    """The header's width, unless the rows differ from it only by empty cells at the end."""
    usual = _usual_width(body)[0]
    if header is None:
        return usual
    shared = min(usual, len(header))
    rows = [header, *(row for row in body if len(row) == usual)]
    return len(header) if any("".join(row[shared:]).strip() for row in rows) else usual


def _undecodable(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in UTF-8, UTF-16 or the expected encoding. Save it as UTF-8, or name"
        ' its encoding: --encoding for `init`, or encoding = "cp1252" (say) under [data].'
    )


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    """The libraries' own messages can quote a row, so none is passed on."""
    try:
        yield
    except UnicodeError:
        raise _undecodable(path) from None
    except csv.Error:
        raise limits.long_cell(path) from None
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise _undecodable(path) from None
        if "straddl" in str(error):
            raise limits.long_cell(path) from None
        raise InputError(
            f"{path} has over {limits.RAGGED_ROWS:,} rows with more or fewer cells than its"
            " header. Export it again, with quotation marks around text."
        ) from None
