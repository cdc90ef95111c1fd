"""The monitoring history, and the log of alarms that people have been told of.

A replay writes to a folder of its own, so it never touches the present's tables.
"""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.schemas import monitoring as schemas
from oddsmith.schemas.monitoring import AlarmRecord, RunRecord
from oddsmith.store import tables
from oddsmith.store.project import Project
from oddsmith.store.records import read_record, write_record

TABLES = {
    "periods": schemas.PERIODS,
    "grades": schemas.GRADES,
    "stability": schemas.STABILITY,
    "migration": schemas.MIGRATION,
    "alarms": schemas.ALARMS,
}
_RUN, _ANNOUNCED, _REPLAYS = "run.json", "announced.parquet", "replays"


@dataclass(frozen=True)
class History:
    """`schemas.monitoring` describes the tables. Former champions keep their last rows."""

    run: RunRecord
    periods: pd.DataFrame
    grades: pd.DataFrame
    stability: pd.DataFrame
    migration: pd.DataFrame
    alarms: pd.DataFrame


def history_folder(project: Project, replay: dt.date | None = None) -> Path:
    return project.monitoring if replay is None else project.monitoring / _REPLAYS / str(replay)


def report_file(project: Project, replay: dt.date | None = None) -> Path:
    return project.reports / ("monitoring.html" if replay is None else f"monitoring-{replay}.html")


def read_history(project: Project, replay: dt.date | None = None) -> History | None:
    """The present's history or a replay's; None where there has been no such run."""
    folder = history_folder(project, replay)
    if not (folder / _RUN).exists():
        return None
    frames = {name: tables.read_frame(folder / f"{name}.parquet") for name in TABLES}
    return History(read_record(folder / _RUN, RunRecord), **frames)


def write_history(project: Project, run: RunRecord, found: Mapping[str, pa.Table]) -> Path:
    """Replace the watched version's rows. Call it while `writing`."""
    folder = history_folder(project, run.as_of if run.replay else None)
    earlier = _latest_up_to(project, run.as_of)
    for name, schema in TABLES.items():
        rows = found.get(name, schema.empty_table())
        if earlier is not None and run.version is not None:
            before = tables.read_arrow(earlier / f"{name}.parquet")
            rows = pa.concat_tables([before.filter(pc.field("version") != run.version), rows])
        _write(rows, folder / f"{name}.parquet")
    write_record(folder / _RUN, run)
    return folder


def as_table(frames: Iterable[pd.DataFrame], schema: pa.Schema) -> pa.Table:
    """The frames as one table, with null for NaN and for a column that a frame lacks."""
    parts = [schema.empty_table()]
    for frame in frames:
        columns = [
            pa.array(frame[field.name], from_pandas=True).cast(field.type)
            if field.name in frame
            else pa.nulls(len(frame), field.type)
            for field in schema
        ]
        parts.append(pa.table(columns, schema=schema))
    return pa.concat_tables(parts)


def announced(project: Project) -> pa.Table:
    path = project.monitoring / _ANNOUNCED
    return tables.read_arrow(path) if path.exists() else schemas.ANNOUNCED.empty_table()


def record_announced(project: Project, run: RunRecord, alarms: Iterable[AlarmRecord]) -> None:
    """Call it while `writing`."""
    rows = [
        alarm.model_dump(include={"kind", "subject", "message"})
        | {"version": run.version, "as_of": run.as_of}
        | {"since": alarm.span[0], "raised": alarm.span[1]}
        for alarm in alarms
    ]
    added = pa.Table.from_pylist(rows, schemas.ANNOUNCED)
    _write(pa.concat_tables([announced(project), added]), project.monitoring / _ANNOUNCED)


def _latest_up_to(project: Project, day: dt.date) -> Path | None:
    """The newest history that knew nothing beyond this day."""
    runs = [*project.monitoring.glob(f"{_REPLAYS}/*/{_RUN}"), *project.monitoring.glob(_RUN)]
    days = {read_record(path, RunRecord).as_of: path.parent for path in runs}
    return next((days[known] for known in sorted(days, reverse=True) if known <= day), None)


def _write(rows: pa.Table, path: Path) -> None:
    with tables.parquet_writer(path, rows.schema) as writer:
        writer.write_table(rows.combine_chunks())
