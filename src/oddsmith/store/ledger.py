"""The ledger of inbox scores: a folder of Parquet for each version and received file."""

from dataclasses import dataclass
from pathlib import Path

from oddsmith.common.database import as_identifier, as_literal, parquet_files
from oddsmith.common.errors import StoreError
from oddsmith.schemas.scores import BatchRecord
from oddsmith.store.commits import read_state
from oddsmith.store.project import Project
from oddsmith.store.records import read_record, verified

# Parquet readers pass over a name that starts with an underscore.
RECORD = "_batch.json"


@dataclass(frozen=True)
class Scoring:
    folder: Path
    record: BatchRecord

    def parts(self) -> list[Path]:
        return [verified(self.folder / name, self.record.files) for name in self.record.files]


def all_scorings(project: Project) -> list[Scoring]:
    """In the order in which they were scored, the withdrawn among them."""
    expected = read_state(project).scorings
    found = [
        Scoring(folder, read_record(folder / RECORD, BatchRecord))
        for root in (project.ledger, project.withdrawn_scores)
        for folder in root.glob("model_version=*/batch=*")
    ]
    if len(found) < expected:
        raise StoreError(
            f"{project.ledger} has lost {expected - len(found)} of its {expected} batch folders."
            " Restore it from a backup."
        )
    return sorted(found, key=lambda scoring: scoring.record.sequence)


def scorings(project: Project) -> list[Scoring]:
    return [scoring for scoring in all_scorings(project) if not scoring.record.withdrawn]


def folder_of(project: Project, record: BatchRecord) -> Path:
    root = project.withdrawn_scores if record.withdrawn else project.ledger
    return root / f"model_version={record.model_version}" / f"batch={record.batch}"


def scores_sql(among: list[Scoring]) -> str:
    """A query for the scored rows, with the columns of `_NO_SCORES`."""
    by_key: dict[tuple[str | None, str | None], list[tuple[BatchRecord, Path]]] = {}
    for scoring in among:
        record = scoring.record
        parts = by_key.setdefault((record.id_column, record.date_column), [])
        parts += [(record, path) for path in scoring.parts()]
    selects = [_NO_SCORES]
    for (id_column, date_column), parts in by_key.items():
        listed = ", ".join(
            f"({place}, {record.sequence}, {record.model_version}, {as_literal(record.content)})"
            for place, (record, _) in enumerate(parts)
        )
        named = f"part.{as_identifier(id_column)}" if id_column else "f.content || ':' || position"
        dated = f"part.{as_identifier(date_column)}" if date_column else "NULL"
        selects.append(f"""
            SELECT f.sequence, f.version, f.content, position, {named}, {dated}, pd, grade,
                decision, rescore
            FROM {parquet_files(path for _, path in parts)} AS part
            JOIN (VALUES {listed}) AS f(place, sequence, version, content) ON f.place = file_index
            WHERE pd IS NOT NULL""")
    return " UNION ALL ".join(selects)


_NO_SCORES = """
    SELECT 0 AS sequence, 0 AS version, '' AS content, 0::BIGINT AS position, '' AS id,
        NULL::TIMESTAMP_MS AS date, 0::DOUBLE AS pd, '' AS grade, '' AS decision, false AS rescore
    WHERE false"""
