"""Read a file against the contract, and have Great Expectations judge it."""

import datetime as dt
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddsmith.common import files
from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import Contract, Purpose
from oddsmith.schemas.receipt import Receipt, Stamp
from oddsmith.schemas.staged import REASONS, ROW
from oddsmith.sources.staging import stage_file
from oddsmith.store import received, tables
from oddsmith.store.inbox import stamp_of
from oddsmith.store.project import STORE_FORMAT, Project
from oddsmith.store.received import Batch
from oddsmith.store.records import write_record
from oddsmith.store.versions import Version
from oddsmith.tasks.stage import stage
from oddsmith.validation.judge import validate_staged

# A change to these leaves every row as it was read, so it calls for no new reading.
_MODELLING_KEYS = {"cuts", "groups", "trend", "blank_like", "force", "monotone", "reason"}
_OTHER_DATA_KEYS = {"file", "extract_date", "outcomes_final", "max_failed_share"}


class FileChangedError(InputError):
    """The file changed while it was being read."""


@dataclass(frozen=True)
class Reading:
    """How to read one kind of file."""

    contract: Contract
    purpose: Purpose
    optional: frozenset[str] = frozenset()

    @property
    def hash(self) -> str:
        ignored: dict[str, Any] = {
            "data": _OTHER_DATA_KEYS,
            "columns": {"__all__": _MODELLING_KEYS},
        }
        stated = self.contract.model_dump_json(exclude=ignored, exclude_defaults=True)
        return files.text_hash(stated, self.purpose)


@dataclass(frozen=True)
class Ingested:
    folder: Path
    source: str
    sha256: str
    stamp: Stamp
    notes: list[str]


def reading_for(project: Project, purpose: Purpose, version: Version | None = None) -> Reading:
    """Today's contract, with every attribute that `version` needs put back as it knows it."""
    settings = project.settings
    needed = version.attribute_columns if version else {}
    columns = settings.columns_with(needed, keep_types=purpose == "scoring")
    contract = Contract(data=settings.data, columns=columns)
    required = settings.names("attribute") if purpose == "training" else needed
    return Reading(contract, purpose, frozenset(contract.names("attribute")) - set(required))


@stage()
def ingest(path: Path, reading: Reading, scratch: Path) -> Ingested:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    stamp = stamp_of(path)
    folder = Path(tempfile.mkdtemp(dir=scratch)) / "batch"
    notes = stage_file(
        path,
        folder / received.TABLE,
        reading.contract,
        purpose=reading.purpose,
        optional=reading.optional,
    )
    sha256 = files.content_hash(path)
    if stamp_of(path) != stamp:
        raise FileChangedError(
            f"{path} changed while it was being read. Run again once it is whole."
        )
    return Ingested(folder, path.name, sha256, stamp, notes)


@stage()
def validate(project: Project, ingested: Ingested, reading: Reading, sequence: int = 0) -> Batch:
    """The batch is left where it was ingested."""
    stem = re.sub(r"[^\w.-]", "_", ingested.source)[:60].lstrip(".")
    quarantine = project.quarantine(f"{stem}-{files.text_hash(ingested.sha256, reading.hash)[:8]}")
    summary = validate_staged(
        ingested.folder / received.TABLE,
        quarantine,
        reading.contract,
        purpose=reading.purpose,
        source=ingested.source,
    )
    if summary.rows_quarantined:
        # Kept with the batch, so that clearing out the quarantine folder changes no result.
        failed = tables.read_frame(quarantine, [ROW, REASONS]).astype({REASONS: "str"})
        tables.write_frame(failed, ingested.folder / received.FAILED)
    receipt = Receipt(
        format=STORE_FORMAT,
        sequence=sequence,
        sha256=ingested.sha256,
        stamp=ingested.stamp,
        contract_hash=reading.hash,
        id_column=reading.contract.only("id"),
        date_column=reading.contract.only("date"),
        target_column=reading.contract.target,
        received_at=dt.datetime.now(dt.UTC),
        validation=summary.model_copy(update={"notes": [*ingested.notes, *summary.notes]}),
        quarantine=quarantine.relative_to(project.root).as_posix()
        if summary.rows_quarantined
        else None,
    )
    write_record(ingested.folder / received.RECEIPT, receipt)
    return Batch(ingested.folder, receipt)
