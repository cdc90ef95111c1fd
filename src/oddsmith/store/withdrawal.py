"""Take a received file out of decisions, monitoring and training, and keep the record."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common import files
from oddsmith.common.errors import InputError
from oddsmith.schemas.results import WithdrawalResult
from oddsmith.schemas.scores import POSITION
from oddsmith.store import ledger, received, registry, tables
from oddsmith.store.book import Book
from oddsmith.store.commits import StoreChangedError, committing, read_state
from oddsmith.store.holds import action_on_file
from oddsmith.store.intake import find_received
from oddsmith.store.ledger import Scoring, scores_sql
from oddsmith.store.received import Batch
from oddsmith.store.rescores import find_rescores
from oddsmith.store.scoring import write_part


def withdraw(book: Book, name: str, reason: str) -> WithdrawalResult:
    if not reason.strip():
        raise InputError("withdraw needs --reason, which goes in the store's log.")
    project, scorings = book.project, read_state(book.project).scorings
    kind, batch = find_received(project, name, _may_be_meant)
    receipt = batch.receipt
    result = WithdrawalResult(file=receipt.source, kind=kind, batch=batch.name)
    if receipt.withdrawn:
        return result.model_copy(update={"withdrawn_before": True})
    every = ledger.scorings(project) if kind == "applications" else []
    own = [scoring for scoring in every if scoring.record.content == receipt.content]
    remarked = list(_remark(book, [s for s in every if s not in own])) if own else []
    receipt.withdrawn = action_on_file("withdraw", kind, receipt, reason)
    with committing(project) as commit:
        if commit.state.scorings != scorings:
            raise StoreChangedError
        commit.write(batch.folder / received.RECEIPT, receipt)
        for scoring in own:
            record = scoring.record.model_copy(update={"withdrawn": True})
            commit.write(scoring.folder / ledger.RECORD, record)
            commit.move(scoring.folder, ledger.folder_of(project, record))
            result.scores += sum(record.summary.decisions.values())
        for scoring, drafts, freed in remarked:
            for draft in drafts:
                commit.put(draft, scoring.folder / draft.name)
            commit.write(scoring.folder / ledger.RECORD, scoring.record)
            result.now_of_record += freed
        commit.remove(project.decision_pages)
        commit.log(receipt.withdrawn)
        commit.state.revision += 1
    result.trained = [
        m.version for m in registry.manifests(project) if m.lineage.has_read(receipt.sha256)
    ]
    return result


def _may_be_meant(batch: Batch) -> bool:
    """Whoever withdraws a file that its correction has replaced must not lose the correction."""
    return not batch.receipt.withdrawn or batch.receipt.replaced_by is not None


def _remark(book: Book, remaining: list[Scoring]) -> Iterator[tuple[Scoring, list[Path], int]]:
    """Each scoring in which a rescore is now its key's first score, its new parts, and how many."""
    judged = [scoring for scoring in remaining if scoring.record.summary.rescores]
    contents = sorted({scoring.record.content for scoring in judged})
    rescores = find_rescores(book.database, scores_sql(judged), scores_sql(remaining), contents)
    for scoring in judged:
        record, drafts, freed = scoring.record, list[Path](), 0
        still = pa.array(rescores.get(record.sequence, []), pa.int64())
        for path in scoring.parts():
            scores = tables.read_arrow(path)
            rescore = pc.and_(
                scores["rescore"],
                pc.or_(pc.is_in(scores[POSITION], still), pc.is_null(scores["pd"])),
            )
            if changed := np.count_nonzero(scores["rescore"]) - np.count_nonzero(rescore):
                scores = scores.set_column(scores.column_names.index("rescore"), "rescore", rescore)
                drafts.append(write_part(scores, book.scratch / str(record.sequence) / path.name))
                record.files[path.name] = files.content_hash(drafts[-1])
                freed += int(changed)
        if freed:
            record.summary.rescores -= freed
            yield scoring, drafts, freed
