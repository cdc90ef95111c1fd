"""Small simulated histories for the monitor's tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

from oddsmith.monitoring.findings import evaluate_model
from oddsmith.monitoring.population import LevelCounts, count_levels


def scored(cohorts, loans, *, seed=1, slope=1.2, cutoff=1.0, truth=lambda pds, cohort: pds):
    """`truth` gives the real chance of bad, from the PD and the cohort's number."""
    rng = np.random.default_rng(seed)
    cohort = np.repeat(np.arange(cohorts), loans)
    pds = expit(-2.6 + slope * rng.normal(size=len(cohort)))
    return pd.DataFrame(
        {
            "cohort": pd.Categorical.from_codes(cohort, [f"c{n:02}" for n in range(cohorts)]),
            "pd": pds,
            "grade": pd.cut(pds, [0, 0.03, 0.1, 1], labels=list("ABC")),
            "approved": pds <= cutoff,
            "bad": (rng.random(len(pds)) < truth(pds, cohort)).astype(float),
        }
    )


HOLDOUT = scored(1, 12_000, seed=0)


def evaluated(applications, holdout=HOLDOUT, **options):
    options.setdefault("mature", set(applications["cohort"].cat.categories))
    return evaluate_model(applications, holdout, **options)


def kinds(findings):
    return [(alarm.kind, alarm.subject) for alarm in findings.alarms]


def counted(applications, levels, holdout, holdout_levels, points=None, log_odds=None):
    """One attribute's counts, from each row's level as a Categorical."""

    def count(rows, level):
        cohort = rows["cohort"].cat
        return count_levels(
            level.codes,
            len(level.categories),
            cohort=cohort.codes,
            cohorts=len(cohort.categories),
            passes=rows["approved"].to_numpy(),
        )

    before = count(holdout, holdout_levels).sum(axis=0)
    return LevelCounts(
        list(levels.categories), count(applications, levels), before, points or {}, log_odds
    )
