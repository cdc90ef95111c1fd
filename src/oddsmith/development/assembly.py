"""Gather the chosen loans' attributes and weights from the files that hold them."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.common.arrays import Floats, Mask
from oddsmith.common.attributes import FORCED_OUT
from oddsmith.common.keys import DATE, ID
from oddsmith.development.selection import HISTORY, SOURCE, Selection
from oddsmith.schemas.loans import BAD, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.rows import ARROW_TYPES
from oddsmith.schemas.scores import POSITION
from oddsmith.store import tables
from oddsmith.store.project import Project

PART = "part"
"""Each loan's place among the paths that `write_samples` is given."""


def usable_attributes(
    project: Project, selection: Selection, loans: pd.DataFrame
) -> tuple[list[str], dict[str, str]]:
    """An attribute that some file lacks would be learned as a mark of that file."""
    names, left_out = project.settings.names("attribute"), {}
    for batch in (selection.sources[place] for place in loans[SOURCE].unique()):
        for name in names:
            if project.settings.columns[name].force == "out":
                left_out[name] = FORCED_OUT
            elif not batch.has(name) and batch.receipt.not_stored:
                left_out[name] = (
                    f"store format 1 never kept it from {batch.receipt.source}; put that file in"
                    " the inbox again"
                )
            elif not batch.has(name):
                left_out[name] = f"{batch.receipt.source} does not have it"
    return [name for name in names if name not in left_out], left_out


def loan_weights(project: Project, loans: pd.DataFrame, development: Mask) -> Floats:
    """Only the history can be a sample; the inbox is the population itself."""
    weight, sampled, bad = loans["weight"].copy(), loans[SOURCE] == HISTORY, loans["bad"] == 1
    rate = project.settings.training.population_bad_rate
    known = sampled & development
    if rate is not None and 0 < bad[known].sum() < known.sum():
        seen = weight[known & bad].sum() / weight[known].sum()
        weight[sampled] *= np.where(bad[sampled], rate / seen, (1 - rate) / (1 - seen))
    return np.asarray(weight, dtype=np.float64)


def write_samples(
    loans: pd.DataFrame, selection: Selection, carried: list[str], paths: list[Path]
) -> None:
    """Streams each source's rows to their samples. A column that a source lacks is blank there."""
    contract, by_source = selection.received.contract, loans.groupby(SOURCE, sort=False).indices
    sources = [
        (selection.sources[int(str(place))], by_source[place]) for place in loans[SOURCE].unique()
    ]
    names = [name for name in carried if any(batch.has(name) for batch, _ in sources)]
    fields = [pa.field(name, ARROW_TYPES[contract.columns[name].type]) for name in names]
    loans = loans.rename(columns={ID: LOAN_ID, DATE: LOAN_DATE, "bad": BAD})
    own = pa.Table.from_pandas(
        loans.filter([LOAN_ID, LOAN_DATE, BAD, WEIGHT]), preserve_index=False
    )
    schema = pa.schema([*fields, *own.schema])
    positions, parts = loans[POSITION].to_numpy(), loans[PART].to_numpy()
    with ExitStack() as stack:
        writers = [
            stack.enter_context(tables.parquet_writer(path, schema, compression="none"))
            for path in paths
        ]
        for batch, rows in sources:
            for span, values in batch.values(contract, names, positions[rows]):
                held = values.column_names
                columns = [
                    values[f.name] if f.name in held else pa.nulls(len(values), f.type)
                    for f in fields
                ]
                table = pa.table([*columns, *own.take(rows[span]).columns], schema=schema)
                for part, writer in enumerate(writers):
                    if (chosen := parts[rows[span]] == part).any():
                        writer.write_table(table if chosen.all() else table.filter(chosen))
