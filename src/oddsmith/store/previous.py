"""What the ledger already says about the applicants of a scoring run.

The ledger is read once for the whole run, into a file of hashes that each batch then consults.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.keys import ID, NOT_FOUND, hash_ids, hash_keys
from oddsmith.schemas.scores import POSITION, WORDS, BatchRecord
from oddsmith.store import ledger, tables
from oddsmith.store.hash_table import HashTable
from oddsmith.store.project import Project
from oddsmith.store.received import Batch

_VERDICTS = ("grade", "decision")
_SCHEMA = pa.schema(
    [("id", pa.uint64()), ("key", pa.uint64()), *((name, WORDS) for name in _VERDICTS)]
)


def list_ids(waiting: Iterable[Batch], wanted: Path) -> None:
    hashes = [hash_ids(part[ID]) for batch in waiting for part in batch.key_parts()]
    tables.write_frame(pd.DataFrame({ID: np.concatenate(hashes)}), wanted)


def gather(
    project: Project, records: Iterable[BatchRecord], wanted: Path | None, path: Path
) -> None:
    """Add to the file at `path` these records' scores: of the ids that `list_ids` wrote, or all."""
    ids = None if wanted is None else _read_ids(wanted)
    with tables.parquet_writer(path, _SCHEMA) as writer:
        if path.exists() and any(tables.row_group_sizes(path)):
            writer.write_table(tables.read_arrow(path))
        for record in records:
            for part in ledger.score_parts(project, record, _VERDICTS):
                hashes = hash_ids(part[ID])
                columns = [hashes, hash_keys(part), *(part[name] for name in _VERDICTS)]
                rows = pa.table(columns, schema=_SCHEMA)
                if len(rows := rows.filter(ids.find(hashes) != NOT_FOUND) if ids else rows):
                    writer.write_table(rows)


def recall(batch: Batch, gathered: Path) -> pd.DataFrame:
    """For each row: whether it is a `rescore`, and its id's last grade and decision."""
    rows = batch.receipt.validation.rows_in
    ids, keys = HashTable(rows), HashTable(rows)
    id_slot, key_slot = np.full((2, rows), NOT_FOUND, dtype=np.int32)
    for part in batch.key_parts():
        places = part[POSITION].to_numpy() - 1
        id_slot[places], key_slot[places] = ids.add(hash_ids(part[ID])), keys.add(hash_keys(part))

    # Each has a spare last place, which `NOT_FOUND` indexes: a quarantined row stays blank.
    scored = np.zeros(keys.slots + 1, dtype=bool)
    last = {name: np.full(ids.slots + 1, -1, dtype=np.int16) for name in _VERDICTS}
    words: dict[str, dict[str, int]] = {name: {} for name in _VERDICTS}
    for earlier in _row_groups(gathered):
        slots = keys.find(earlier["key"].to_numpy())
        scored[slots[slots != NOT_FOUND]] = True
        found = (slots := ids.find(earlier["id"].to_numpy())) != NOT_FOUND
        for name, known in words.items():
            column = earlier[name].cat
            codes = np.array([known.setdefault(word, len(known)) for word in column.categories])
            last[name][slots[found]] = codes[column.codes.to_numpy()[found]]

    previous = pd.DataFrame({"rescore": scored[key_slot]})
    for name, known in words.items():
        listed = pd.Index(list(known), dtype="str")
        previous[name] = pd.Categorical.from_codes(last[name][id_slot], listed)
    return previous


def _read_ids(wanted: Path) -> HashTable:
    ids = HashTable(sum(tables.row_group_sizes(wanted)))
    for part in _row_groups(wanted):
        ids.add(part[ID].to_numpy())
    return ids


def _row_groups(path: Path) -> Iterator[pd.DataFrame]:
    for group in range(len(tables.row_group_sizes(path))):
        yield tables.to_frame(tables.read_arrow(path, row_group=group))
