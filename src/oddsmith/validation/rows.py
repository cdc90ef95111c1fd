"""Check every row of a file, and set the failing ones aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oddsmith.common import progress
from oddsmith.common.arrays import Integers
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.engine.keys import find_repeats, positional_ids
from oddsmith.engine.reader import REPEATED, Reader, Reading, Rows
from oddsmith.schemas.rows import BOOKED, KNOWN_ON, OUTCOME, PLACE, REASONS, ROW, UNREADABLE
from oddsmith.schemas.validation import Failure, ValidationSummary
from oddsmith.sources import limits

KEYS = pa.schema(
    {
        "position": pa.int64(),
        "id": pa.string(),
        "date": pa.timestamp("ms"),
        "bad": pa.int8(),
        "booked": pa.bool_(),
        "known_on": pa.timestamp("ms"),
        "weight": pa.float64(),
        "valid": pa.bool_(),
    }
)
"""All that a row says about its loan, but for its attributes."""

_ALWAYS_TOLERATED = 5
_MOST_SHOWN = 8


@dataclass(frozen=True)
class Validated:
    reader: Reader
    summary: ValidationSummary
    repeats: Integers
    keys: Path
    """`KEYS`, for each row whose key is sound."""
    failing: Path | None
    """The rows that failed, with their reasons."""
    unknown_outcomes: int


def validate_batch(
    source: Source,
    reading: Reading,
    *,
    content: str,
    folder: Path,
    database: duckdb.DuckDBPyConnection,
) -> Validated:
    """Writes into `folder`. Where there is no id column, `content` and the position stand in."""
    name, reader = source.path.name, Reader.of(source, reading)
    repeats, first_rows = find_repeats(source, reader, database)
    keys, failing = folder / "keys.parquet", folder / "failing.parquet"
    failures: dict[tuple[str, str], Failure] = {}
    counts, categories = Counter[str](), defaultdict[str, set[str]](set)
    with ExitStack() as stack:
        key_writer = stack.enter_context(pq.ParquetWriter(keys, KEYS, use_dictionary=False))
        writer = None
        for block in reader.blocks(source):
            rows = reader.read(block, repeats)
            key_writer.write_table(_keys(rows, reader, content))
            counts.update(rows=len(block), failing=int(rows.failing.sum()))
            if reading.contract.target in reading.required:
                counts.update(unknown=len(rows.unknown_outcomes or ()))
                _limit_categories(name, rows, categories)
            for (column, fault), mask in rows.faults.items():
                first = Failure(
                    column=column,
                    check=fault,
                    rows=0,
                    first_row=block[ROW][int(mask.argmax())].as_py(),
                )
                failures.setdefault((column, fault), first).rows += int(mask.sum())
            if rows.faults:
                table = _with_reasons(block, rows, reader, repeats, first_rows)
                writer = writer or stack.enter_context(pq.ParquetWriter(failing, table.schema))
                writer.write_table(table)
            if len(block):
                progress.report(f"Validating {name}", source.share_read(block))
    notes = list(source.notes)
    if counts["unknown"]:
        notes.append(
            f"In {counts['unknown']:,} row(s), {reading.contract.target} is neither a bad nor a"
            " good"
            " value, so the outcome is unknown."
        )
    summary = ValidationSummary(
        source=name,
        rows_in=counts["rows"],
        rows_quarantined=counts["failing"],
        failures=sorted(failures.values(), key=lambda failure: (-failure.rows, failure.first_row)),
        notes=[f"{name}: {note}" for note in notes],
    )
    return Validated(
        reader, summary, repeats, keys, failing if failures else None, counts["unknown"]
    )


def tolerated_failures(rows: int, allowed: float) -> float:
    return max(_ALWAYS_TOLERATED, allowed * rows)


def refuse_if_too_many_fail(summary: ValidationSummary, allowed: float, quarantine: Path) -> None:
    if summary.rows_quarantined <= tolerated_failures(summary.rows_in, allowed):
        return
    raise InputError("\n".join(_refusal(summary, allowed, quarantine)))


def _keys(rows: Rows, reader: Reader, content: str) -> pa.Table:
    contract, table = reader.reading.contract, rows.table
    named = {"position": PLACE, "bad": OUTCOME, "booked": BOOKED, "known_on": KNOWN_ON}
    named |= {role: name for role in ("id", "date", "weight") for name in contract.names(role)}
    columns = {own: table[name] for own, name in named.items() if name in table.column_names}
    if "id" not in columns:
        columns["id"] = positional_ids(content, table[PLACE])
    columns["valid"] = ~rows.failing
    keys = pa.table([columns.get(f.name, pa.nulls(len(table), f.type)) for f in KEYS], schema=KEYS)
    unsound = [mask for (name, _), mask in rows.faults.items() if name in contract.key]
    return keys.filter(~np.logical_or.reduce(unsound)) if unsound else keys


def _with_reasons(
    block: pa.Table, rows: Rows, reader: Reader, repeats: Integers, first_rows: Integers
) -> pa.Table:
    table, reasons = rows.table.filter(rows.failing), rows.reasons().to_pylist()
    numbers = table[ROW].to_numpy()
    for place in np.flatnonzero(np.isin(numbers, repeats)).tolist():
        first = first_rows[np.searchsorted(repeats, numbers[place])]
        reasons[place] = reasons[place].replace(REPEATED, f"repeats the key of row {first}")
    table = table.append_column(UNREADABLE, reader.unreadable_texts(block, rows))
    return table.append_column(REASONS, pa.array(reasons, pa.string()))


def _limit_categories(source: str, rows: Rows, seen: dict[str, set[str]]) -> None:
    for name, column in zip(rows.table.column_names, rows.table.columns, strict=True):
        for chunk in column.chunks if pa.types.is_dictionary(column.type) else ():
            seen[name].update(chunk.dictionary.to_pylist())
            if len(seen[name]) > limits.CATEGORIES:
                raise InputError(
                    f"{source}, column {name}, has more categories than the limit of"
                    f' {limits.CATEGORIES:,}. Group them, or give it role = "ignored".'
                )


def _refusal(summary: ValidationSummary, allowed: float, quarantine: Path) -> Iterator[str]:
    yield (
        f"{summary.source} was refused: {summary.rows_quarantined:,} of its {summary.rows_in:,}"
        f" rows fail the contract, and max_failed_share allows {100 * allowed:g}%."
    )
    for failure in summary.failures[:_MOST_SHOWN]:
        yield (
            f"  {failure.column} {failure.check}: {failure.rows:,} row(s), first in row"
            f" {failure.first_row:,}"
        )
    if (more := len(summary.failures) - _MOST_SHOWN) > 0:
        yield f"  and {more:,} more kinds of failure"
    yield (
        f"The rows and their reasons are in {quarantine}. Correct the file, or change the contract"
        " in oddsmith.toml: a column's type, min, max, values, special_codes, no_answer or"
        " no_information."
    )
    if any(failure.check == REPEATED for failure in summary.failures):
        yield "If duplicate keys are expected, set keys_recur = true under [data]."
