"""The one view of loans: each with its decision of record, and its outcome as of a day.

Training, the gate and monitoring all read it.
"""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from oddsmith.common.database import as_literal, parquet_files
from oddsmith.schemas.loans import OutcomeCounts
from oddsmith.schemas.policy import APPROVE
from oddsmith.schemas.settings.project import Settings
from oddsmith.store.ledger import Scoring, scores_sql
from oddsmith.store.maturity import MaturityRule
from oddsmith.store.received import Batch
from oddsmith.validation.rows import KEYS, Validated

Sources = Sequence[tuple[Batch, Validated]]

# A key's values are the history's; else those on which it was decided; else the first sound ones.
_APPLICATIONS = """
    CREATE TABLE applications AS
    WITH scored AS (
        SELECT source, position,
            min(sequence) FILTER (NOT rescore) AS decided_in,
            bool_or(NOT rescore AND decision <> $approve) AS not_approved,
            arg_min(pd, sequence) FILTER (version = $version) AS pd,
            arg_min(decision = $approve, sequence) FILTER (version = $version) AS approved
        FROM scores JOIN contents USING (content) WHERE NOT rescore OR version = $version
        GROUP BY source, position
    ), ranked AS NOT MATERIALIZED (
        SELECT * EXCLUDE (decided_in), (source::BIGINT << 32) + position AS loan, CASE
            WHEN in_history AND valid THEN 0
            ELSE coalesce(decided_in, (CASE WHEN valid THEN 1 ELSE 2 END::BIGINT << 32) + source)
            END AS rank
        FROM received LEFT JOIN scored USING (source, position)
        WHERE $version IS NULL OR pd IS NOT NULL
    ), recurring AS MATERIALIZED (SELECT id FROM received GROUP BY id HAVING count(*) > 1)
    SELECT * EXCLUDE (rank, valid) FROM (
        SELECT *, 1 AS loans_of_id, loan AS borrower FROM ranked ANTI JOIN recurring USING (id)
            WHERE valid
        UNION ALL
        SELECT *, count(*) OVER (PARTITION BY id), min(loan) OVER (PARTITION BY id) FROM (
            FROM ranked SEMI JOIN recurring USING (id)
            QUALIFY rank = min(rank) OVER (PARTITION BY id, date)
        ) WHERE valid
    )
"""

# A record with a date names one loan of its id. With none, the id must have only one.
_MATCHED = """
    CREATE OR REPLACE TABLE matched AS
    WITH joined AS (
        SELECT r.*, a.loan, a.date AS applied_on, 1 AS loans
        FROM records AS r JOIN {loans} AS a ON a.id = r.id AND a.loans_of_id = 1
        WHERE r.date IS NULL OR r.date = a.date
        UNION ALL
        SELECT r.*, a.loan, a.date, a.loans FROM records AS r JOIN (
            SELECT id, date, min(loan) AS loan, count(*) AS loans
            FROM {loans} WHERE loans_of_id > 1 GROUP BY id, date
        ) AS a USING (id, date)
        UNION ALL
        SELECT *, NULL, NULL, 2 FROM records
        WHERE date IS NULL AND id IN (SELECT id FROM {loans} WHERE loans_of_id > 1)
    )
    SELECT arrival, loan, loans, bad, booked, known_on IS NOT NULL AS stated,
        -- Whether a loan was booked is known at once; how it ended takes the window.
        coalesce(known_on, if(bad IS NULL, applied_on, window_end(applied_on))) AS known_on
    FROM joined
"""

# The record known last wins, and then the later arrival. One with no `known_on` ranks no earlier
# than those that arrived before it, which it corrects.
_OUTCOMES = """
    CREATE TABLE outcomes AS
    WITH known AS NOT MATERIALIZED (
        SELECT *, if(bad IS NOT NULL OR NOT booked, coalesce(bad, -1), NULL) AS verdict
        FROM matched WHERE loans = 1 AND NOT coalesce(known_on >= $day_after, false)
    ), corrected AS MATERIALIZED (SELECT loan FROM known GROUP BY loan HAVING count(*) > 1),
    ranked AS (
        SELECT *, if(stated, known_on, greatest(known_on, max(known_on) FILTER (stated)
            OVER (PARTITION BY loan ORDER BY arrival))) AS rank
        FROM known SEMI JOIN corrected USING (loan)
    ), followed AS (
        SELECT *, lead(verdict IGNORE NULLS) OVER in_order AS next, row_number() OVER in_order AS n
        FROM ranked WINDOW in_order AS (PARTITION BY loan ORDER BY rank NULLS FIRST, arrival)
    )
    SELECT loan, bad, booked, if(verdict IS NULL, NULL, known_on) AS known_on,
        (verdict IS NOT NULL)::INT AS used, 0 AS duplicates, 0 AS corrections,
        (verdict IS NULL)::INT AS no_outcome
    FROM known ANTI JOIN corrected USING (loan)
    UNION ALL
    SELECT loan, arg_max_null(bad, n) FILTER (verdict IS NOT NULL), arg_max(booked, n),
        arg_max_null(known_on, n) FILTER (verdict IS NOT NULL), (count(verdict) > 0)::INT,
        count(*) FILTER (verdict = next)::INT, count(*) FILTER (verdict <> next)::INT,
        count(*) FILTER (verdict IS NULL)::INT
    FROM followed GROUP BY loan
"""

# A loan is booked if a file says so; failing that, if it has an outcome or was approved.
_LOANS = """
    CREATE TABLE loans AS
    SELECT * REPLACE (if(booked, bad, NULL) AS bad) FROM (
        SELECT source, position, id, date, in_history, pd, approved, weight, loans_of_id, borrower,
            coalesce(not_approved, false) AS not_approved, cohort_of(date) AS cohort,
            coalesce(o.bad, a.bad) AS bad, coalesce(o.known_on, a.known_on) AS known_on,
            coalesce(o.booked, a.booked, coalesce(o.bad, a.bad) IS NOT NULL
                OR not_approved IS NOT true) AS booked
        FROM applications AS a LEFT JOIN outcomes AS o USING (loan)
    )
"""

# A loan of the history that was still in its window when the file was made was only good so far.
_HISTORY = """
    SELECT * REPLACE (
        if(known_on > {extracted} AND bad = 0 OR known_on >= {day_after}, NULL, bad) AS bad)
    FROM (SELECT * REPLACE ({known_on} AS known_on) FROM {keys} WHERE in_history)
    UNION ALL FROM {keys} WHERE NOT in_history
"""


class Loans:
    """The table `loans` has a row for each application of record:

    - `source`, a place in `sources`, and `position`: where its values are;
    - `id`, `date`, `cohort` (its first day), `in_history` and `weight`;
    - `loans_of_id`, and `borrower`, a number that an id's loans share;
    - `not_approved`, by the decision of record; the chosen version's `pd` and `approved`;
    - `booked`, `bad` and `known_on`, as they stood on the day.
    """

    def __init__(
        self,
        database: DuckDBPyConnection,
        settings: Settings,
        sources: Sources,
        outcomes: Sources,
        ledger: list[Scoring],
        *,
        as_of: dt.date,
        with_history: bool,
        version: int | None,
        notices: list[str],
    ) -> None:
        self.database, self.as_of, self.notices = database, as_of, notices
        self.sources, self.outcome_sources = sources, outcomes
        self.rule = MaturityRule(**settings.outcomes.model_dump())
        self.day_after = dt.datetime.combine(as_of, dt.time()) + dt.timedelta(days=1)
        run, inbox = database.execute, list(enumerate(sources))[with_history:]
        run(f"CREATE MACRO window_end(day) AS day::DATE + to_months({self.rule.window_months})")
        run(f"CREATE MACRO cohort_of(day) AS date_trunc('{self.rule.cohort}', day)::TIMESTAMP")
        contents = {
            "source": pa.array([place for place, _ in inbox], pa.int32()),
            "content": pa.array([batch.receipt.content for _, (batch, _) in inbox], pa.string()),
        }
        database.register("contents", pa.table(contents))
        database.register("no_keys", KEYS.append(pa.field("file_index", pa.int64())).empty_table())
        needed = [
            s
            for s in ledger
            if s.record.summary.has_decisions_of_record or s.record.model_version == version
        ]
        run(f"CREATE VIEW scores AS {scores_sql(needed)}")
        received = f"""(
            SELECT {", ".join(KEYS.names)}, file_index::INT AS source,
                {with_history} AND file_index = 0 AS in_history
            FROM {_keys_of(sources)})"""
        run(
            "CREATE VIEW received AS"
            f" {self._as_known(received, settings) if with_history else received}"
        )
        run(_APPLICATIONS, {"approve": APPROVE, "version": version})
        self.match(outcomes, "applications")
        run(_OUTCOMES, {"day_after": self.day_after})
        self.outcome_counts = self._count_outcomes()
        run(_LOANS)
        run("DROP TABLE applications; DROP TABLE matched; DROP TABLE outcomes")

    def match(self, outcomes: Sources, loans: str) -> None:
        """Defines `records`, these files' sound rows, and `matched`, with their place in
        `loans`."""
        self.database.execute(f"""
            CREATE OR REPLACE VIEW records AS
            SELECT *, (file_index::BIGINT << 32) + position AS arrival
            FROM {_keys_of(outcomes)} WHERE valid;
            {_MATCHED.format(loans=loans)}""")

    def one(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self.database.execute(query, parameters).fetchall()[0]

    def cohort_maturity(self, where: str) -> pd.DataFrame:
        """The dated cohorts of some loans, with their `loans`, `booked`, `outcomes` and `bads`."""
        counts = self.database.execute(f"""
            SELECT cohort, count(*) AS loans, count(*) FILTER (booked) AS booked,
                count(bad) AS outcomes, count(*) FILTER (bad = 1) AS bads
            FROM loans WHERE cohort IS NOT NULL AND {where} GROUP BY cohort ORDER BY cohort""")
        return self.rule.cohort_maturity(counts.df(), as_of=self.as_of)

    def _as_known(self, keys: str, settings: Settings) -> str:
        data = settings.data
        extracted = f"{as_literal(data.extract_date or self.as_of)}::TIMESTAMP"
        known_on = "coalesce(known_on, window_end(date))"
        if data.outcomes_final:
            known_on = f"if({known_on} > {extracted}, {extracted}, {known_on})"
        day_after = f"{as_literal(self.day_after)}::TIMESTAMP"
        return _HISTORY.format(
            keys=keys, extracted=extracted, known_on=known_on, day_after=day_after
        )

    def _count_outcomes(self) -> OutcomeCounts:
        names = ("used", "duplicates", "corrections", "no_outcome")
        sums = self.one(
            f"SELECT {', '.join(f'coalesce(sum({n}), 0)' for n in names)} FROM outcomes"
        )
        ambiguous, matched = self.one(
            "SELECT count(*) FILTER (loans > 1), count(*) FILTER (loans = 1) FROM matched"
        )
        summaries = [validated.summary for _, validated in self.outcome_sources]
        return OutcomeCounts(
            **dict(zip(names, sums, strict=True)),
            ambiguous=ambiguous,
            not_yet_known=matched - sum(sums),
            unknown_ids=sum(summary.rows_used for summary in summaries) - matched - ambiguous,
            quarantined=sum(summary.rows_quarantined for summary in summaries),
        )


def _keys_of(sources: Sources) -> str:
    return parquet_files(validated.keys for _, validated in sources) if sources else "no_keys"
