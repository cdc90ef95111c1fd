"""What the ledger already says about the applicants of a scoring run.

The ledger is read once for the whole run, into a file of hashes that each batch then consults.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.keys import ID, hash_ids, hash_keys
from oddsmith.schemas.scores import POSITION, WORDS, BatchRecord
from oddsmith.store import ledger, tables
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.store.sorted_hashes import search, sorted_distinct

_VERDICTS = ("grade", "decision")
_SCHEMA = pa.schema(
    [("id", pa.uint64()), ("key", pa.uint64()), *((name, WORDS) for name in _VERDICTS)]
)


def list_ids(waiting: Iterable[Batch], wanted: Path) -> None:
    hashes = [hash_ids(part[ID]) for batch in waiting for part in batch.key_parts()]
    tables.write_frame(pd.DataFrame({ID: sorted_distinct(np.concatenate(hashes))}), wanted)


def gather(project: Project, records: Iterable[BatchRecord], wanted: Path, path: Path) -> None:
    """Add to the file at `path` these records' scores of the ids that `list_ids` wrote."""
    ids = tables.read_frame(wanted)[ID].to_numpy()
    with tables.parquet_writer(path, _SCHEMA) as writer:
        if path.exists() and any(tables.row_group_sizes(path)):
            writer.write_table(tables.read_arrow(path))
        for record in records:
            for part in ledger.score_parts(project, record, _VERDICTS):
                hashes = hash_ids(part[ID])
                if (found := search(ids, hashes)[0]).any():
                    columns = [hashes, hash_keys(part), *(part[name] for name in _VERDICTS)]
                    writer.write_table(pa.table(columns, schema=_SCHEMA).filter(found))


def recall(batch: Batch, gathered: Path) -> pd.DataFrame:
    """For each row: whether it is a `rescore`, and its id's last grade and decision."""
    hashed = [
        (part[POSITION].to_numpy(np.int32), hash_ids(part[ID]), hash_keys(part))
        for part in batch.key_parts()
    ]
    positions, ids, keys = map(np.concatenate, zip(*hashed, strict=True))
    del hashed
    distinct_ids, distinct_keys = sorted_distinct(ids), sorted_distinct(keys)
    scored = np.zeros(len(distinct_keys), dtype=bool)
    last = {name: np.full(len(distinct_ids), -1, dtype=np.int16) for name in _VERDICTS}
    words: dict[str, dict[str, int]] = {name: {} for name in _VERDICTS}
    for earlier in _row_groups(gathered):
        found, places = search(distinct_keys, earlier["key"].to_numpy())
        scored[places[found]] = True
        found, places = search(distinct_ids, earlier["id"].to_numpy())
        for name, known in words.items():
            column = earlier[name].cat
            codes = np.array([known.setdefault(word, len(known)) for word in column.categories])
            last[name][places[found]] = codes[column.codes.to_numpy()[found]]

    rows = batch.receipt.validation.rows_in
    rescore = np.zeros(rows, dtype=bool)
    rescore[positions - 1] = scored[search(distinct_keys, keys)[1]]
    previous = pd.DataFrame({"rescore": rescore})
    places = search(distinct_ids, ids)[1]
    for name, known in words.items():
        codes = np.full(rows, -1, dtype=np.int16)
        codes[positions - 1] = last[name][places]
        previous[name] = pd.Categorical.from_codes(codes, pd.Index(list(known), dtype="str"))
    return previous


def _row_groups(path: Path) -> Iterator[pd.DataFrame]:
    for group in range(len(tables.row_group_sizes(path))):
        yield tables.to_frame(tables.read_arrow(path, row_group=group))
