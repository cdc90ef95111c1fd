"""Validate a staged file.

Great Expectations gives every verdict, but on little: each row group's extremes, distinct
categories and suspect values, pooled over the columns that share a rule. Only a row group that
holds a rejected value is read again, to find the rows.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from oddsmith.common import files, progress, sidecar
from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import Contract, Purpose
from oddsmith.schemas.expectations import Check, Present, Rule, Unique, key_columns, row_checks
from oddsmith.schemas.staged import REASONS, ROW, UNREADABLE, WHOLE_ROW, array_of
from oddsmith.schemas.validation import Failure, ValidationSummary
from oddsmith.validation.evidence import holding, witnesses
from oddsmith.validation.repeats import Suspects, find_suspects

_ALWAYS_TOLERATED = 5
_MOST_EVIDENCE = 500_000
_MOST_SHOWN = 8
_RAGGED = "has more or fewer cells than the header"
_REPEATED = "repeats the key of an earlier row"

_Found = dict[tuple[str, str], NDArray[np.bool_]]
"""The failing rows of a group, by column and fault."""


def validate_staged(
    staged: Path, quarantine: Path, contract: Contract, *, purpose: Purpose, source: str
) -> ValidationSummary:
    """Write the rows that fail to `quarantine`, and raise `InputError` if they are too many."""
    failures: dict[tuple[str, str], Failure] = {}
    quarantined = 0
    with pq.ParquetFile(staged) as file, ExitStack() as stack:
        if not (rows := file.metadata.num_rows):
            raise InputError(f"{source} has no rows below its header. Export it again.")
        writer = None
        for failing in _failing_rows(file, contract, purpose, source, failures):
            if writer is None:
                draft = stack.enter_context(files.atomic(quarantine))
                writer = stack.enter_context(pq.ParquetWriter(draft, failing.schema))
            writer.write_table(failing)
            quarantined += len(failing)
    if not quarantined:
        files.remove(quarantine)  # An earlier run's rows would pass for this one's.
    worst_first = sorted(failures.values(), key=lambda failure: (-failure.rows, failure.first_row))
    summary = ValidationSummary(
        source=source, rows_in=rows, rows_quarantined=quarantined, failures=worst_first
    )
    if quarantined > max(_ALWAYS_TOLERATED, contract.data.max_failed_share * rows):
        raise InputError(_refusal(summary, quarantine, contract.data.max_failed_share))
    return summary


def _failing_rows(
    file: pq.ParquetFile,
    contract: Contract,
    purpose: Purpose,
    source: str,
    failures: dict[tuple[str, str], Failure],
) -> Iterator[pa.Table]:
    """Each row group's failing rows with their reasons, which are also counted in `failures`."""
    progress.report(f"Validating {source}")
    present = set(file.schema_arrow.names)
    checks, key = row_checks(contract, present), key_columns(contract, present, purpose)
    suspects, repeats = find_suspects(file, key) if key else None, None
    for window in _evidence(file, checks, source):
        pooled: dict[Rule, list[pa.Array]] = defaultdict(list)
        for shown in window.values():
            for check, values in shown.items():
                pooled[check.rule].append(values)
        evidence = {rule: pc.unique(pa.chunked_array(parts)) for rule, parts in pooled.items()}
        if suspects and not repeats:
            evidence[Unique()] = suspects.witnesses()
        rejected = sidecar.call("oddsmith.validation.suite:rejected_values", evidence)
        if suspects and not repeats:
            repeats = suspects.later_rows(rejected[Unique()])
        for index, shown in window.items():
            failed = {
                check: values.filter(pc.is_in(values, rejected[check.rule]))
                for check, values in shown.items()
                if len(rejected[check.rule])
            }
            failed = {check: values for check, values in failed.items() if len(values)}
            rows = file.read_row_group(index, [ROW])[ROW].to_numpy()
            first_rows = _first_rows(rows, repeats)
            if failed or first_rows.any():
                group = file.read_row_group(index)
                found = _locate(group, failed)
                if first_rows.any():
                    found[key[0], _REPEATED] = first_rows > 0
                if found:
                    _count(found, rows, failures)
                    yield _with_reasons(group, found, first_rows)


def _evidence(
    file: pq.ParquetFile, checks: list[Check], source: str
) -> Iterator[dict[int, dict[Check, pa.Array]]]:
    """The witnesses of each row group: all at once, unless there are too many to hold."""
    columns = list(dict.fromkeys(check.column for check in checks))
    window, size = {}, 0
    for index in range(file.num_row_groups):
        group = file.read_row_group(index, columns)
        window[index] = {check: witnesses(check, array_of(group, check.column)) for check in checks}
        size += sum(map(len, window[index].values()))
        progress.report(f"Validating {source}", (index + 1) / file.num_row_groups)
        if size > _MOST_EVIDENCE or index == file.num_row_groups - 1:
            yield window
            window, size = {}, 0


def _first_rows(rows: NDArray[np.int64], repeats: Suspects | None) -> NDArray[np.int64]:
    """For each row, the earlier row whose key it repeats, or 0."""
    if repeats is None or not len(repeats.rows):
        return np.zeros_like(rows)
    places = np.searchsorted(repeats.rows, rows).clip(max=len(repeats.rows) - 1)
    return np.where(repeats.rows[places] == rows, repeats.first_rows[places], 0)


def _locate(group: pa.Table, failed: dict[Check, pa.Array]) -> _Found:
    found: _Found = defaultdict(lambda: np.zeros(len(group), dtype=bool))
    unreadable: dict[str, NDArray[np.bool_]] = {}
    for check, rejected in failed.items():
        cells = array_of(group, check.column)
        mask = holding(check, cells, rejected).to_numpy(zero_copy_only=False)
        if check.column == UNREADABLE:
            documents = cells.filter(mask).to_pylist()
            for place, document in zip(np.flatnonzero(mask), documents, strict=True):
                for name in json.loads(document):
                    unreadable[name] = found[name, _RAGGED if name == WHOLE_ROW else check.fault]
                    unreadable[name][place] = True
            continue
        if isinstance(check.rule, Present) and check.column in unreadable:
            mask = mask & ~unreadable[check.column]  # It is blank only because it was unreadable.
        if mask.any():
            found[check.column, check.fault] = mask
    return found


def _count(
    found: _Found, rows: NDArray[np.int64], failures: dict[tuple[str, str], Failure]
) -> None:
    for (column, fault), mask in found.items():
        first = Failure(column=column, check=fault, rows=0, first_row=int(rows[mask.argmax()]))
        failures.setdefault((column, fault), first).rows += int(mask.sum())


def _with_reasons(group: pa.Table, found: _Found, first_rows: NDArray[np.int64]) -> pa.Table:
    failing = np.logical_or.reduce(list(found.values()))
    reasons = []
    for (column, fault), mask in found.items():
        reason = f"{column} {fault}"
        if fault == _REPEATED:
            firsts = pa.array(first_rows[failing]).cast(pa.string())
            reason = pc.binary_join_element_wise(f"{column} repeats the key of row", firsts, " ")
        reasons.append(pc.if_else(mask[failing], reason, pa.scalar(None, pa.string())))
    joined = pc.binary_join_element_wise(*reasons, "; ", null_handling="skip")
    return group.filter(failing).append_column(REASONS, joined)


def _refusal(summary: ValidationSummary, quarantine: Path, allowed: float) -> str:
    lines = [
        f"{summary.source} was refused: {summary.rows_quarantined:,} of its {summary.rows_in:,}"
        f" rows fail the contract, and max_failed_share allows {100 * allowed:g}%."
    ]
    lines += [
        f"  {failure.column} {failure.check}: {failure.rows:,} row(s), first in row"
        f" {failure.first_row:,}"
        for failure in summary.failures[:_MOST_SHOWN]
    ]
    if (more := len(summary.failures) - _MOST_SHOWN) > 0:
        lines.append(f"  and {more:,} more kinds of failure")
    lines.append(
        f"The rows and their reasons are in {quarantine}. Correct the file, or change the contract"
        " in oddsmith.toml: a column's type, min, max, values, special_codes, no_answer or"
        " no_information."
    )
    if any(failure.check == _REPEATED for failure in summary.failures):
        lines.append("If duplicate keys are expected, set keys_recur = true under [data].")
    return "\n".join(lines)
