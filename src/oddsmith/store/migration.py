"""Turn a format 1 store into format 2, in one commit."""

import json
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from oddsmith.common import files, progress
from oddsmith.common.cells.text import is_text
from oddsmith.common.errors import StoreError
from oddsmith.engine.outcomes import BOOKED_COLUMN, KNOWN_ON_COLUMN
from oddsmith.schemas.contract import RESERVED_NAMES, Contract
from oddsmith.schemas.monitoring import RunRecord
from oddsmith.schemas.receipt import Receipt
from oddsmith.schemas.records import STORE_FORMAT, Record, StoreState
from oddsmith.schemas.rows import KNOWN_ON, OUTCOME, PLACE, RAGGED, UNREADABLE, WHOLE_ROW
from oddsmith.schemas.scores import BatchRecord
from oddsmith.schemas.version import Change, Manifest
from oddsmith.store import ledger, received, registry, tables
from oddsmith.store.commits import Commit, locked, scratch_folder
from oddsmith.store.history import TABLES
from oddsmith.store.models import MODEL_FILES, Models
from oddsmith.store.profiles import write_profile
from oddsmith.store.project import FILE_KINDS, FileKind, Project
from oddsmith.store.records import as_json, damaged, hashes_in, parse, verified
from oddsmith.store.versions import PROFILE, SAMPLE, SUITE

Kind = TypeVar("Kind", bound=Record)


def migrate_format_1(project: Project) -> None:
    progress.report("Bringing the store up to date")
    try:
        with scratch_folder(project) as scratch, locked(project):
            if parse(project.state_file)["format"] == 1:  # Or another run has just done it.
                _migrate(commit := Commit(project, StoreState()), scratch)
                commit.write(project.state_file, commit.state)
                commit.carry_out()
    except PermissionError:
        raise StoreError(
            f"{project.store} is in format 1, and must be writable to be brought up to date. Run"
            " `oddsmith status` on it once, as a user who can write there."
        ) from None


def _migrate(commit: Commit, scratch: Path) -> None:
    project = commit.project
    for folder in project.store.iterdir():
        if folder.is_dir() and folder not in (project.prefect_home, project.scratch):
            files.remove_drafts(folder)
    contracts = {}
    for number in registry.version_numbers(project):
        manifest = _upgraded(path := project.version(number) / registry.MANIFEST, Manifest)
        own = Contract(**{key: manifest.settings[key] for key in ("data", "columns")})
        needed = {name: own.columns[name] for name in manifest.attributes}
        contracts[number] = project.settings.for_model(needed, keep_types=True), own
        for name in (*MODEL_FILES, SAMPLE):
            verified(path.parent / name, manifest.files)
        sample = tables.read_frame(path.parent / SAMPLE)
        write_profile(sample, own, Models(path.parent), manifest.choice.served, scratch)
        for name in (PROFILE, SUITE):
            manifest.files[name] = files.content_hash(scratch / name)
            commit.put(scratch / name, path.parent / name)
        commit.write(path, manifest)
    if (log := project.registry_log).exists():
        changes = [_upgraded(log, Change, line) for line in log.read_bytes().splitlines()]
        commit.write(log, "".join(as_json(change, indent=None) for change in changes))
        commit.state.champions = len(changes)
    for kind in FILE_KINDS:
        _migrate_received(commit, kind, scratch / kind)
    for path in project.ledger.glob(f"model_version=*/batch=*/{ledger.RECORD}"):
        commit.write(path, record := _scoring_record(path, contracts))
        commit.state.scorings = max(commit.state.scorings, record.sequence)
    for path in project.monitoring.rglob("run.json"):
        hashes = {
            n: h for n, h in hashes_in(path.parent, "*.parquet").items() if Path(n).stem in TABLES
        }
        commit.write(path, _upgraded(path, RunRecord, files=hashes))
    for unused in (
        project.store / "cache",
        project.monitoring / "level_counts",
        project.unfinished,
    ):
        commit.remove(unused)


def _scoring_record(path: Path, contracts: dict[int, tuple[Contract, Contract]]) -> BatchRecord:
    """Format 1 kept no contract. Today's is taken for it, unless the key has changed since."""
    old, hashes = parse(path), hashes_in(path.parent, "part-*.parquet")
    rows = sum(sum(tables.row_group_sizes(path.parent / name)) for name in hashes)
    try:
        today, own = contracts[old["model_version"]]
        same_key = today.key == tuple(filter(None, (old["id_column"], old["date_column"])))
        named = {"received": old["batch"], "content": old["batch"].partition("_")[2]}
    except KeyError:
        raise damaged(path) from None
    record = _upgraded(
        path, BatchRecord, **named, contract=today if same_key else own, files=hashes
    )
    if rows != record.summary.validation.rows_in:
        raise damaged(path.parent)
    return record


def _migrate_received(commit: Commit, kind: FileKind, scratch: Path) -> None:
    receipts: dict[Path, Receipt] = {}
    latest: dict[str, Receipt] = {}
    content_of: dict[str, str] = {}
    for folder in sorted(commit.project.received(kind).glob("[0-9]*")):
        receipts[folder] = receipt = _copy_cells(folder, kind, scratch / folder.name)
        if earlier := latest.get(receipt.sha256):
            earlier.earlier_copy = True
            # A file that was only read again must not overrule a correction that came after it.
            if content_of.get(receipt.source, receipt.sha256) == receipt.sha256:
                receipt.sequence = earlier.sequence
        latest[receipt.sha256], content_of[receipt.source] = receipt, receipt.sha256
    for folder, receipt in receipts.items():
        (scratch / folder.name / received.RECEIPT).write_text(as_json(receipt), encoding="utf-8")
        commit.remove(folder)
        commit.put(scratch / folder.name, folder)


def _copy_cells(folder: Path, kind: FileKind, draft: Path) -> Receipt:
    """The typed rows become the cells. What format 1 had already read stays as it was read."""
    old, rows = parse(path := folder / received.RECEIPT), 0
    if not {"stamp", "target_column", "validation"} <= set(old):
        raise damaged(path)
    for group in range(len(tables.row_group_sizes(table := folder / "rows.parquet"))):
        typed = tables.read_arrow(table, row_group=group)
        cells, blank = (
            dict(zip(typed.column_names, typed.columns, strict=True)),
            pa.nulls(len(typed), pa.string()),
        )
        if (target := old["target_column"]) in cells:
            cells[OUTCOME], cells[target] = cells[target], blank
        if KNOWN_ON in cells:
            cells.setdefault(KNOWN_ON_COLUMN, cells.pop(KNOWN_ON))
        cells.setdefault(BOOKED_COLUMN, blank)
        cells[RAGGED] = pc.match_substring(cells[UNREADABLE], json.dumps(WHOLE_ROW)).fill_null(
            False
        )
        cells[PLACE] = np.arange(rows + 1, (rows := rows + len(typed)) + 1)
        received.write_cells(block := pa.table(cells), draft / f"cells-{group:05}.parquet")
    columns, source = (
        [n for n in block.column_names if n not in RESERVED_NAMES],
        old["validation"]["source"],
    )
    return _upgraded(
        path,
        Receipt,
        source=source,
        signature=old["stamp"],
        rows=rows,
        columns=columns,
        text_columns=[name for name in columns if is_text(block[name])],
        notes=[note.removeprefix(f"{source}: ") for note in old["validation"].get("notes", [])],
        files=hashes_in(draft),
        not_stored=[
            "ignored columns",
            *([] if kind == "applications" else ["outcomes as they were spelt"]),
        ],
    )


def _upgraded(path: Path, kind: type[Kind], line: bytes | None = None, **added: Any) -> Kind:
    try:
        return kind.model_validate(parse(path, line) | added | {"format": STORE_FORMAT})
    except ValidationError:
        raise damaged(path) from None
