"""The monitor's computation against NannyML's, and DeLong's test against two plain AUCs.

Both sides start from raw attributes, PDs and outcomes in memory: 24 simulated cohorts and a
reference of a tenth as many loans. Both fit on the reference, then measure the AUC and the drift
of 30 attributes and the score in each cohort. oddsmith's time also covers its intervals,
calibration and alarms.
"""

import importlib.util
import os
import warnings

import numpy as np
import pandas as pd
from harness import parser, report, target_at, timed
from monitor_peers import monthly_calculators
from sklearn.metrics import roc_auc_score

from oddsmith import AttributeBinner, Scorecard, delong_test, simulation
from oddsmith.common.parallel import map_in_threads
from oddsmith.monitoring.findings import Findings, evaluate_model
from oddsmith.monitoring.population import LevelCounts, count_levels

COHORTS, CUTOFF = 24, 0.15
GRADES = [0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 1]


def ours(loans: pd.DataFrame, reference: pd.DataFrame, names: list[str]) -> Findings:
    bins = AttributeBinner().fit(reference[names], reference["bad"]).bins_
    applications, holdout = (
        rows[["cohort", "pd", "bad"]].assign(
            grade=pd.cut(rows["pd"], GRADES), approved=rows["pd"] <= CUTOFF
        )
        for rows in (loans, reference)
    )

    def count(name: str) -> LevelCounts:
        counts = []
        for inputs, rows in ((loans, applications), (reference, holdout)):
            level, cohort = bins[name].drift_levels(inputs[name]), rows["cohort"].cat.codes
            cells = {"cohort": cohort, "cohorts": COHORTS, "passes": rows["approved"].to_numpy()}
            counts.append(count_levels(level.codes, len(level.categories), **cells))
        return LevelCounts(list(level.categories), counts[0], counts[1].sum(axis=0))

    attributes = dict(zip(bins, map_in_threads(count, bins), strict=True))
    mature = set(loans["cohort"].cat.categories)
    return evaluate_model(applications, holdout, mature=mature, attributes=attributes)


def theirs(loans: pd.DataFrame, reference: pd.DataFrame, names: list[str]) -> pd.Series:
    """Each cohort's AUC."""
    performance, drift = monthly_calculators(simulation.DATE, [*names, "pd"])
    with warnings.catch_warnings(action="ignore"):
        drift.fit(reference).calculate(loans)
        measured = performance.fit(reference).calculate(loans)
    return measured.filter(period="analysis").to_df()["roc_auc", "value"]


def portfolio(rows: int, months: int, seed: int) -> pd.DataFrame:
    loans = simulation.simulate_portfolio(rows, months=months, seed=seed)
    cohort = loans[simulation.DATE].dt.to_period("M").astype("category")
    loans["cohort"] = cohort.cat.rename_categories(str)
    return loans.drop(columns=[simulation.ID, simulation.PROTECTED])


def main() -> None:
    rows = parser(__doc__).parse_args().rows
    past = portfolio(20_000, 6, seed=0)
    names = past.columns.drop([simulation.DATE, "cohort", "bad"]).tolist()
    card = Scorecard().fit(past[names], past["bad"])
    loans, reference = portfolio(rows, COHORTS, seed=1), portfolio(rows // 10, 6, seed=2)
    for frame in (loans, reference):
        frame["pd"] = card.predict_proba(frame[names])[:, 1]
        frame["declined"] = (frame["pd"] > CUTOFF).astype(int)

    bad, tied = loans["bad"].to_numpy(), loans["pd"].to_numpy()
    smooth = tied * np.random.default_rng(0).lognormal(0, 0.2, rows)
    paired = timed(lambda: delong_test(bad, tied, smooth), repeats=3)
    plain = timed(lambda: [roc_auc_score(bad, risk) for risk in (tied, smooth)], repeats=3)
    np.testing.assert_allclose([paired.result.auc_a, paired.result.auc_b], plain.result)
    report(f"DeLong's test, {rows:,} rows", paired, "two roc_auc_score calls", plain)

    job = f"The monitor's computation, {rows:,} rows"
    ours(reference, reference, names)
    mine = timed(lambda: ours(loans, reference, names))
    if importlib.util.find_spec("nannyml") is None:
        report(job, mine)
        return
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    importlib.import_module("nannyml")
    peer = timed(lambda: theirs(loans, reference, names))
    if len(mine.result.periods) == COHORTS:
        np.testing.assert_allclose(mine.result.periods["auc"], peer.result)
    report(job, mine, "NannyML", peer, target=target_at(rows, 5))


if __name__ == "__main__":
    main()
