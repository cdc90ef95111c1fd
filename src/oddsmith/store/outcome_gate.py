"""Put each new outcome file to the gate, before any figure or model rests on it."""

import datetime as dt
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common import progress
from oddsmith.common.database import parquet_files
from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reader, Reading
from oddsmith.schemas.contract import outcome_key
from oddsmith.schemas.policy import APPROVE
from oddsmith.schemas.receipt import Hold
from oddsmith.schemas.rows import OUTCOME
from oddsmith.sources.inbox import inbox_files
from oddsmith.store import holds, intake, received
from oddsmith.store.book import Book, outcome_reading
from oddsmith.store.intake import Delivery
from oddsmith.store.loans import Loans
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version
from oddsmith.validation.outcomes import INCOMPLETE, WORDS, Evidence, Tally, find_faults
from oddsmith.validation.rows import Validated

_MOST_COMPARED, _NEARLY, _LATELY_DAYS = 50_000, 0.1, 30

# `told` is what the file has to say of each loan; a later row corrects an earlier one.
_TOLD = """
    CREATE OR REPLACE TABLE told AS
    SELECT loan, arg_max(bad, arrival) AS bad, arg_max(booked, arrival) AS booked,
        arg_max(if(stated, known_on, NULL), arrival) AS known_on
    FROM matched WHERE loans = 1 GROUP BY loan"""

_AFTER = """
    CREATE OR REPLACE TABLE after AS
    SELECT loan, part, pd, declined, b.bad AS was, t.loan IS NOT NULL AS named,
        if(t.booked IS false, NULL, t.bad) AS says, t.known_on <= window_end(date) AS in_window,
        coalesce(t.booked, b.booked OR t.bad IS NOT NULL) AS booked,
        b.reported OR t.bad IS NOT NULL OR (t.loan IS NOT NULL AND $has_words) AS reported
    FROM book AS b LEFT JOIN told AS t USING (loan)
    WHERE part IN (SELECT part FROM book SEMI JOIN told USING (loan))"""


def receive_outcomes(
    book: Book, champion: Version | None, reading: Reading, history: tuple[Batch, Reading] | None
) -> Delivery:
    """`reading` is for applications. Loans that only the `history` holds are judged if it is
    given."""
    project, settings = book.project, book.project.settings
    if settings.only("id") is None:
        if found := inbox_files(project.inbox("outcomes")):
            raise InputError(
                f"{found[0]} cannot be joined to its loans, as the project has no id column. Give"
                f' one role = "id" in {project.settings_file} (or run `oddsmith init` with --id)'
                " and train again, or remove the file."
            )
        return Delivery()
    delivery = intake.receive_inbox(book, "outcomes", outcome_reading(settings))
    if waiting := holds.to_judge(project, "outcomes"):
        with book.loans(
            reading, dt.date.max - dt.timedelta(1), history=history, without=waiting
        ) as loans:
            gate = _Gate(book, loans, champion)
            verdicts = [gate.judge(batch) for batch in waiting]
            if not all(batch.receipt.is_held for batch in verdicts):
                # A later file may hold the outcomes that an earlier one lacked.
                verdicts = [gate.judge(b) if _lacks_loans(b) else b for b in verdicts]
        holds.record_verdicts(book, "outcomes", waiting, verdicts, outcome_reading(settings))
    delivery.held = holds.held(project, "outcomes")
    return delivery


def _lacks_loans(batch: Batch) -> bool:
    hold = batch.receipt.hold
    return hold is not None and all(one.pattern in INCOMPLETE for one in hold.findings)


class _Gate:
    """Its table `book` holds what is known of each loan, and takes in each file that passes."""

    def __init__(self, book: Book, loans: Loans, champion: Version | None) -> None:
        self._book, self._loans, self._run = book, loans, loans.database.execute
        self._run(
            """
            CREATE TABLE book AS
            SELECT (source::BIGINT << 32) + position AS loan, id, date, loans_of_id, bad,
                coalesce(epoch(cohort), source) AS part, booked, bad IS NOT NULL AS reported,
                decided.pd, coalesce(decided.decision <> ?, false) AS declined
            FROM loans LEFT JOIN (
                SELECT source, position, any_value(pd) AS pd, any_value(decision) AS decision
                FROM scores JOIN contents USING (content) WHERE NOT rescore GROUP BY ALL
            ) AS decided USING (source, position)""",
            [APPROVE],
        )
        self._champion, self._reversed = champion, 0
        since = dt.datetime.now(dt.UTC) - dt.timedelta(days=_LATELY_DAYS)
        for receipt in (batch.receipt for batch, _ in loans.outcome_sources):
            is_past = receipt.accepted or receipt.received_at < since
            self._reversed = 0 if is_past else self._reversed + receipt.reversals

    def judge(self, batch: Batch) -> Batch:
        progress.report(f"Checking {batch.receipt.source}")
        settings, loans = self._book.project.settings, self._loans
        try:
            validated = self._book.validate(batch, outcome_reading(settings))
        except InputError:
            return batch if batch.receipt.hold else holds.judged(batch, None, provisional=True)
        loans.match([(batch, validated)], "book")
        self._run(_TOLD)
        self._add_pds()
        self._run(_AFTER, {"has_words": validated.unknown_outcomes > 0})
        evidence = self._evidence(batch, validated)
        findings = list(find_faults(evidence, settings.outcomes.window_months))
        if findings:
            return holds.judged(batch, Hold(findings=findings))
        self._run("""
            UPDATE book SET bad = coalesce(says, bad), booked = after.booked,
                reported = after.reported FROM after WHERE named AND after.loan = book.loan""")
        is_early = evidence.unmatched.rows > len(evidence.loans)
        self._reversed += (reversals := evidence.cured + evidence.defaulted_late)
        return holds.judged(batch, None, provisional=is_early, reversals=reversals)

    def _evidence(self, batch: Batch, validated: Validated) -> Evidence:
        one, share = self._loans.one, self._loans.rule.mature_share
        reach = """(SELECT part, count(*) FILTER (reported AND booked)
            / greatest(count(*) FILTER (booked), 1) AS covered FROM after GROUP BY part)"""
        (completes,) = one(f"SELECT count(*) > 0 FROM {reach} WHERE covered >= {share}")
        unreported = f"""SELECT pd FROM after JOIN {reach} USING (part)
            WHERE {completes} AND covered >= {share - _NEARLY} AND booked AND NOT reported"""
        failing = validated.failing and parquet_files([validated.failing])
        cured, defaulted_late, known_bads = one("""
            SELECT count(*) FILTER (was = 1 AND says = 0),
                count(*) FILTER (was = 0 AND says = 1 AND in_window IS NOT true),
                count(*) FILTER (was = 1) FROM after""")
        return Evidence(
            self._run(
                "SELECT says AS bad, part, pd, declined FROM after WHERE says IS NOT NULL"
            ).df(),
            self._new_words(batch) if validated.unknown_outcomes else {},
            Tally(*one(f"SELECT count({OUTCOME}), count(*) FILTER ({OUTCOME} = 1) FROM {failing}"))
            if failing
            else Tally(0, 0),
            Tally(
                *one("""SELECT count(bad), count(*) FILTER (bad = 1) FROM records
                    ANTI JOIN (FROM matched WHERE loans = 1) USING (arrival)""")
            ),
            self._run(unreported).df(),
            completes,
            cured,
            defaulted_late,
            known_bads,
            lately=Tally(self._reversed, *one("SELECT count(*) FROM book WHERE bad = 1")),
        )

    def _add_pds(self) -> None:
        """The champion's, for loans that were never scored."""
        if (champion := self._champion) is None:
            return
        unscored = (
            self._run(f"""
            SELECT loan FROM book SEMI JOIN told USING (loan) WHERE pd IS NULL
            ORDER BY hash(loan) LIMIT {_MOST_COMPARED}""")
            .df()["loan"]
            .to_numpy()
        )
        names = champion.model.attribute_names_
        for source in np.unique(unscored >> 32).tolist():
            batch, own = self._loans.sources[source][0], np.sort(unscored[unscored >> 32 == source])
            if all(map(batch.has, names)):
                values = batch.frame(champion.engine.contract, names, own & 0xFFFFFFFF)
                found = pa.table({"loan": own, "pd": champion.model.predict_proba(values)[:, 1]})
                self._loans.database.register("found", found)
                self._run("UPDATE book SET pd = found.pd FROM found WHERE found.loan = book.loan")

    def _new_words(self, batch: Batch) -> dict[str, int]:
        """Those that the history has, or a file that was accepted, are known to mean nothing
        yet."""
        project = self._book.project
        known = {word for b in received.batches(project, "history") for word in self._words(b)}
        for other in received.batches(project, "outcomes"):
            findings = other.receipt.hold.findings if other.receipt.hold else ()
            known.update(word for one in findings if one.pattern == WORDS for word in one.subjects)
        keys = set(map(outcome_key, known))
        return {word: n for word, n in self._words(batch).items() if outcome_key(word) not in keys}

    def _words(self, batch: Batch) -> Counter[str]:
        settings, source, words = self._book.project.settings, batch.source(), Counter[str]()
        reader = Reader.of(source, Reading(settings, (), (settings.target,), unique_keys=False))
        for block in reader.blocks(source):
            if (unknown := reader.read(block).unknown_outcomes) is not None:
                counted = pc.value_counts(unknown).to_pylist()
                words.update({one["values"].strip(): one["counts"] for one in counted})
        return words
