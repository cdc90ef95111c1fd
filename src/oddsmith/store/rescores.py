"""Tell a first score from a rescore, and set each score against its id's last one."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from oddsmith.common.arrays import Integers
from oddsmith.schemas.scores import Move

# A row that was scored under another id or date column is still the same row.
_RESCORES = """
    WITH judged AS NOT MATERIALIZED ({judged}), scores AS NOT MATERIALIZED ({scores})
    SELECT j.sequence, j.position FROM judged AS j JOIN (
        SELECT id, date, min(sequence) AS first FROM scores SEMI JOIN judged USING (id)
        GROUP BY id, date HAVING count(*) > 1
    ) AS k ON k.id = j.id AND k.date IS NOT DISTINCT FROM j.date AND k.first < j.sequence
    UNION ALL
    SELECT j.sequence, position FROM judged AS j JOIN (
        SELECT content, position, min(sequence) AS first FROM scores
        WHERE content IN (SELECT unnest($reread)) GROUP BY content, position
    ) AS r USING (content, position) WHERE r.first < j.sequence
"""

_MOVES = """
    WITH scores AS NOT MATERIALIZED ({scores}), new AS NOT MATERIALIZED ({new}),
    seen AS MATERIALIZED (
        SELECT id FROM scores SEMI JOIN new USING (id)
            GROUP BY id HAVING min(sequence) < max(sequence)
    ), earlier AS (
        SELECT id, sequence, arg_max(grade, position) AS grade, arg_max(decision, position)
            AS decision
        FROM scores SEMI JOIN seen USING (id) WHERE sequence < $last GROUP BY id, sequence
    )
    SELECT new.sequence, earlier.grade, new.grade, earlier.decision, new.decision, count(*)
    FROM new ASOF JOIN earlier ON new.id = earlier.id AND new.sequence > earlier.sequence
    GROUP BY ALL
"""


def find_rescores(
    database: DuckDBPyConnection, judged: str, scores: str, reread: list[str]
) -> dict[int, Integers]:
    """For each `sequence` of the query `judged`, the positions whose key was scored before.

    `scores` holds every score, those judged among them. `reread` lists the contents that may have
    been scored under another contract.
    """
    query = _RESCORES.format(judged=judged, scores=scores)
    found = database.execute(f"{query} ORDER BY 1", {"reread": [*reread, ""]}).fetchnumpy()
    sequences, starts = np.unique(found["sequence"], return_index=True)
    return dict(zip(sequences.tolist(), np.split(found["position"], starts[1:]), strict=False))


def find_moves(
    database: DuckDBPyConnection, new: str, scores: str, last: int
) -> Mapping[int, dict[str, list[Move]]]:
    """The `grade_migration` and `changed_decisions` of each `sequence` of the query `new`."""
    found: dict[int, dict[str, Any]] = {}
    query = _MOVES.format(new=new, scores=scores)
    for sequence, *verdicts, rows in database.execute(query, {"last": last}).fetchall():
        moves = found.setdefault(
            sequence, {"grade_migration": Counter(), "changed_decisions": Counter()}
        )
        moves["grade_migration"][tuple(verdicts[:2])] += rows
        if verdicts[2] != verdicts[3]:
            moves["changed_decisions"][tuple(verdicts[2:])] += rows
    return {
        sequence: {
            name: [Move(before=a, after=b, rows=rows) for (a, b), rows in sorted(counted.items())]
            for name, counted in moves.items()
        }
        for sequence, moves in found.items()
    }
