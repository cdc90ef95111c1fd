"""Find the ignored columns that had one value in training, and count their other values."""

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Mask
from oddsmith.common.attributes import category_key, name_key, with_truth_spellings
from oddsmith.common.columns import BLANK, as_categories
from oddsmith.engine.outcomes import BOOKED_COLUMN, KNOWN_ON_COLUMN
from oddsmith.schemas.contract import RESERVED_NAMES, Column, Contract
from oddsmith.store import received, tables
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version


def constant_values(version: Version) -> dict[str, str]:
    """Each such column's value in the file of past loans. A date is expected to move on."""
    names = [
        name
        for name in version.contract.names("ignored")
        if version.contract.columns[name].type in ("number", "category")
        and name_key(name) not in (BOOKED_COLUMN, KNOWN_ON_COLUMN)
        and name not in RESERVED_NAMES
    ]
    for batch in received.batches(version.project, "history") if names else ():
        if version.manifest.lineage.has_read(batch.receipt.sha256):
            values = {n: _only_value(batch, version.contract, n) for n in names if batch.has(n)}
            return {name: value for name, value in values.items() if value is not None}
    return {}


def reading_also(contract: Contract, names: list[str]) -> Contract:
    """The contract with those columns read as categories, which no cell can fail to be."""
    columns = contract.columns | dict.fromkeys(names, Column(type="category"))
    return contract.model_copy(update={"columns": columns})


def differs(column: pd.Series, value: str) -> Mask:
    """A blank does not: an ignored column need not be sent at all."""
    found, same = as_categories(column), with_truth_spellings({category_key(value): True})
    usual = [BLANK, *(code for code, key in enumerate(found.keys) if key in same)]
    return ~np.isin(found.codes, usual)


def _only_value(batch: Batch, contract: Contract, name: str) -> str | None:
    seen: dict[str, str] = {}
    every_row = np.arange(batch.receipt.rows)
    for _, table in batch.values(reading_also(contract, [name]), [name], every_row):
        found = as_categories(tables.to_frame(table)[name])
        seen |= dict(zip(found.keys, found.labels, strict=True))
        if len(seen) > 1:
            return None
    return next(iter(seen.values()), None)
