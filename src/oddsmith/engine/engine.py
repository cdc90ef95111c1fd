"""The one path from applicants' cells to their decisions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.common.columns import as_frame, is_one_applicant
from oddsmith.common.database import open_database
from oddsmith.engine.cells import source_of
from oddsmith.engine.decisions import decide
from oddsmith.engine.keys import find_repeats
from oddsmith.engine.reader import Reader, Reading, Rows
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.policy import Policy
from oddsmith.scoring.model import CreditModel


@dataclass(frozen=True)
class Engine:
    """Only the key and the model's own attributes are checked: nothing else denies a decision."""

    model: CreditModel
    contract: Contract
    policy: Policy

    @cached_property
    def reading(self) -> Reading:
        """For a file, which must have the key."""
        return Reading(self.contract, (*self.contract.key, *self.model.attribute_names_))

    def decide(self, rows: Rows) -> pd.DataFrame:
        """A row that fails keeps its place, with no score and a flag that says why."""
        failing = rows.failing
        passed = rows.table.filter(~failing) if rows.faults else rows.table
        applicants = passed.select(self.model.attribute_names_)
        # One applicant is scored value by value, which spares making a column of each.
        cells = (
            applicants.to_pylist()[0]
            if len(passed) == 1
            else applicants.to_pandas(split_blocks=True)
        )
        decided = decide(self.model, cells, self.policy)
        if not rows.faults:
            return decided
        decided = decided.set_axis(np.flatnonzero(~failing)).reindex(pd.RangeIndex(len(failing)))
        why = "Quarantined: " + rows.reasons().to_pandas()
        decided["flags"] = decided["flags"].cat.add_categories(why.unique())
        decided.loc[failing, "flags"] = why.to_numpy()
        return decided

    def score(self, applicants: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """Read, check and decide a table in memory. Its key is checked where it has one."""
        table: Any
        if is_one_applicant(applicants):
            table, index = {name: [value] for name, value in applicants.items()}, pd.RangeIndex(1)
        else:
            table = as_frame(applicants)
            index = table.index
        source = source_of(
            table, len(index), self.contract.names("id", "date", "attribute", "protected")
        )
        reading = Reading(self.contract, tuple(self.model.attribute_names_), self.contract.key)
        reader = Reader.of(source, reading)
        repeats: Iterable[int] = ()
        if reader.key and len(index) > 1:
            with open_database() as database:
                repeats, _ = find_repeats(source, reader, database)
        return self.decide(reader.read(next(reader.blocks(source)), repeats)).set_axis(index)
