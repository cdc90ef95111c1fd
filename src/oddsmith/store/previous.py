"""What the ledger already says about the applicants of a scoring run.

The ledger is read once for the whole run. Each of the run's ids gets a slot in a file of latest
verdicts, which each batch consults and then brings up to date.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.keys import NOT_FOUND, hash_ids_and_keys
from oddsmith.schemas.policy import DECISIONS
from oddsmith.schemas.scores import POSITION, BatchRecord
from oddsmith.store import ledger, tables
from oddsmith.store.hash_table import HashTable, Slots
from oddsmith.store.project import Project
from oddsmith.store.received import Batch

_VERDICTS = ("grade", "decision")


@dataclass(frozen=True)
class Lookup:
    project: Project
    folder: Path
    words: Mapping[str, list[str]]
    """All that each verdict can be. The file holds places in these lists, or -1."""

    @classmethod
    def prepare(
        cls,
        project: Project,
        waiting: Sequence[Batch],
        records: Sequence[BatchRecord],
        grades: Iterable[str],
        folder: Path,
    ) -> Self:
        """`grades` are those that this run gives."""
        every_grade = {*grades, *(grade for record in records for grade in record.policy.grades)}
        lookup = cls(project, folder, {"grade": sorted(every_grade), "decision": list(DECISIONS)})
        rows = sum(batch.receipt.validation.rows_in for batch in waiting)
        ids, keys = HashTable(rows), HashTable(rows)
        slots = [_add_keys(batch, ids, keys) for batch in waiting]

        # Each has a spare last place, which `NOT_FOUND` indexes: a quarantined row stays blank.
        scored = np.zeros(keys.slots + 1, dtype=bool)
        latest = np.full((len(_VERDICTS), ids.slots + 1), -1, dtype=np.int16)
        for record in records:
            for part in ledger.score_parts(project, record, _VERDICTS):
                id_hashes, key_hashes = hash_ids_and_keys(part)
                scored[keys.find(key_hashes)] = True
                lookup._note(latest, ids.find(id_hashes), part)
        np.save(lookup._latest, latest)

        for batch, (id_slots, key_slots) in zip(waiting, slots, strict=True):
            rescore = scored[key_slots] & (key_slots != NOT_FOUND)
            scored[key_slots] = True
            own = pd.DataFrame({"slot": id_slots, "rescore": rescore}, copy=False)
            tables.write_frame(own, lookup._rows_of(batch.name))
        return lookup

    def recall(self, batch: Batch) -> pd.DataFrame:
        """For each row: whether it is a `rescore`, and its id's last grade and decision."""
        previous = tables.read_frame(self._rows_of(batch.name))
        slots = previous.pop("slot").to_numpy()
        for name, latest in zip(_VERDICTS, np.load(self._latest, mmap_mode="r"), strict=True):
            words = pd.Index(self.words[name], dtype="str")
            previous[name] = pd.Categorical.from_codes(latest[slots], words)
        return previous

    def add(self, record: BatchRecord) -> None:
        """Let the run's later batches see one that has just been scored."""
        slots = tables.read_frame(self._rows_of(record.batch), ["slot"])["slot"].to_numpy()
        latest = np.load(self._latest, mmap_mode="r+")
        for part in ledger.score_parts(self.project, record, _VERDICTS):
            self._note(latest, slots[part[POSITION].to_numpy() - 1], part)

    def _note(self, latest: NDArray[np.int16], slots: Slots, scores: pd.DataFrame) -> None:
        found = slots != NOT_FOUND
        for name, codes in zip(_VERDICTS, latest, strict=True):
            column = scores[name].cat.set_categories(self.words[name])
            codes[slots[found]] = column.cat.codes.to_numpy()[found]

    @property
    def _latest(self) -> Path:
        return self.folder / "latest verdicts.npy"

    def _rows_of(self, batch: str) -> Path:
        return self.folder / f"slots of {batch}.parquet"


def _add_keys(batch: Batch, ids: HashTable, keys: HashTable) -> tuple[Slots, Slots]:
    id_slots, key_slots = np.full((2, batch.receipt.validation.rows_in), NOT_FOUND, dtype=np.int32)
    for part in batch.key_parts():
        places = part[POSITION].to_numpy() - 1
        id_hashes, key_hashes = hash_ids_and_keys(part)
        id_slots[places], key_slots[places] = ids.add(id_hashes), keys.add(key_hashes)
    return id_slots, key_slots
