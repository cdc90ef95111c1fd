"""One version's scored loans, and every reported outcome, filed by cohort in the cache.

Only files that are new since the last run are read, and only the cohorts that they touch are
written. Each cohort has its sorted id hashes beside it, to place an outcome that has no date.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from oddsmith.common.keys import DATE, Hashes, hash_keys, is_among
from oddsmith.monitoring.outcomes import BORROWER, KEY, hashed
from oddsmith.schemas.policy import APPROVE, DECLINE
from oddsmith.schemas.scores import POSITION, BatchRecord
from oddsmith.schemas.staged import BOOKED
from oddsmith.store import book, ledger, received
from oddsmith.store.cache import Cache
from oddsmith.store.level_counts import read_levels
from oddsmith.store.received import Batch
from oddsmith.store.segments import Segments
from oddsmith.store.versions import Version

_HASH, _ARRIVAL = "hash", "arrival"


class FiledLoans(BaseModel):
    """The names in the cache of one cohort's tables."""

    table: str
    """A row for each key, from the first file that had it: `BORROWER`, `KEY`, `DATE` if any, `pd`,
    `approved`, `booked` (as its file says), `refused` (by the decision of record), `unseen` (by
    training) and a column for each `Segments`."""
    ids: str
    levels: list[str]
    """Each attribute's level for the `unseen` rows, in pieces."""


class FiledReports(BaseModel):
    table: str
    """As `match_outcomes` takes them."""
    undated_ids: str
    rows: int


class Filing(BaseModel):
    dated: bool = False
    """A cohort is named by its first day or, where there is no date, by its batch."""
    scored: list[str] = []
    reported: list[str] = []
    """This and `scored` identify the files taken in, in order."""
    loans: dict[str, FiledLoans] = {}
    reports: dict[str, FiledReports] = {}
    """Under a name that `loans` lacks, they are of no scored loan so far."""
    arrivals: int = 0
    """The number of reports taken in. Those not filed could mean several loans."""
    borrowers_recur: bool = False


def bring_up_to_date(
    version: Version, records: list[BatchRecord], segments: Sequence[Segments], cache: Cache
) -> Filing:
    """`records` is the whole ledger. Where a file has gone or moved, its kind is filed afresh."""
    own = [record for record in records if record.model_version == version.number]
    dated = own[-1].date_column is not None
    outcomes = received.latest_readings(version.project, "outcomes")
    scored = [f"{record.batch} {record.scored_at}" for record in records]
    reported = [f"{batch.name} {batch.receipt.received_at}" for batch in outcomes]

    filing = Filing.model_validate(cache.state)
    if filing.dated != dated or filing.scored != scored[: len(filing.scored)]:
        filing = Filing(dated=dated)
    if filing.reported != reported[: len(filing.reported)]:
        filing.reported, filing.reports, filing.arrivals = [], {}, 0

    clerk, reports = _Clerk(version, segments, cache, filing), list[pd.DataFrame]()
    if new := [
        record
        for record in records[len(filing.scored) :]
        if record.model_version == version.number and (record.date_column is not None) == dated
    ]:
        reports += clerk.take_back_reports(clerk.file_loans(new))
    reports += map(clerk.read_reports, outcomes[len(filing.reported) :])
    if reports:
        clerk.file_reports(pd.concat(reports, ignore_index=True), f"unmatched {filing.arrivals}")
    filing.scored, filing.reported = scored, reported
    cache.state = filing.model_dump()
    return filing


class _Clerk:
    def __init__(
        self, version: Version, segments: Sequence[Segments], cache: Cache, filing: Filing
    ) -> None:
        self._version, self._project, self._segments = version, version.project, segments
        self._cache, self._filing = cache, filing

    def file_loans(self, records: list[BatchRecord]) -> Hashes:
        """Returns the ids of the loans added, sorted and distinct."""
        batches = [received.open_batch(self._project, "applications", r.batch) for r in records]
        frames = [
            self._read_loans(record, batch).assign(batch=np.int32(place))
            for place, (record, batch) in enumerate(zip(records, batches, strict=True))
        ]
        loans = book.first_of_each_key(frames, itemgetter(KEY))
        del frames
        if self._filing.dated:
            loans["cohort"] = self._cohort_of(loans[DATE])
        else:
            names = pd.Index([batch.name for batch in batches])
            loans["cohort"] = pd.Categorical.from_codes(loans["batch"].to_numpy(), names)
        loans = self._not_yet_filed(loans)
        if (rescored := loans.pop("rescore").to_numpy()).any():
            keys = loans[KEY].to_numpy()[rescored]
            loans.loc[rescored, "refused"] = book.not_approved(self._project, keys)
        loans["unseen"] = self._is_unseen(loans)

        levels = self._file_levels(
            loans.loc[loans["unseen"], ["batch", POSITION, "cohort"]], batches
        )
        for name, rows in _by_cohort(loans.drop(columns=["batch", POSITION])):
            pieces = levels.get(name, [])
            if filed := self._filing.loans.get(name):
                rows, pieces = (
                    pd.concat([self._cache.read(filed.table), rows]),
                    filed.levels + pieces,
                )
            self._filing.loans[name] = FiledLoans(
                table=self._cache.write(rows), ids=self._write_ids(rows), levels=pieces
            )
        ordered = np.sort(loans[BORROWER].to_numpy())
        ids = np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
        self._filing.borrowers_recur |= len(ids) < len(loans)
        return ids

    def take_back_reports(self, ids: Hashes) -> list[pd.DataFrame]:
        """A new loan gives a home to an undated report of its id, or puts that home in doubt."""
        taken = []
        for name, filed in list(self._filing.reports.items()):
            if len(found := _matches(ids, self._cache.columns(filed.undated_ids)[_HASH])):
                reports = self._cache.read(filed.table)
                back = reports[DATE].isna() & is_among(reports[BORROWER].to_numpy(), ids[found])
                taken.append(reports[back])
                self._replace_reports(name, reports[~back])
        return taken

    def read_reports(self, batch: Batch) -> pd.DataFrame:
        reports = book.read_reports(batch)
        if not self._filing.dated or DATE not in reports:
            reports[DATE] = np.full(len(reports), "NaT", "datetime64[ms]")
        first, self._filing.arrivals = self._filing.arrivals, self._filing.arrivals + len(reports)
        return reports.assign(**{_ARRIVAL: np.arange(first, self._filing.arrivals)})

    def file_reports(self, reports: pd.DataFrame, unmatched: str) -> None:
        """`unmatched` names a place for the undated reports whose ids have no loan."""
        undated = reports[DATE].isna()
        dated, undated_reports = reports[~undated], reports[undated]
        loans, place = self._find(undated_reports[BORROWER].to_numpy())
        homes = pd.Categorical.from_codes(place + 1, pd.Index([unmatched, *self._filing.loans]))
        for placed in (
            dated.assign(cohort=self._cohort_of(dated[DATE])),
            undated_reports.assign(cohort=homes)[loans <= 1],
        ):
            for name, rows in _by_cohort(placed):
                if filed := self._filing.reports.get(name):
                    rows = pd.concat([self._cache.read(filed.table), rows])
                self._replace_reports(name, rows.sort_values(_ARRIVAL, kind="stable"))

    def _read_loans(self, record: BatchRecord, batch: Batch) -> pd.DataFrame:
        parts = ledger.score_parts(self._project, record, ["decision", "rescore"])
        loans = pd.concat(map(hashed, parts), ignore_index=True)
        decision, positions = loans.pop("decision"), loans[POSITION]
        return loans.assign(
            approved=decision != DECLINE,
            refused=decision != APPROVE,
            booked=book.as_numbers(batch.read([BOOKED])[BOOKED].reindex(positions)),
            **{by.column: by.places_in(batch, positions) for by in self._segments},
        )

    def _not_yet_filed(self, loans: pd.DataFrame) -> pd.DataFrame:
        id_is_filed = self._find(loans[BORROWER].to_numpy())[0] > 0
        new = ~id_is_filed
        if self._filing.dated:
            # A filed id is new again on another date.
            new = np.ones(len(loans), dtype=bool)
            for name, rows in _by_cohort(loans.loc[id_is_filed, [KEY, "cohort"]]):
                if filed := self._filing.loans.get(name):
                    held = self._cache.columns(filed.table)[KEY]
                    new[rows.index] = ~is_among(rows[KEY].to_numpy(), held)
        self._filing.borrowers_recur |= bool((id_is_filed & new).any())
        return loans if new.all() else loans[new].reset_index(drop=True)

    def _is_unseen(self, loans: pd.DataFrame) -> NDArray[np.bool_]:
        unseen = ~is_among(loans[KEY].to_numpy(), hash_keys(self._version.trained_on()))
        if DATE in loans and (last := self._version.manifest.split.development.last_date):
            # What training left of its own time is declines and older loans: no fair sample.
            unseen &= ~book.is_dated_up_to(loans, last)
        return unseen

    def _file_levels(self, loans: pd.DataFrame, batches: list[Batch]) -> dict[str, list[str]]:
        pieces: dict[str, list[str]] = {}
        for place, rows in loans.groupby("batch"):
            batch = batches[int(str(place))]
            for span, levels in read_levels(self._version, batch, rows[POSITION].to_numpy()):
                for name, piece in _by_cohort(levels.assign(cohort=rows["cohort"].array[span])):
                    pieces.setdefault(name, []).append(self._cache.write(piece))
        return pieces

    def _find(self, ids: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """How many filed loans have each id, and the place of one's cohort, or -1."""
        if not (len(ids) and self._filing.loans):
            return np.zeros(len(ids), np.intp), np.full(len(ids), -1)
        distinct, back = np.unique(ids, return_inverse=True)
        loans, cohort = np.zeros(len(distinct), np.intp), np.full(len(distinct), -1)
        for place, filed in enumerate(self._filing.loans.values()):
            found = _matches(distinct, self._cache.columns(filed.ids)[_HASH])
            np.add.at(loans, found, 1)
            cohort[found] = place
        return loans[back], cohort[back]

    def _cohort_of(self, dates: pd.Series) -> "pd.Categorical[str]":
        codes, days = pd.factorize(book.maturity_rule(self._project).cohort_of(dates.to_numpy()))
        return pd.Categorical.from_codes(codes, pd.Index(np.datetime_as_string(days, "D")))

    def _replace_reports(self, name: str, reports: pd.DataFrame) -> None:
        if reports.empty:
            del self._filing.reports[name]
            return
        ids = self._write_ids(reports[reports[DATE].isna()])
        table = self._cache.write(reports)
        self._filing.reports[name] = FiledReports(table=table, undated_ids=ids, rows=len(reports))

    def _write_ids(self, rows: pd.DataFrame) -> str:
        return self._cache.write(pd.DataFrame({_HASH: np.sort(rows[BORROWER].to_numpy())}))


def _by_cohort(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    rest = rows.drop(columns="cohort")
    for name, places in rows.groupby("cohort", observed=True).indices.items():
        yield str(name), rest.take(np.asarray(places))


def _matches(distinct: Hashes, held: Hashes) -> NDArray[np.intp]:
    """The place in `distinct` of each of `held` that is there. Both are sorted."""
    if len(distinct) < len(held):
        times = np.searchsorted(held, distinct, "right") - np.searchsorted(held, distinct)
        return np.repeat(np.arange(len(distinct)), times)
    places = np.searchsorted(distinct[:-1], held)
    return np.asarray(places[distinct[places] == held])
