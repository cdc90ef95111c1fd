"""False alarms and power of the monitor, over simulated histories.

A history has 24 cohorts of 2,000 loans, 8% bad, an AUC of 0.78 and a holdout of 12,000 loans that
is drawn afresh, unless its scenario says otherwise. NannyML, if installed, judges a subset.
"""

import argparse
import importlib.util
import os
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special

from oddsmith.metrics.ranking import expected_gini
from oddsmith.monitoring.findings import evaluate_model
from oddsmith.monitoring.population import LevelCounts, count_levels
from oddsmith.schemas.settings.monitoring import BUDGET_PERIODS

BAD_RATE, GINI, FALL, WITHIN = 0.08, 0.56, 0.10, 6
ATTRIBUTES, LEVELS = 5, 8
GRADES = np.array([0.02, 0.04, 0.08, 0.15])


@dataclass(frozen=True)
class Scenario:
    name: str
    cohorts: int = 24
    loans: int = 2_000
    holdout: int = 12_000
    persistence: float = 0.0
    """Above zero, every cohort holds the same borrowers, correlated by this from month to month."""
    cutoff: float = 1.0
    """Applicants above this PD are declined and have no outcome; the holdout has them all."""
    falls_at: int | None = None


SOUND = Scenario("as stated")
FALLING = Scenario("from cohort 13", falls_at=12)
VARIANTS = (
    Scenario("120 cohorts", cohorts=120),
    Scenario("borrowers recur", persistence=0.95),
    Scenario("cohorts of 100", loans=100),
    Scenario("holdout of 1,000", holdout=1_000),
    Scenario("30% declined", cutoff=0.088),
    Scenario("from cohort 1", falls_at=0),
    Scenario("from cohort 115 of 120", cohorts=120, falls_at=114),
)


@cache
def line_for(gini: float) -> tuple[float, float]:
    """The intercept and slope of the log-odds that give this Gini at the stated bad rate."""
    risk = special.ndtri((np.arange(20_000) + 0.5) / 20_000)

    def misses(line: NDArray[np.float64]) -> list[float]:
        chance = special.expit(line[0] + line[1] * risk)
        return [chance.mean() - BAD_RATE, expected_gini(chance) - gini]

    intercept, slope = optimize.fsolve(misses, [-3.0, 1.0])
    return intercept, slope


def draw(rng: np.random.Generator, scenario: Scenario, cohorts: int, loans: int) -> pd.DataFrame:
    draws = rng.standard_normal((cohorts, 2 + ATTRIBUTES, loans))
    if persistence := scenario.persistence:
        for month in range(1, cohorts):
            fresh = np.sqrt(1 - persistence**2) * draws[month]
            draws[month] = persistence * draws[month - 1] + fresh
    risk, luck, *traits = draws.transpose(1, 0, 2).reshape(2 + ATTRIBUTES, -1)
    cohort = np.repeat(np.arange(cohorts), loans)
    chance, weaker = (special.expit(a + b * risk) for a, b in map(line_for, (GINI, GINI - FALL)))
    fallen = cohort >= (cohorts if scenario.falls_at is None else scenario.falls_at)
    columns = {
        "cohort": pd.Categorical.from_codes(cohort, pd.Index(range(cohorts)).astype(str)),
        "pd": chance,
        "grade": pd.Categorical.from_codes(GRADES.searchsorted(chance), pd.Index(list("ABCDE"))),
        "approved": chance <= scenario.cutoff,
        "bad": (special.ndtr(luck) < np.where(fallen, weaker, chance)).astype(float),
    }
    for number, trait in enumerate(traits):
        columns[f"x{number}"] = (LEVELS * special.ndtr(0.6 * risk + 0.8 * trait)).astype(int)
    if persistence:
        columns["borrower"] = np.tile(np.arange(loans), cohorts)
    return pd.DataFrame(columns)


def history(scenario: Scenario, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The applications and the holdout, which is six cohorts of other borrowers."""
    rng = np.random.default_rng([seed, *scenario.name.encode()])
    applications = draw(rng, scenario, scenario.cohorts, scenario.loans)
    applications["bad"] = applications["bad"].where(applications["approved"])
    sound = Scenario("holdout", persistence=scenario.persistence, cutoff=scenario.cutoff)
    return applications, draw(rng, sound, 6, scenario.holdout // 6)


def counts_of(rows: pd.DataFrame, name: str) -> NDArray[np.float64]:
    cohort, approved = rows["cohort"].cat, rows["approved"].to_numpy()
    level, cohorts = rows[name].to_numpy(), len(cohort.categories)
    return count_levels(level, LEVELS, cohort=cohort.codes, cohorts=cohorts, passes=approved)


def our_alarms(applications: pd.DataFrame, holdout: pd.DataFrame) -> list[tuple[str, int]]:
    """Each alarm's kind, and the cohort at which it was raised."""
    labels = [str(level) for level in range(LEVELS)]
    attributes = {
        name: LevelCounts(labels, counts_of(applications, name), counts_of(holdout, name).sum(0))
        for name in applications.filter(like="x")
    }
    mature = set(applications["cohort"].cat.categories)
    found = evaluate_model(applications, holdout, mature=mature, attributes=attributes)
    return [(alarm.kind, int(alarm.raised_in)) for alarm in found.alarms]


def nannyml_alarms(applications: pd.DataFrame, holdout: pd.DataFrame) -> list[tuple[str, int]]:
    """Its realised AUC and its univariate drift, at their default thresholds."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    names = list(applications.filter(like="x"))
    reference, analysis = (
        rows[["pd", *names]].assign(bad=rows["bad"].astype(int), predicted=rows["pd"] > 0.5)
        for rows in (holdout, applications)
    )
    calculators = {
        "gini": nannyml.PerformanceCalculator(
            metrics=["roc_auc"],
            y_true="bad",
            y_pred="predicted",
            y_pred_proba="pd",
            problem_type="classification_binary",
            chunk_size=SOUND.loans,
        ),
        "population": nannyml.UnivariateDriftCalculator(
            column_names=["pd", *names], treat_as_categorical=names, chunk_size=SOUND.loans
        ),
    }
    alarms = []
    with warnings.catch_warnings(action="ignore"):
        for kind, calculator in calculators.items():
            table = calculator.fit(reference).calculate(analysis).filter(period="analysis").to_df()
            alerts = table.xs("alert", axis=1, level=-1).any(axis=1)
            alarms += [(kind, int(cohort)) for cohort in np.flatnonzero(alerts)]
    return alarms


def report(who: str, scenario: Scenario, histories: int) -> None:
    judge = our_alarms if who == "oddsmith" else nannyml_alarms
    runs = [judge(*history(scenario, seed)) for seed in range(histories)]
    gini = [[cohort for kind, cohort in run if kind == "gini"] for run in runs]
    if (start := scenario.falls_at) is None:
        spans = -(-scenario.cohorts // BUDGET_PERIODS)
        rate, any_rate = (np.mean([bool(run) for run in found]) for found in (gini, runs))
        met = rate <= 1 - 0.95**spans and any_rate <= 1 - 0.9**spans
        words = f"false Gini alarm {rate:5.1%}, any false alarm {any_rate:5.1%}"
        words += f" (targets {1 - 0.95**spans:.0%} and {1 - 0.9**spans:.0%}"
    else:
        # A history whose alarm was already raised, falsely, counts as a miss.
        rate = np.mean([any(start <= cohort < start + WITHIN for cohort in run) for run in gini])
        met, words = rate >= 0.8, f"10-point fall caught in six cohorts {rate:5.1%} (target 80%"
    verdict = "met" if met else "MISSED"
    print(f"{who:<9}{scenario.name:<24}{histories:>6,} histories  {words}, {verdict})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=1_000)
    parser.add_argument("--variant-histories", type=int, default=0, help="for each other scenario")
    parser.add_argument("--peer-histories", type=int, default=100)
    arguments = parser.parse_args()
    for scenario in (SOUND, FALLING) if arguments.histories else ():
        report("oddsmith", scenario, arguments.histories)
    for scenario in VARIANTS if arguments.variant_histories else ():
        report("oddsmith", scenario, arguments.variant_histories)
    if importlib.util.find_spec("nannyml") is None:
        print("NannyML is absent. docs/benchmarks.md says how to install it.")
    elif arguments.peer_histories:
        for scenario in (SOUND, FALLING):
            report("NannyML", scenario, arguments.peer_histories)


if __name__ == "__main__":
    main()
