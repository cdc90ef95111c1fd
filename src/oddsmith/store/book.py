"""The received files as one run reads them, under today's contract."""

import datetime as dt
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from oddsmith.common.database import open_database
from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reading
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.rows import BOOKED, KNOWN_ON
from oddsmith.store import ledger, received
from oddsmith.store.commits import committing, scratch_folder
from oddsmith.store.loans import Loans
from oddsmith.store.project import InboxKind, Project
from oddsmith.store.received import Batch
from oddsmith.validation.rows import Validated, refuse_if_too_many_fail, validate_batch


class Book:
    """It checks each file once for each reading, and has the run's scratch folder and DuckDB."""

    def __init__(self, project: Project, scratch: Path, database: DuckDBPyConnection) -> None:
        self.project, self.scratch, self.database = project, scratch, database
        self._validated: dict[tuple[str, ...], Validated] = {}

    def validate(self, batch: Batch, reading: Reading) -> Validated:
        key = (batch.receipt.source, reading.signature, *batch.receipt.files.values())
        if key not in self._validated:
            folder, content = Path(tempfile.mkdtemp(dir=self.scratch)), batch.receipt.content
            self._validated[key] = validate_batch(
                batch.source(), reading, content=content, folder=folder, database=self.database
            )
        return self._validated[key]

    def admit(self, batch: Batch, reading: Reading) -> Validated:
        """Validate a file, quarantine its failing rows, and refuse it if they are too many."""
        validated, quarantine = self.validate(batch, reading), self.quarantine_of(batch)
        if validated.failing:
            with committing(self.project) as commit:
                commit.put(Path(shutil.copy(validated.failing, self.scratch)), quarantine)
        refuse_if_too_many_fail(
            validated.summary, reading.contract.data.max_failed_share, quarantine
        )
        return validated

    def quarantine_of(self, batch: Batch) -> Path:
        stem = re.sub(r"[^\w.-]", "_", batch.receipt.source)[:60].lstrip(".")
        return self.project.quarantine / f"{stem}-{batch.receipt.content}.parquet"

    @contextmanager
    def loans(
        self,
        reading: Reading,
        as_of: dt.date,
        *,
        history: tuple[Batch, Reading] | None = None,
        version: int | None = None,
        without: Sequence[Batch] | None = (),
    ) -> Iterator[Loans]:
        """The view of loans on a day, `without` some outcome files or, if that is None, all.

        With a `version`, it holds only those that it has scored.
        """
        project, notices = self.project, list[str]()
        has_id = project.settings.only("id") is not None
        sources = [(history[0], self.validate(*history))] if history else []
        if has_id or history is None:
            sources += self._readable("applications", reading, notices)
        reported = (
            self._readable("outcomes", outcome_reading(project.settings), notices, without)
            if has_id and without is not None
            else []
        )
        with open_database(Path(tempfile.mkdtemp(dir=self.scratch))) as database:
            yield Loans(
                database,
                project.settings,
                sources,
                reported,
                ledger.scorings(project),
                as_of=as_of,
                with_history=history is not None,
                version=version,
                notices=notices,
            )

    def _readable(
        self, kind: InboxKind, reading: Reading, notices: list[str], without: Sequence[Batch] = ()
    ) -> list[tuple[Batch, Validated]]:
        found = []
        for batch in (b for b in received.batches(self.project, kind) if b not in without):
            try:
                found.append((batch, self.validate(batch, reading)))
            except InputError as error:
                notices.append(f"Left out, as today's contract cannot read it: {error}")
        return found


@contextmanager
def open_book(project: Project, job: str | None = None) -> Iterator[Book]:
    """Runs of the same `job` take turns."""
    with scratch_folder(project, job) as scratch, open_database(scratch) as database:
        yield Book(project, scratch, database)


def history_reading(contract: Contract, today: Contract) -> Reading:
    """Protected columns, and attributes that only the champion still uses, fail no row."""
    checked = (*contract.key, contract.target, *contract.names("weight"), *today.names("attribute"))
    unchecked = [name for name in contract.names("attribute", "protected") if name not in checked]
    required = (*checked, *contract.names("protected"))
    return Reading(contract, required, (BOOKED, KNOWN_ON), tuple(unchecked))


def application_reading(contract: Contract, attributes: tuple[str, ...] = ()) -> Reading:
    return Reading(contract, contract.key, attributes, (BOOKED,), unique_keys=bool(attributes))


def outcome_reading(contract: Contract) -> Reading:
    """A later record of a loan may correct an earlier one, so keys may repeat."""
    required = (*contract.names("id"), contract.target)
    return Reading(
        contract, required, (*contract.names("date"), BOOKED, KNOWN_ON), unique_keys=False
    )
