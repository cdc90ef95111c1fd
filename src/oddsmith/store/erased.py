"""Keep erased applicants from coming back in a file that is sent again."""

import datetime as dt
import secrets
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.database import open_database
from oddsmith.schemas.records import Erased
from oddsmith.schemas.rows import PLACE
from oddsmith.store import tables
from oddsmith.store.commits import actions
from oddsmith.store.project import Project
from oddsmith.store.received import Batch, write_cells
from oddsmith.store.records import hashes_in, read_record


def read_erased(project: Project) -> Erased:
    if any(action.action == "erase" for action in actions(project)):
        return read_record(project.erased_file, Erased)
    return Erased(salt=secrets.token_hex(16))


def erased_on(erased: Erased, ids: pa.Array) -> list[dt.date | None]:
    return [erased.days.get(digest) for digest in _digests(erased, ids).to_pylist()]


def with_ids(erased: Erased, ids: Iterable[str]) -> Erased:
    digests = _digests(erased, pa.array(ids, pa.string())).to_pylist()
    return Erased(salt=erased.salt, days=erased.days | dict.fromkeys(digests, dt.date.today()))


def without_the_erased(project: Project, batch: Batch) -> Batch:
    """Rewrites a batch that is not yet stored. An application dated after the erasure is new."""
    if not (erased := read_erased(project)).days:
        return batch
    contract, dropped = project.settings, 0
    for part in batch.receipt.files:
        cells = tables.read_arrow(path := batch.part(part))
        digests = _digests(erased, batch.ids_in(cells, contract.only("id")))
        drop = np.array(pc.is_in(digests, pa.array(erased.days)))
        if drop.any():
            days = np.array([erased.days[d] for d in digests.filter(drop).to_pylist()], "M8[D]")
            drop[drop] = ~(batch.days_of(contract, cells[PLACE].to_numpy()[drop]) > days)
            write_cells(cells.filter(~drop), path)
            batch = replace(
                batch, receipt=batch.receipt.model_copy(update={"files": hashes_in(batch.folder)})
            )
            dropped += int(drop.sum())
    if dropped:
        batch.receipt.notes.append(f"Left out {dropped:,} row(s) of applicants who were erased.")
    return batch


def _digests(erased: Erased, ids: pa.Array) -> pa.Array:
    with open_database() as database:
        database.register("ids", pa.table({"id": ids, "n": np.arange(len(ids))}))
        hashed = database.sql("SELECT sha256(? || id) FROM ids ORDER BY n", params=[erased.salt])
        return pa.table(hashed)[0].combine_chunks()
