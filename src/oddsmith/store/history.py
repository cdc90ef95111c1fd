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
from oddsmith.store.commits import committing
from oddsmith.store.project import Project
from oddsmith.store.records import hashes_in, read_record, verified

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
    run = read_record(folder / _RUN, RunRecord)
    return History(run, **{name: tables.to_frame(_read(folder, run, name)) for name in TABLES})


def write_history(
    project: Project, run: RunRecord, found: Mapping[str, pa.Table], scratch: Path
) -> Path:
    """Replace the monitored version's rows."""
    folder, draft = history_folder(project, run.as_of if run.replay else None), scratch / "history"
    earlier = _latest_up_to(project, run.as_of)
    for name, schema in TABLES.items():
        rows = found.get(name, schema.empty_table())
        if earlier is not None and run.version is not None:
            before = _read(*earlier, name).filter(pc.field("version") != run.version)
            rows = pa.concat_tables([before, rows])
        tables.write_arrow(rows.combine_chunks(), draft / f"{name}.parquet")
    run.files = hashes_in(draft)
    with committing(project) as commit:
        for name in run.files:
            commit.put(draft / name, folder / name)
        commit.write(folder / _RUN, run)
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


def record_announced(
    project: Project, run: RunRecord, alarms: Iterable[AlarmRecord], scratch: Path
) -> None:
    rows = [
        {"kind": alarm.kind, "subject": subject, "message": alarm.message}
        | {"version": run.version, "as_of": run.as_of}
        | {"since": alarm.span[0], "raised": alarm.span[1]}
        for alarm in alarms
        for subject in (alarm.subject, *alarm.also)
    ]
    added = pa.Table.from_pylist(rows, schemas.ANNOUNCED)
    log = tables.write_arrow(pa.concat_tables([announced(project), added]), scratch / _ANNOUNCED)
    # People have been told, whatever has been taken back since the run began.
    with committing(Project.open(project.root)) as commit:
        commit.put(log, project.monitoring / _ANNOUNCED)


def _latest_up_to(project: Project, day: dt.date) -> tuple[Path, RunRecord] | None:
    """The newest history that knew nothing beyond this day."""
    paths = [*project.monitoring.glob(_RUN), *project.monitoring.glob(f"{_REPLAYS}/*/{_RUN}")]
    runs = [(path.parent, read_record(path, RunRecord)) for path in paths]
    return max(
        (one for one in runs if one[1].as_of <= day), key=lambda one: one[1].as_of, default=None
    )


def _read(folder: Path, run: RunRecord, name: str) -> pa.Table:
    """With nulls in any column that the release which wrote it did not have."""
    stored = tables.read_arrow(verified(folder / f"{name}.parquet", run.files))
    return pa.concat_tables([TABLES[name].empty_table(), stored], promote_options="default")
