"""Take files into the store, each content once, whatever it is called."""

import datetime as dt
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oddsmith.common import files, progress
from oddsmith.common.cells.text import is_text
from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reading
from oddsmith.schemas.contract import RESERVED_NAMES, Contract
from oddsmith.schemas.receipt import Receipt
from oddsmith.schemas.records import Refusals
from oddsmith.schemas.rows import PLACE
from oddsmith.sources.inbox import describe_arriving, inbox_files, still_arriving
from oddsmith.sources.selection import cells_to_keep, open_against
from oddsmith.store import received
from oddsmith.store.book import Book
from oddsmith.store.commits import committing
from oddsmith.store.erased import without_the_erased
from oddsmith.store.project import INBOX_KINDS, FileKind, InboxKind, Project
from oddsmith.store.received import RECEIPT, Batch, write_cells
from oddsmith.store.records import as_json, hashes_in, read_record

_WRITERS = 2


class FileChangedError(InputError):
    """The file changed while it was being read."""


@dataclass
class Delivery:
    arriving: list[str] = field(default_factory=list)
    """Files that are still being written. The next run takes them."""
    refused: dict[str, str] = field(default_factory=dict)
    """Each bad file's name, and what is wrong with it."""
    held: dict[str, str] = field(default_factory=dict)
    """The same for those that are stored, and wait for a person."""

    @property
    def notices(self) -> list[str]:
        return [*self.refused.values(), *map(describe_arriving, self.arriving)]


def read_file(book: Book, path: Path, reading: Reading, *, ad_hoc: bool = False) -> Batch:
    """A file's cells, checked and in the scratch folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    folder = Path(tempfile.mkdtemp(dir=book.scratch))
    batch = Batch(folder, copy_cells(path, reading.contract, folder))
    if not ad_hoc:
        batch = without_the_erased(book.project, batch)
    book.admit(batch, reading)
    return batch


def copy_cells(path: Path, contract: Contract, folder: Path) -> Receipt:
    signature = files.file_signature(path)
    source, rows, texts = open_against(path, contract), 0, set[str]()
    # Two blocks are written at a time, while the next is read.
    with ThreadPoolExecutor(_WRITERS) as pool:
        sha256, writing = pool.submit(files.content_hash, path), deque[Future[Path]]()
        for number, block in enumerate(cells_to_keep(source, contract)):
            block = block.append_column(PLACE, [np.arange(rows + 1, rows + 1 + len(block))])
            if len(writing) == _WRITERS:
                writing.popleft().result()
            writing.append(pool.submit(write_cells, block, folder / f"cells-{number:05}.parquet"))
            rows += len(block)
            texts.update(name for name in block.column_names if is_text(block[name]))
    for written in writing:
        written.result()
    if files.file_signature(path) != signature:
        raise FileChangedError(
            f"{path} changed while it was being read. Run again once it is whole."
        )
    return Receipt(
        sequence=0,
        source=path.name,
        sha256=sha256.result(),
        signature=signature,
        received_at=dt.datetime.now(dt.UTC),
        rows=rows,
        columns=[name for name in block.column_names if name not in RESERVED_NAMES],
        text_columns=sorted(texts),
        id_column=contract.only("id"),
        separator=source.separator,
        sheet=source.sheet,
        notes=source.notes,
        files=hashes_in(folder),
    )


def receive_history(book: Book, reading: Reading) -> Batch:
    """The file given to `init`. Only its latest content is kept."""
    project, path = book.project, book.project.training_file
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct data.file in {project.settings_file}.")
    known = KnownFiles(project, "history").find(path)
    sheet = reading.contract.data.sheet
    if (
        known
        and all(map(known.has, reading.required))
        and sheet in (None, known.receipt.sheet)
        and not known.receipt.not_stored
    ):
        book.admit(known, reading)
        return known
    return _store(project, "history", read_file(book, path, reading))


def receive_inbox(book: Book, kind: InboxKind, reading: Reading) -> Delivery:
    """A bad file is not stored, and does not hold up the others."""
    progress.report("Looking in the inbox")
    project, known = book.project, KnownFiles(book.project, kind)
    waiting = [path for path in inbox_files(project.inbox(kind)) if known.is_new(path)]
    arriving = still_arriving(waiting)
    delivery = Delivery(arriving=sorted(path.name for path in arriving))
    for path in waiting:
        try:
            if path not in arriving and known.is_new(path):
                known.add(_store(project, kind, read_file(book, path, reading)))
        except FileChangedError:
            delivery.arriving.append(path.name)
        except InputError as error:
            delivery.refused[path.name] = str(error)
    if delivery.refused != refusals(project, kind):
        with committing(project) as commit:
            commit.write(project.refusals(kind), Refusals(files=delivery.refused))
    return delivery


def refusals(project: Project, kind: InboxKind) -> dict[str, str]:
    path = project.refusals(kind)
    return read_record(path, Refusals).files if path.exists() else {}


def find_received(
    project: Project, name: str, prefer: Callable[[Batch], bool]
) -> tuple[InboxKind, Batch]:
    """By its name, its path in the inbox or its batch. Of several, the one that is preferred."""
    path, found = Path(name), list[tuple[InboxKind, Batch]]()
    for kind in (kind for kind in INBOX_KINDS if path.parent.name not in set(INBOX_KINDS) - {kind}):
        stored = [b for b in received.all_batches(project, kind) if not b.receipt.earlier_copy]
        named = [batch for batch in stored if path.name in (batch.name, batch.receipt.source)]
        if not named and (copy := project.inbox(kind) / path.name).is_file():
            named = [batch for batch in [KnownFiles(project, kind).find(copy)] if batch]
        found += [(kind, batch) for batch in named]
    found = [one for one in found if prefer(one[1])] or found[-1:]
    if not found:
        raise InputError(
            f"No file called {name} has been received from the inbox. `oddsmith status` lists those"
            " that have. A file that was refused is not stored: correct it or delete it."
        )
    if len(found) > 1:
        listed = "".join(
            f"\n  {kind}/{b.name}: {b.receipt.rows:,} rows, received"
            f" {b.receipt.received_at:%Y-%m-%d %H:%M} UTC, {b.receipt.state}"
            for kind, b in found
        )
        raise InputError(f"{len(found)} received files are called {name}. Name one of:{listed}")
    return found[0]


class KnownFiles:
    """Finds a file among the stored ones. It is hashed only if one of them has its size."""

    def __init__(self, project: Project, kind: FileKind) -> None:
        self._kind = kind
        self._of_size: dict[int, dict[str, Batch]] = defaultdict(dict)
        self._latest_of_name: dict[str, Batch] = {}
        for batch in received.all_batches(project, kind):
            if not batch.receipt.earlier_copy:
                self.add(batch)

    def add(self, batch: Batch) -> None:
        self._of_size[batch.receipt.signature[0]][batch.receipt.sha256] = batch
        if not batch.receipt.withdrawn:
            self._latest_of_name[batch.receipt.source] = batch

    def find(self, path: Path) -> Batch | None:
        own, signature = self._latest_of_name.get(path.name), files.file_signature(path)
        if own and own.receipt.signature == signature:
            return own
        same_size = self._of_size[signature[0]]
        return same_size.get(files.content_hash(path)) if same_size else None

    def is_new(self, path: Path) -> bool:
        if (batch := self.find(path)) is None or batch.receipt.withdrawn:
            return batch is None
        # Outcomes that are put back under their old name overrule what had replaced them.
        put_back = batch.receipt.source == path.name and batch != self._latest_of_name[path.name]
        return bool(batch.receipt.not_stored) or (put_back and self._kind == "outcomes")


def _store(project: Project, kind: FileKind, batch: Batch) -> Batch:
    receipt = batch.receipt
    with committing(project) as commit:
        folders = sorted(project.received(kind).glob("[0-9]*"))
        receipt.sequence = int(folders[-1].name.partition("_")[0]) + 1 if folders else 1
        name = f"{receipt.sequence:06}_{receipt.content}"
        receipt.cleared = kind == "history"
        outdated = [f for f in folders if kind == "history" or f.name.endswith(receipt.content)]
        if outdated and kind != "history":
            old = received.open_batch(project, kind, outdated[-1].name)
            if old.receipt.not_stored:
                # The whole file takes the place of what format 1 had kept of it.
                name, outdated = old.name, [old.folder]
                receipt.sequence, receipt.source = old.receipt.sequence, old.receipt.source
                receipt.received_at, receipt.cleared = old.receipt.received_at, True
            elif kind == "applications" or old.folder == folders[-1]:
                return old  # Another run has just stored it.
            commit.state.revision += 1
        for folder in outdated:
            commit.remove(folder)
        (batch.folder / RECEIPT).write_text(as_json(receipt), encoding="utf-8")
        commit.put(batch.folder, project.received(kind) / name)
    return Batch(project.received(kind) / name, receipt)
