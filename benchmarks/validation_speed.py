"""Validation against Great Expectations on the whole frame: time, verdicts and failing rows."""

import tempfile
from collections import Counter
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from oddsmith import simulation
from oddsmith.common.database import open_database
from oddsmith.schemas.contract import Contract, ReadingSettings
from oddsmith.schemas.rows import PLACE
from oddsmith.sources.inference import propose_contract
from oddsmith.store.book import history_reading
from oddsmith.store.intake import copy_cells
from oddsmith.store.received import Batch
from oddsmith.validation.expectations import gx, new_batch_definition
from oddsmith.validation.rows import validate_batch

FAULT_SHARE, HUGE = 0.001, 1e300

Verdicts = tuple[Counter[str], set[int]]
"""The number of failures in each column, and the rows that fail."""


def loans_of(rows: int, extra_columns: int) -> pd.DataFrame:
    loans = simulation.simulate_portfolio(rows)
    extra = np.random.default_rng(0).lognormal(size=(rows, extra_columns)).round(2)
    return pd.concat([loans, pd.DataFrame(extra).add_prefix("extra_")], axis=1)


def contract_of(path: Path, loans: pd.DataFrame) -> Contract:
    """The contract that `init` proposes, with a list of allowed values for one category."""
    given = {"target": simulation.TARGET, "id": simulation.ID, "date": simulation.DATE}
    stated = propose_contract(
        path, given, bad=["1"], reading=ReadingSettings()
    ).contract.model_dump()
    stated["columns"]["housing"]["values"] = list(loans["housing"].unique())
    return Contract.model_validate(stated)


def with_faults(loans: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    loans = loans.astype({"housing": "str"})
    faults = {"age": -1.0, "savings": np.inf, "housing": "boat", simulation.DATE: pd.NaT}
    for name, value in faults.items():
        loans.loc[rng.random(len(loans)) < FAULT_SHARE, name] = value
    repeated = np.flatnonzero(rng.random(len(loans) - 1) < FAULT_SHARE)
    key = [simulation.ID, simulation.DATE]
    loans.loc[repeated + 1, key] = loans.loc[repeated, key].to_numpy()
    return loans


def ours(batch: Batch, contract: Contract) -> Verdicts:
    with tempfile.TemporaryDirectory() as folder, open_database() as database:
        reading = history_reading(contract, contract)
        found = validate_batch(
            batch.source(), reading, content="", folder=Path(folder), database=database
        )
        rows = pq.read_table(found.failing, columns=[PLACE])[PLACE] if found.failing else []
    counts = Counter()
    for failure in found.summary.failures:
        counts[failure.column] += failure.rows
    return counts, set(np.asarray(rows, int) - 1)


def whole_frame(path: Path, contract: Contract) -> Verdicts:
    """One suite on every row. Each numeric column gets one range, as an analyst would write it."""
    frame, key, kinds = pd.read_parquet(path), list(contract.key), gx.expectations
    expectations = [kinds.ExpectColumnValuesToNotBeNull(column=name) for name in key]
    expectations.append(
        kinds.ExpectCompoundColumnsToBeUnique(column_list=key, ignore_row_if="any_value_is_missing")
    )
    for name in contract.names("attribute"):
        column = contract.columns[name]
        if column.type == "number":
            frame[name] = frame[name].mask(frame[name].isin(column.special_codes))
            low, high = (-HUGE if column.min is None else column.min), column.max or HUGE
            between = kinds.ExpectColumnValuesToBeBetween
            expectations.append(between(column=name, min_value=low, max_value=high))
        elif column.values:
            in_set = kinds.ExpectColumnValuesToBeInSet
            expectations.append(in_set(column=name, value_set=list(column.values)))
    results = (
        new_batch_definition()
        .get_batch({"dataframe": frame})
        .validate(
            gx.ExpectationSuite("contract", expectations=expectations),
            result_format={"result_format": "COMPLETE", "partial_unexpected_count": 0},
        )
    )
    counts, failing = Counter(), set()
    for result in results.results:
        rows = result.result["unexpected_index_list"]
        if (column := result.expectation_config.kwargs.get("column")) is None:
            # Great Expectations fails the first row of a repeated key too.
            repeats = frame.loc[rows, key]
            rows, column = repeats.index[repeats.duplicated()], key[0]
        counts[column] += len(rows)
        failing.update(rows)
    return +counts, failing


def compare(job: str, folder: Path, contract: Contract, loans: pd.DataFrame) -> None:
    loans.to_parquet(path := folder / "batch.parquet")
    cells = Path(tempfile.mkdtemp(dir=folder))
    batch = Batch(cells, copy_cells(path, contract, cells))
    mine = harness.timed(lambda: ours(batch, contract), repeats=2)
    theirs = harness.timed(lambda: whole_frame(path, contract), repeats=2)
    if mine.result != theirs.result:
        raise SystemExit(f"{job}: the verdicts differ: {mine.result[0]} against {theirs.result[0]}")
    harness.report(job, mine, "Great Expectations, whole", theirs, target=3)
    if failing := len(mine.result[1]):
        print(f"  The same {failing:,} rows fail")


def main() -> None:
    rows = harness.parser(__doc__).parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count, extra_columns in ((rows, 0), (max(rows // 50, 1_000), 470)):
            loans = loans_of(count, extra_columns)
            loans.to_parquet(folder / "past.parquet")
            contract = contract_of(folder / "past.parquet", loans)
            shape = f"{count:,} x {30 + extra_columns}"
            compare(f"Validation, {shape}, clean", folder, contract, loans)
            compare(f"Validation, {shape}, faulty", folder, contract, with_faults(loans))


if __name__ == "__main__":
    main()
