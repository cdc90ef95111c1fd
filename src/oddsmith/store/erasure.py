"""Take applicants out of the whole store: those who are named, or those kept too long."""

import datetime as dt
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.binning.levels import AttributeBins
from oddsmith.common import files
from oddsmith.common.arrays import Floats, Mask
from oddsmith.common.cells.text import is_text, parse_ids
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import ragged_rows
from oddsmith.schemas.loans import LOAN_DATE, LOAN_ID
from oddsmith.schemas.receipt import Receipt
from oddsmith.schemas.records import Action, Record
from oddsmith.schemas.results import ErasureResult
from oddsmith.schemas.rows import PLACE, UNREADABLE, array_of
from oddsmith.schemas.scores import POSITION, BatchRecord
from oddsmith.schemas.version import Manifest
from oddsmith.store import erased, ledger, received, registry, tables
from oddsmith.store.commits import (
    Commit,
    StoreChangedError,
    committing,
    read_state,
    scratch_folder,
    signed,
)
from oddsmith.store.project import FILE_KINDS, Project
from oddsmith.store.received import Batch
from oddsmith.store.scoring import write_part
from oddsmith.store.versions import HOLDOUT, SAMPLE, TRAINED_ON, Version, open_version

_ANONYMOUS = "(not kept) "

Edit = Callable[[pa.Table], pa.Table]


def erase(project: Project, applicants: Sequence[str], reason: str) -> ErasureResult:
    """With no id column, an applicant is `file.csv:POSITION`."""
    if not reason.strip():
        raise InputError("erase needs --reason, which goes in the store's log.")
    asked = {name: _ids_of(project, name) for name in applicants}
    wanted, found = pa.array([i for ids in asked.values() for i in ids], pa.string()), set[str]()

    def others(ids: pa.Array) -> Mask:
        named = pc.is_in(ids, wanted)
        found.update(ids.filter(named).to_pylist())
        return ~np.asarray(named)

    def unmentioned(table: pa.Table) -> Mask:
        """For rows whose id may be in any cell."""
        texts = [
            parse_ids(array_of(table, n)).values for n in table.column_names if is_text(table[n])
        ]
        keep = np.logical_and.reduce([np.ones(len(table), bool), *map(others, texts)])
        for one in wanted.to_pylist() if UNREADABLE in table.column_names else ():
            keep &= ~np.asarray(pc.match_substring(table[UNREADABLE], one).fill_null(False))
        return np.asarray(keep)

    def cells_of_others(batch: Batch, cells: pa.Table) -> pa.Table:
        columns = {project.settings.only("id"), batch.receipt.id_column, None}
        keep = np.logical_and.reduce([others(batch.ids_in(cells, column)) for column in columns])
        if (ragged := ragged_rows(cells)).any():
            keep[ragged] &= unmentioned(cells.filter(ragged))
        return cells.filter(keep)

    with scratch_folder(project) as scratch:
        rewrite = _Rewrite(project, scratch)
        rewrite.received_and_ledger(cells_of_others)
        rewrite.versions(lambda _, loans: loans.filter(others(array_of(loans, LOAN_ID))))
        for path in project.quarantine.glob("*.parquet"):
            rewrite.file(path, lambda rows: rows.filter(unmentioned(rows)), tables.write_arrow)
        known, texts = erased.read_erased(project), [one.encode() for one in wanted.to_pylist()]
        ad_hoc = [
            p for p in project.ad_hoc.glob("*") if any(map(p.read_bytes().__contains__, texts))
        ]
        gone = {
            i
            for i, day in zip(wanted.to_pylist(), erased.erased_on(known, wanted), strict=True)
            if day
        }
        result = ErasureResult(
            erased=[name for name, ids in asked.items() if found.intersection(ids)],
            erased_before=[name for name, ids in asked.items() if gone.intersection(ids)],
            not_found=[name for name, ids in asked.items() if not (found | gone).intersection(ids)],
            rows=rewrite.rows,
            versions=rewrite.changed_versions,
        )
        for name in sorted(asked, key=len, reverse=True):
            reason = reason.replace(name.strip() or "\0", "(erased)")
        if rewrite.drafts or ad_hoc:
            with committing(project) as commit:
                rewrite.commit(commit, ad_hoc)
                commit.write(project.erased_file, erased.with_ids(known, found))
                commit.log(
                    Action(
                        **signed(),
                        action="erase",
                        reason=reason,
                        applicants=len(result.erased),
                        rows=result.rows,
                    )
                )
    return result


def prune(project: Project) -> Action | None:
    """Apply `store.keep_months`, once a day. A row with no date counts from its file's arrival."""
    if (months := project.settings.store.keep_months) is None:
        return None
    limit = (pd.Timestamp(dt.date.today()) - pd.DateOffset(months=months)).date()
    if read_state(project).pruned_before == limit:
        return None

    def recent_cells(batch: Batch, cells: pa.Table) -> pa.Table:
        days = batch.days_of(project.settings, cells[PLACE].to_numpy())
        days[np.isnat(days)] = batch.receipt.received_at.date()
        return cells.filter(days >= np.datetime64(limit))

    with scratch_folder(project) as scratch:
        rewrite, action = _Rewrite(project, scratch), None
        rewrite.received_and_ledger(recent_cells)
        rewrite.versions(lambda version, loans: _coarsened(version, loans, limit))
        loose = [*project.quarantine.glob("*"), *project.ad_hoc.glob("*")]
        # These are safe to delete, and do not say how old each of their rows is.
        old = [
            p for p in loose if rewrite.drafts or dt.date.fromtimestamp(p.stat().st_mtime) < limit
        ]
        with committing(project) as commit:
            commit.state.pruned_before = limit
            if rewrite.drafts or old:
                rewrite.commit(commit, old)
                reason = f"store.keep_months = {months}: applications before {limit}"
                commit.log(
                    action := Action(**signed(), action="prune", reason=reason, rows=rewrite.rows)
                )
    return action


class _Rewrite:
    """Edited copies of the store's files, made without the lock and committed together."""

    def __init__(self, project: Project, scratch: Path) -> None:
        self._project, self._scratch, self._before = project, scratch, _inventory(project)
        self.drafts: dict[Path, Path] = {}
        self._records: dict[Path, Record] = {}
        self.rows = 0
        """Received rows that were removed."""
        self.changed_versions: list[int] = []

    def file(
        self, path: Path, edit: Edit, write: Callable[[pa.Table, Path], Path]
    ) -> dict[str, str]:
        """The file's new hash, under its name, if the edit changes it."""
        table = tables.read_arrow(path)
        edited, ids = edit(table), [name for name in table.column_names if name == LOAN_ID]
        if len(edited) == len(table) and edited.select(ids).equals(table.select(ids)):
            return {}
        self.drafts[path] = write(edited, self._scratch / f"{secrets.token_hex(8)}.parquet")
        return {path.name: files.content_hash(self.drafts[path])}

    def received_and_ledger(self, keep: Callable[[Batch, pa.Table], pa.Table]) -> None:
        """A score goes when the row that it was given for goes."""
        removed: dict[str, list[pa.Array]] = {}
        for kind in FILE_KINDS:
            for batch in received.all_batches(self._project, kind):
                gone, hashes = list[pa.Array](), dict[str, str]()

                def edit(
                    cells: pa.Table, batch: Batch = batch, gone: list[pa.Array] = gone
                ) -> pa.Table:
                    kept, places = keep(batch, cells), array_of(cells, PLACE)
                    gone.append(places.filter(pc.invert(pc.is_in(places, array_of(kept, PLACE)))))
                    return kept

                for part in batch.receipt.files:
                    hashes |= self.file(batch.part(part), edit, received.write_cells)
                if hashes:
                    self._update(batch.folder / received.RECEIPT, batch.receipt, hashes)
                    self.rows += sum(map(len, gone))
                    if kind == "applications":
                        removed[batch.name] = gone
        for scoring in ledger.all_scorings(self._project):
            if gone := removed.get(scoring.record.received, []):
                others, hashes = ~pc.field(POSITION).isin(pa.concat_arrays(gone)), {}
                for path in scoring.parts():
                    hashes |= self.file(path, methodcaller("filter", others), write_part)
                self._update(scoring.folder / ledger.RECORD, scoring.record, hashes)

    def versions(self, edit: Callable[[Version, pa.Table], pa.Table]) -> None:
        for number in registry.version_numbers(self._project):
            version, hashes = open_version(self._project, number), dict[str, str]()
            for name in (HOLDOUT, SAMPLE, TRAINED_ON):
                hashes |= self.file(version.file(name), partial(edit, version), tables.write_arrow)
            if hashes:
                self._update(version.models.folder / registry.MANIFEST, version.manifest, hashes)
                self.changed_versions.append(number)

    def commit(self, commit: Commit, unwanted: Sequence[Path]) -> None:
        project = self._project
        if _inventory(project) != self._before:
            raise StoreChangedError
        for target, draft in self.drafts.items():
            commit.put(draft, target)
        for target, record in self._records.items():
            commit.write(target, record)
        pages = [project.decision_pages, *map(project.version_report, self.changed_versions)]
        for path in (*unwanted, *pages, project.unfinished):
            commit.remove(path)
        commit.state.revision += 1

    def _update(
        self, path: Path, record: Receipt | BatchRecord | Manifest, hashes: dict[str, str]
    ) -> None:
        self._records[path] = record.model_copy(update={"files": record.files | hashes})


def _inventory(project: Project) -> object:
    folders = [
        *map(project.received, FILE_KINDS),
        project.versions,
        project.quarantine,
        project.ad_hoc,
    ]
    return read_state(project).scorings, [sorted(folder.glob("*")) for folder in folders]


def _ids_of(project: Project, applicant: str) -> list[str]:
    """The id as it is stored; or, for a file and a position, what stands in for one."""
    source, _, digits = applicant.strip().rpartition(":")
    ids = [parse_ids(pa.array([applicant])).values[0].as_py() or applicant]
    if digits.isdecimal() and source:
        batches = [b for kind in FILE_KINDS for b in received.all_batches(project, kind)]
        named = {b.receipt.content for b in batches if source in (b.name, b.receipt.source)}
        if len(named) > 1:
            raise InputError(
                f"{len(named)} files were called {source}. Name one as `oddsmith status` lists it,"
                " in place of the file's name."
            )
        ids += [f"{content}:{int(digits)}" for content in named]
    return ids


def _coarsened(version: Version, loans: pa.Table, limit: dt.date) -> pa.Table:
    """An old loan keeps its levels, PD and outcome, on which the baseline and cut-offs rest."""
    frame, bins = loans.to_pandas(), version.bins()
    days = frame.get(
        LOAN_DATE, pd.Series(pd.Timestamp(version.manifest.created_at.date()), frame.index)
    )
    old = (days < pd.Timestamp(limit)) & ~frame[LOAN_ID].str.startswith(_ANONYMOUS)
    if not old.any():
        return loans
    if version.pd_column not in frame:
        return loans.filter(~old.to_numpy())
    frame.loc[old, LOAN_ID] = [
        f"{_ANONYMOUS}{limit} {n}" for n in pd.factorize(frame[LOAN_ID][old])[0]
    ]
    for name in frame:
        if name == LOAN_DATE:
            frame.loc[old, name] = days[old].to_numpy().astype("M8[M]").astype("M8[ms]")
        elif name in bins and bins[name].kind == "number":
            frame.loc[old, name] = _lowest_of_level(bins[name], frame[name][old])
        elif name not in bins and not name.startswith("_"):
            frame[name] = frame[name].mask(old)
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


def _lowest_of_level(bins: AttributeBins, values: "pd.Series[float]") -> Floats:
    """A cut in place of each number. Blanks and special codes stay."""
    ends = np.array([np.nextafter(bins.cuts[0], -np.inf) if bins.cuts else 0.0, *bins.cuts])
    level = bins.route(values)
    return np.where(level < len(ends), ends.take(level, mode="clip"), values)
