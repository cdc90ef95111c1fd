"""Gather the chosen loans' attributes and weights from the files that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.binning.borrowers import find_borrowers
from oddsmith.binning.dead_fields import find_dead_fields
from oddsmith.common.arrays import Floats, Integers, Mask
from oddsmith.common.attributes import FORCED_OUT
from oddsmith.common.keys import DATE, ID, recurring_borrowers
from oddsmith.development.selection import HISTORY, SOURCE, Selection
from oddsmith.schemas.loans import BAD, BORROWER, LOAN_DATE, LOAN_ID, WEIGHT
from oddsmith.schemas.rows import ARROW_TYPES
from oddsmith.schemas.scores import POSITION
from oddsmith.store import tables
from oddsmith.store.project import Project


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


@dataclass(frozen=True)
class Gathered:
    """The loans' values, in the order in which the loans were given."""

    values: pa.Table
    attributes: list[str]
    left_out: dict[str, str]
    borrower_ids: "pd.Series[str]"
    """The id of the first loan of each loan's borrower."""

    def write(self, weight: Floats, part: Integers, paths: list[Path]) -> None:
        """`part` is each loan's place among the paths."""
        table = self.values.append_column(WEIGHT, [weight])
        for place, path in enumerate(paths):
            with tables.parquet_writer(path, table.schema, compression="none") as writer:
                start = 0
                for batch in table.to_batches():
                    if (chosen := part[start : start + len(batch)] == place).any():
                        writer.write_batch(batch if chosen.all() else batch.filter(chosen))
                    start += len(batch)


def gather_loans(
    project: Project, selection: Selection, loans: pd.DataFrame, carried: Sequence[str] = ()
) -> Gathered:
    """With the usable attributes and the `carried` columns, and each loan's borrower."""
    attributes, left_out = usable_attributes(project, selection, loans)
    values = _values(loans, selection, list(dict.fromkeys([*attributes, *carried])))
    X, ids = values.select(attributes).to_pandas(split_blocks=True), loans[ID]
    if DATE in loans:
        free = [name for name in attributes if project.settings.columns[name].force != "in"]
        left_out |= find_dead_fields(X[free], loans[DATE])
    borrower = find_borrowers(X, loans["bad"].to_numpy() == 1, recurring_borrowers(ids))
    if borrower is not None:
        values = values.append_column(BORROWER, [borrower])
        ids = ids.iloc[borrower].set_axis(loans.index)
    return Gathered(values, [name for name in attributes if name not in left_out], left_out, ids)


def _values(loans: pd.DataFrame, selection: Selection, carried: list[str]) -> pa.Table:
    """`loans` are in order of source. A column that a source lacks is blank there."""
    contract, by_source = selection.received.contract, loans.groupby(SOURCE, sort=False).indices
    sources = [
        (selection.sources[int(str(place))], by_source[place]) for place in loans[SOURCE].unique()
    ]
    names = [name for name in carried if any(batch.has(name) for batch, _ in sources)]
    fields = [pa.field(name, ARROW_TYPES[contract.columns[name].type]) for name in names]
    loans = loans.rename(columns={ID: LOAN_ID, DATE: LOAN_DATE, "bad": BAD})
    own = pa.Table.from_pandas(loans.filter([LOAN_ID, LOAN_DATE, BAD]), preserve_index=False)
    schema = pa.schema([*fields, *own.schema])
    positions, pieces = loans[POSITION].to_numpy(), []
    for batch, rows in sources:
        for span, values in batch.values(contract, names, positions[rows]):
            held = values.column_names
            columns = [
                values[f.name] if f.name in held else pa.nulls(len(values), f.type) for f in fields
            ]
            pieces.append(pa.table([*columns, *own.take(rows[span]).columns], schema=schema))
    return pa.concat_tables(pieces)
