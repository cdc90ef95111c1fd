import numpy as np
import pandas as pd
import pytest
from monitoring.histories import HOLDOUT, counted, evaluated, kinds, scored
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from oddsmith.monitoring.cohorts import Cohorts
from oddsmith.monitoring.findings import evaluate_cohorts
from oddsmith.monitoring.population import ConstantColumn
from oddsmith.monitoring.rows import Rows
from oddsmith.monitoring.sequential import SequentialTest
from oddsmith.schemas.settings.monitoring import MonitoringSettings

CUTOFF = 0.15
WEIGHTS = {"bureau": 0.8, "searches": 0.4, "income": 0.3, "pets": 0.0}
LEVELS = np.array([-2.0, -1, 0, 1, 2])


def only(found, kind):
    (alarm,) = (alarm for alarm in found.alarms if alarm.kind == kind)
    return alarm


def up_to(loans, cohort):
    return loans[loans["cohort"].cat.codes <= cohort]


def test_an_open_calibration_alarm_escalates_once_and_gives_present_figures():
    loans = scored(10, 2_000, truth=lambda pds, n: expit(logit(pds) + np.where(n < 4, 0.6, 2.2)))
    before, after = (only(evaluated(rows), "calibration") for rows in (up_to(loans, 3), loans))
    assert before.escalated_in is None
    assert before.message.startswith(f"{loans['bad'][:8_000].mean():.1%} of loans went bad")
    assert (after.since, after.worse_since, after.escalated_in) == ("c00", "c04", "c04")
    assert after.message.startswith(
        f"{loans['bad'][8_000:].mean():.1%} of loans went bad in the cohorts from c04 to c09"
    )
    assert f"In c09, the newest period, it was {loans['bad'][-2_000:].mean():.1%}" in after.message

    assert after.effect > before.effect > 0


def test_an_open_gini_alarm_escalates():
    def truth(pds, cohort):
        return pds.mean() + np.where(cohort < 5, 0.7, 0.1) * (pds - pds.mean())

    loans = scored(10, 3_000, truth=truth)
    assert only(evaluated(up_to(loans, 4)), "gini").escalated_in is None
    alarm = only(evaluated(loans), "gini")
    assert (alarm.since, alarm.worse_since, alarm.escalated_in) == ("c00", "c05", "c05")


def test_a_steady_gap_seldom_escalates():
    test = SequentialTest(np.full(24, 625.0), np.eye(24) * 0.04**2 + 0.016**2, budget=0.05)
    histories = np.random.default_rng(0).normal(0.15, 0.04, (100, 24))
    assert np.mean([bool(test.episodes(gaps, 0.05)[0].escalations) for gaps in histories]) < 0.05


@pytest.mark.parametrize(("slight", "last", "stage"), [(0.04, 0.17, 4), (0.06, 0.5, 23)])
def test_a_long_fall_is_dated_from_its_start_and_not_from_its_alarm(slight, last, stage):
    gaps = np.r_[np.zeros(4), np.full(19, slight), last]
    test = SequentialTest(np.full(24, 625.0), np.eye(24) * 0.04**2 + 0.03**2, budget=0.05)
    (episode,) = test.episodes(gaps, 0.05)
    assert (episode.since, episode.raised, episode.latest_stage.start) == (4, 23, stage)


def test_the_pooled_gini_is_that_of_the_last_six_periods_and_its_interval_is_narrower():
    loans = scored(9, 1_000)
    periods = evaluated(loans, mature={f"c0{n}" for n in range(8)}).periods
    months = [loans[n * 1_000 : (n + 1) * 1_000] for n in range(2, 8)]
    ginis = [2 * roc_auc_score(month["bad"], month["pd"]) - 1 for month in months]
    weights = [month["bad"].var() for month in months]
    row = periods.iloc[7]
    assert row["pooled_from"] == "c02"
    assert row["pooled_gini"] == pytest.approx(np.average(ginis, weights=weights))
    width = (periods["gini_high"] - periods["gini_low"])[2:8].mean()
    assert row["pooled_gini_high"] - row["pooled_gini_low"] == pytest.approx(width / 6**0.5, 0.05)
    assert periods["pooled_gini"][0] == pytest.approx(periods["gini"][0])
    assert np.isnan(periods["pooled_gini"][8])


def applicants(cohorts, size, seed, change=lambda levels, cohort: None):
    """Scored from four attributes, after `change` has altered their levels; 5 is blank."""
    rows, rng = scored(cohorts, size, seed=seed), np.random.default_rng(seed)
    levels = {name: rng.integers(0, 5, len(rows)) for name in WEIGHTS}
    change(levels, rows["cohort"].cat.codes.to_numpy())
    risk = sum(WEIGHTS[name] * np.r_[LEVELS, 1.5][level] for name, level in levels.items())
    pds = expit(-2.6 + risk + rng.normal(0, 0.3, len(rows)))
    return rows.assign(pd=pds, approved=pds <= CUTOFF, **levels)


def drifted(change):
    rows, holdout = applicants(8, 1_500, 1, change), applicants(1, 6_000, 0)
    attributes = {}
    for name, weight in WEIGHTS.items():
        now, before = (
            pd.Categorical.from_codes(table[name], [*"abcde", "Blank"]) for table in (rows, holdout)
        )
        log_odds = weight * np.r_[LEVELS, 1.5]
        attributes[name] = counted(rows, now, holdout, before, log_odds=log_odds)
    return rows, evaluated(rows, holdout, mature=set(), attributes=attributes)


def test_alarms_are_open_first_then_by_effect_and_a_dead_feed_is_one_alarm():
    def change(levels, cohort):
        levels["income"][cohort == 1] = 5
        levels["pets"][cohort >= 2] //= 2
        levels["searches"][cohort >= 5] = levels["bureau"][cohort >= 5] = 5

    _, found = drifted(change)
    assert found.stability.query("attribute == '(score)'")["alarming"].any()
    assert [(alarm.subject, alarm.open, alarm.also) for alarm in found.alarms] == [
        ("bureau", True, ("searches",)),
        ("pets", True, ()),
        ("income", False, ()),
    ]
    feed, _, over = found.alarms
    assert 'since c05. In c07, "Blank" holds 100%' in feed.message
    assert "searches" in feed.message
    assert "The score shifted with it" in feed.message
    assert "in the c01 cohort" in over.message
    assert "It recovered in c02" in over.message


def test_the_effect_of_a_dead_column_is_near_the_share_of_decisions_that_it_changed():
    def change(levels, cohort):
        levels["bureau"][cohort >= 5] = 5

    rows, found = drifted(change)
    changed = rows["approved"] != applicants(8, 1_500, 1)["approved"]
    assert found.alarms[0].effect == pytest.approx(changed[-1_500:].mean(), abs=0.04)


def test_a_score_shift_that_no_column_in_alarm_explains_has_its_own_alarm():
    def change(levels, cohort):
        levels["pets"][cohort >= 5] = 5

    rows, holdout = applicants(8, 1_500, 1, change), applicants(1, 6_000, 0)
    rows["pd"] = expit(logit(rows["pd"]) + 1.2 * (rows["cohort"].cat.codes >= 5))
    now, before = (pd.Categorical.from_codes(t["pets"], [*"abcdef"]) for t in (rows, holdout))
    attributes = {"pets": counted(rows, now, holdout, before, log_odds=np.zeros(6))}
    rows["approved"] = rows["pd"] <= CUTOFF
    found = evaluated(rows, holdout, mature=set(), attributes=attributes)
    assert [alarm.subject for alarm in found.alarms] == ["(score)", "pets"]


def test_an_open_population_alarm_escalates_once():
    def change(levels, cohort):
        blank = np.where(cohort >= 5, 0.9, 0.15 * (cohort >= 2))
        levels["pets"][np.random.default_rng(0).random(len(cohort)) < blank] = 5

    alarm = only(drifted(change)[1], "population")
    assert (alarm.since, alarm.raised_in, alarm.escalated_in) == ("c02", "c02", "c05")


@pytest.mark.parametrize(("share", "mature"), [(0.35, 5), (0.35, 0), (0.002, 5)])
def test_a_constant_column_that_starts_to_vary_is_named(share, mature):
    rows, rng = scored(6, 1_000), np.random.default_rng(0)
    number = rows["cohort"].cat.codes
    differs = (number >= 3) & (rng.random(len(rows)) < share)
    cohorts, holdout = Cohorts.of(rows, {f"c0{n}" for n in range(mature)}), Rows.of(HOLDOUT)
    constants = {"term": ConstantColumn.empty("36 months", 6, holdout)}
    columns = (differs, rows["approved"], number, rows["bad"].where(number < mature), rows["pd"])
    constants["term"].add(*map(np.asarray, columns))
    found = evaluate_cohorts(cohorts, holdout, [*"ABC"], {}, MonitoringSettings(), constants)
    if share < 0.01:
        assert found.alarms == []
        return
    assert kinds(found) == [("population", "term")]
    message, known = found.alarms[0].message, rows[differs & (number < mature)]
    assert f"since c03. In c05, {differs[-1_000:].mean():.0%} of applicants" in message
    figures = f"{known['bad'].mean():.1%} went bad, against {known['pd'].mean():.1%} predicted"
    assert (figures in message) == ("went bad" in message) == bool(mature)
