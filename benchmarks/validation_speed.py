"""Validation against Great Expectations on the whole frame: time, verdicts and failing rows."""

import tempfile
from collections import Counter
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from oddsmith import simulation
from oddsmith.schemas.contract import Contract, ReadingSettings
from oddsmith.schemas.expectations import FINITE, Between, key_columns, row_checks
from oddsmith.schemas.rows import ROW
from oddsmith.sources.inference import propose_contract
from oddsmith.sources.staging import stage_file
from oddsmith.validation import suite
from oddsmith.validation.judge import validate_staged

FAULT_SHARE = 0.001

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


def ours(staged: Path, contract: Contract) -> Verdicts:
    quarantine = staged.with_name("quarantine.parquet")
    summary = validate_staged(staged, quarantine, contract, purpose="training", source="loans")
    counts = Counter()
    for failure in summary.failures:
        counts[failure.column] += failure.rows
    rows = pq.read_table(quarantine, columns=[ROW])[ROW].to_pylist() if summary.failures else []
    return counts, set(rows)


def whole_frame(staged: Path, contract: Contract) -> Verdicts:
    """One suite on every row. Each numeric column gets one range, as an analyst would write it."""
    frame = pd.read_parquet(staged).set_index(ROW).rename_axis(None)
    checks = row_checks(contract, frame.columns)
    ranged = {c.column for c in checks if isinstance(c.rule, Between) and c.rule != FINITE}
    definition = suite.new_batch_definition()
    expectations = []
    for check in checks:
        rule = check.rule
        if rule == FINITE and check.column in ranged:
            continue
        if isinstance(rule, Between):
            rule = Between(rule.low, FINITE.high if rule.high is None else rule.high)
        if check.exempt:
            frame[check.column] = frame[check.column].mask(frame[check.column].isin(check.exempt))
        expectations.append(suite.expectation(rule, check.column))
    key = key_columns(contract, frame.columns, "training")
    expectations.append(
        suite.gx.expectations.ExpectCompoundColumnsToBeUnique(
            column_list=key, ignore_row_if="any_value_is_missing"
        )
    )
    results = definition.get_batch({"dataframe": frame}).validate(
        suite.gx.ExpectationSuite("contract", expectations=expectations),
        result_format=suite.RESULT_FORMAT,
    )
    counts, failing = Counter(), set()
    for result in results.results:
        rows, column = suite.failing_places(result), result.expectation_config.kwargs.get("column")
        if column is None:  # Great Expectations fails the first row of a repeated key too.
            repeats = frame.loc[rows, key]
            rows, column = repeats.index[repeats.duplicated()], key[0]
        counts[column] += len(rows)
        failing.update(rows)
    return +counts, failing


def compare(job: str, folder: Path, contract: Contract, loans: pd.DataFrame) -> None:
    source, staged = folder / "batch.parquet", folder / "staged.parquet"
    loans.to_parquet(source)
    stage_file(source, staged, contract, purpose="training")
    mine = harness.timed(lambda: ours(staged, contract), repeats=2)
    theirs = harness.timed(lambda: whole_frame(staged, contract), repeats=2)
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
