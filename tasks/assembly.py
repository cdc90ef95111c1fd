"""Gather the chosen loans' attributes and weights from the files that hold them."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from oddsmith.common.arrays import Mask
from oddsmith.common.attributes import FORCED_OUT
from oddsmith.common.keys import DATE, ID
from oddsmith.schemas.loans import BAD, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.staged import ARROW_TYPES
from oddsmith.store import tables
from oddsmith.store.past_loans import HISTORY, SOURCE
from oddsmith.store.project import Project
from oddsmith.store.received import Batch

PART = "part"
"""Each loan's place among the paths that `write_parts` is given."""


def usable_attributes(project: Project, sources: list[Batch]) -> tuple[list[str], dict[str, str]]:
    """An attribute that some file lacks would be learned as a mark of that file."""
    columns, left_out = project.settings.columns, {}
    for batch in sources:
        held = batch.columns()
        for name in project.settings.names("attribute"):
            if columns[name].force == "out":
                left_out[name] = FORCED_OUT
            elif held.get(name) != ARROW_TYPES[columns[name].type]:
                left_out[name] = (
                    f"{batch.receipt.source} does not have it as a {columns[name].type}"
                )
    return [name for name in project.settings.names("attribute") if name not in left_out], left_out


def loan_weights(
    project: Project, loans: pd.DataFrame, history: Batch, development: Mask
) -> NDArray[np.float64]:
    """Only the history can be a sample; the inbox is the population itself."""
    weight = pd.Series(1.0, index=loans.index)
    sampled, bad = loans[SOURCE] == HISTORY, loans["bad"] == 1
    if column := project.settings.only("weight"):
        weight[sampled] = history.read([column])[column][loans[POSITION][sampled]].to_numpy()
    rate = project.settings.training.population_bad_rate
    known = sampled & development
    if rate is not None and 0 < bad[known].sum() < known.sum():
        seen = weight[known & bad].sum() / weight[known].sum()
        weight[sampled] *= np.where(bad[sampled], rate / seen, (1 - rate) / (1 - seen))
    return np.asarray(weight, dtype=np.float64)


def write_parts(
    loans: pd.DataFrame, sources: dict[int, Batch], carried: list[str], paths: list[Path]
) -> None:
    """Streams each source's rows to their parts. A column that a source lacks is blank there."""
    types = {
        name: kind for batch in reversed(sources.values()) for name, kind in batch.columns().items()
    }
    fields = [pa.field(name, types[name]) for name in carried if name in types]
    loans = loans.rename(columns={ID: LOAN_ID, DATE: LOAN_DATE})
    loans[BAD] = loans["bad"].astype(np.int8)
    own = pa.Table.from_pandas(
        loans.filter([LOAN_ID, LOAN_DATE, BAD, WEIGHT]), preserve_index=False
    )
    schema = pa.schema([*fields, *own.schema])
    with ExitStack() as stack:
        writers = [
            stack.enter_context(tables.parquet_writer(path, schema, compression="none"))
            for path in paths
        ]
        for place, batch in sources.items():
            rows = np.flatnonzero(loans[SOURCE] == place)
            positions, parts = loans[POSITION].to_numpy()[rows], loans[PART].to_numpy()[rows]
            held = batch.columns()
            present = [field.name for field in fields if held.get(field.name) == field.type]
            for group, span in enumerate(batch.parts()):
                within = slice(*np.searchsorted(positions, [span.start, span.stop]))
                values = tables.read_arrow(batch.table, present, row_group=group)
                for part, writer in enumerate(writers):
                    if (chosen := parts[within] == part).any():
                        taken = values.take(positions[within][chosen] - span.start)
                        columns = [
                            taken[f.name] if f.name in present else pa.nulls(len(taken), f.type)
                            for f in fields
                        ]
                        columns += own.take(rows[within][chosen]).columns
                        writer.write_table(pa.table(columns, schema=schema))
