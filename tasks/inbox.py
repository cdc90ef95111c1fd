"""Take files into the store, each content once."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from oddsmith.common import files, progress
from oddsmith.common.errors import InputError
from oddsmith.reports.summaries import describe_arriving
from oddsmith.store import received
from oddsmith.store.inbox import inbox_files, stamp_of, still_arriving
from oddsmith.store.project import FileKind, InboxKind, Project
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version
from oddsmith.tasks.ingestion import FileChangedError, Reading, ingest, reading_for, validate


@dataclass
class Delivery:
    batches: list[Batch] = field(default_factory=list)
    """The inbox's files that could be read, now or earlier, in order of arrival."""
    arriving: list[str] = field(default_factory=list)
    """Files that are still being written. The next run takes them."""
    refused: dict[str, str] = field(default_factory=dict)
    """Each bad file's name, and what is wrong with it."""

    @property
    def notices(self) -> list[str]:
        return [*self.refused.values(), *map(describe_arriving, self.arriving)]


def receive_past_loans(project: Project, champion: Version | None) -> tuple[Batch, list[str]]:
    """Take in all that may train a model. Returns the history, and a notice of each bad file."""
    history = receive_history(project, champion)
    notices = receive_outcomes(project).notices
    if project.settings.only("id") is not None:
        notices += receive_applications(project, champion).notices
    elif inbox_files(project.inbox("applications")):
        notices.append(
            "The inbox cannot train a model: with no id column, no outcome can be joined to it."
            f" Add newer loans to {project.settings.data.file} instead."
        )
    return history, notices


def receive_history(project: Project, champion: Version | None) -> Batch:
    """The file given to `init`. Only its latest reading is kept."""
    path, reading = project.training_file, reading_for(project, "training", champion)
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct data.file in {project.settings_file}.")
    shelf = _Shelf(project, "history", reading)
    batch = shelf.known(path) or shelf.receive(path)
    for outdated in received.batches(project, "history"):
        if outdated.folder != batch.folder:
            with project.scratch() as scratch:
                outdated.folder.rename(scratch / "outdated")
    return batch


def receive_outcomes(project: Project) -> Delivery:
    if project.settings.only("id") is None and (found := inbox_files(project.inbox("outcomes"))):
        raise InputError(
            f"{found[0]} cannot be joined to its loans, as the project has no id column. Give one"
            f' role = "id" in {project.settings_file} (or run `oddsmith init` with --id) and train'
            " again, or remove the file."
        )
    return _receive_all(project, "outcomes", reading_for(project, "outcomes"))


def receive_applications(project: Project, version: Version | None) -> Delivery:
    """The files must have the attributes of `version`."""
    return _receive_all(project, "applications", reading_for(project, "scoring", version))


def _receive_all(project: Project, kind: InboxKind, reading: Reading) -> Delivery:
    progress.report("Looking in the inbox")
    shelf, taken = _Shelf(project, kind, reading), {}
    known = {path: shelf.known(path) for path in inbox_files(project.inbox(kind))}
    arriving = still_arriving(path for path, batch in known.items() if batch is None)
    delivery = Delivery(arriving=sorted(path.name for path in arriving))
    for path, batch in known.items():
        if path in arriving:
            continue
        try:
            batch = batch or shelf.known(path) or shelf.receive(path)
        except FileChangedError:
            delivery.arriving.append(path.name)
        except InputError as error:
            delivery.refused[path.name] = str(error)
        else:
            taken[batch.name] = batch
    delivery.batches = sorted(taken.values(), key=lambda batch: batch.receipt.sequence)
    return delivery


class _Shelf:
    """The stored batches of one kind that were read as they would be now."""

    def __init__(self, project: Project, kind: FileKind, reading: Reading) -> None:
        self._project, self._kind, self._reading = project, kind, reading
        self._latest_of_name: dict[str, Batch] = {}
        self._of_size: dict[int, list[Batch]] = defaultdict(list)
        stored, contract_hash = received.batches(project, kind), reading.hash
        self._last_sequence = stored[-1].receipt.sequence if stored else 0
        for batch in stored:
            if batch.receipt.contract_hash == contract_hash:
                self._add(batch)

    def known(self, path: Path) -> Batch | None:
        """The batch with this file's content: its own latest, or else another file's."""
        own, stamp = self._latest_of_name.get(path.name), stamp_of(path)
        if own and own.receipt.stamp == stamp:
            return own
        if not (same_size := self._of_size[stamp[0]]):
            return None
        sha256 = files.content_hash(path)
        if own and own.receipt.sha256 == sha256:
            return own
        same = (batch for batch in same_size if batch.receipt.sha256 == sha256)
        return next((batch for batch in same if batch.receipt.source != path.name), None)

    def receive(self, path: Path) -> Batch:
        project, reading, sequence = self._project, self._reading, self._last_sequence + 1
        with project.scratch() as scratch:
            batch = validate(project, ingest(path, reading, scratch), reading, sequence)
            folder = project.received(self._kind) / f"{sequence:06}_{batch.receipt.sha256[:12]}"
            files.move_into_place(batch.folder, folder)
        self._last_sequence = sequence
        self._add(stored := Batch(folder, batch.receipt))
        return stored

    def _add(self, batch: Batch) -> None:
        self._latest_of_name[batch.receipt.source] = batch
        self._of_size[batch.receipt.stamp[0]].append(batch)
