import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monitoring.histories import HOLDOUT, evaluated, kinds, scored
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from oddsmith.monitoring.sequential import SequentialTest, dependence

GINI = ("gini", "Gini")


def flat(pds, cohort, start=6, end=99):
    return np.where((cohort >= start) & (cohort < end), HOLDOUT["pd"].mean(), pds)


def test_a_sound_model_raises_nothing_and_its_figures_match_other_libraries():
    loans = scored(6, 2_000)
    found = evaluated(loans)
    assert found.alarms == []
    first, row = loans[:2_000], found.periods.iloc[0]
    assert row["auc"] == pytest.approx(roc_auc_score(first["bad"], first["pd"]))
    assert row["gini_low"] < row["gini"] < row["gini_high"]
    assert row["baseline_auc"] == pytest.approx(roc_auc_score(HOLDOUT["bad"], HOLDOUT["pd"]))
    grade = first[first["grade"] == "B"]
    bads = grade["bad"].sum()
    jeffreys = stats.beta.cdf(grade["pd"].mean(), bads + 0.5, len(grade) - bads + 0.5)
    assert found.grades["jeffreys_p"][1] == pytest.approx(jeffreys)


def test_an_auc_that_falls_from_069_to_057_raises_one_alarm_that_says_since_when():
    def truth(pds, cohort):
        return np.where(cohort >= 6, expit(-2.45 + 0.35 * (logit(pds) + 2.6)), pds)

    found = evaluated(scored(12, 2_000, slope=0.72, truth=truth), scored(1, 12_000, slope=0.72))
    auc = found.periods["auc"]
    assert (auc[:6].mean(), auc[6:].mean()) == pytest.approx((0.69, 0.57), abs=0.02)
    assert kinds(found) == [GINI]
    assert (found.alarms[0].since, found.alarms[0].open) == ("c06", True)


def test_later_cohorts_never_change_when_an_alarm_was_raised():
    loans = scored(14, 600, truth=flat)
    alarm = evaluated(loans).alarms[0]
    early = evaluated(loans[loans["cohort"].astype(str) <= alarm.raised_in]).alarms[0]
    assert (early.since, early.raised_in) == (alarm.since, alarm.raised_in)


def test_an_alarm_closes_on_recovery_and_a_relapse_is_a_new_one():
    loans = scored(16, 3_000, truth=lambda pds, cohort: flat(flat(pds, cohort, 2, 4), cohort, 14))
    episodes = [(a.since, a.open) for a in evaluated(loans).alarms if a.kind == "gini"]
    assert episodes == [("c14", True), ("c02", False)]


@pytest.mark.parametrize(("times", "subject"), [(3, "PD too low"), (1 / 3, "PD too high")])
def test_pds_that_are_a_third_of_the_truth_raise_the_calibration_alarm_alone(times, subject):
    loans, holdout = scored(3, 2_000, slope=0.7), scored(1, 12_000, seed=0, slope=0.7)
    for rows in (loans, holdout):
        rows["pd"] = (rows["pd"] / times).clip(upper=0.999)
    assert kinds(evaluated(loans, holdout)) == [("calibration", subject)]


def test_a_significant_but_small_miscalibration_raises_nothing():
    found = evaluated(scored(2, 60_000, truth=lambda pds, _: 1.1 * pds))
    assert (found.periods["jeffreys_p"] < 1e-6).all()
    assert found.alarms == []


@pytest.mark.parametrize("overrides", [0, 0.05])
@pytest.mark.parametrize("booked_up_to", [0.12, 0.2])
def test_the_baseline_is_under_the_same_cutoff_as_the_loans(overrides, booked_up_to):
    loans, holdout = scored(1, 100_000, cutoff=booked_up_to), scored(1, 100_000, seed=2)
    booked = loans["approved"] | (np.arange(len(loans)) < overrides * len(loans))
    row = evaluated(loans.assign(bad=loans["bad"].where(booked)), holdout).periods.iloc[0]
    assert row["gini"] < 2 * roc_auc_score(holdout["bad"], holdout["pd"]) - 1 - 0.07
    assert row["gini"] == pytest.approx(row["baseline_gini"], abs=0.025)


def test_cohorts_that_are_not_mature_get_an_estimate_and_no_verdict():
    loans = scored(6, 2_000)
    early = (loans["bad"] == 1) | (np.arange(len(loans)) % 100 == 0)
    found = evaluated(loans.assign(bad=loans["bad"].where(early)), mature=set())
    assert found.alarms == []
    assert set(found.periods["status"]) == {"not mature"}
    assert not {"gini", "bad_rate"} & {*found.periods, *found.grades}
    np.testing.assert_allclose(found.periods["estimated_gini"], 0.57, atol=0.04)


def test_the_estimate_never_clears_an_alarm_on_shuffled_outcomes():
    loans = scored(10, 2_000)
    loans["bad"] = np.random.default_rng(0).permutation(loans["bad"])
    found = evaluated(loans, mature={"c00", "c01"})
    assert found.periods["estimated_gini"].isna().tolist() == [True] * 2 + [False] * 8
    assert found.periods["estimated_gini"].min() > 0.5
    assert [(alarm.kind, alarm.open) for alarm in found.alarms] == [("gini", True)]


def test_a_cohort_with_one_class_is_not_evaluable_and_the_rest_goes_on():
    found = evaluated(scored(3, 2_000, truth=lambda pds, cohort: pds * (cohort != 1)))
    assert found.periods["status"].tolist() == ["measured", "not evaluable", "measured"]
    assert "0 bad and 2,000 good" in found.periods["note"][1]
    assert kinds(found) == [("calibration", "PD too high")]


def test_small_cohorts_are_pooled_and_no_loan_is_lost():
    periods = evaluated(scored(11, 70)).periods
    assert periods["period"][0] == "c00 to c02"
    assert periods["status"].iloc[-1] == "too few"
    assert periods["loans"].sum() == 770


def test_a_holdout_too_small_to_be_a_baseline_is_said_to_be_so():
    found = evaluated(scored(2, 2_000, truth=lambda pds, _: 0.11), HOLDOUT[:40])
    assert "no Gini alarm" in found.periods["note"][0]
    assert GINI not in kinds(found)


def test_the_same_borrowers_month_after_month_are_not_fresh_evidence():
    month = scored(1, 1_500, seed=3)
    loans = pd.concat([month] * 12, ignore_index=True).assign(cohort=scored(12, 1_500)["cohort"])
    assert GINI in kinds(evaluated(loans))
    found = evaluated(loans.assign(borrower=np.tile(np.arange(1_500), 12)))
    assert found.alarms == []
    assert (found.migration["before"] == found.migration["after"]).all()
    assert found.migration["borrowers"].sum() == 11 * 1_500


def test_dependence_adds_a_borrowers_shares_within_and_across_periods():
    shares = [np.array([3.0, 4.0]), np.array([1.0, 1.0])]
    found = dependence(shares, [np.array([0, 1]), np.array([1, 1])])
    np.testing.assert_allclose(found, [[1, 0.8 * np.sqrt(2)], [0.8 * np.sqrt(2), 2]])


@pytest.mark.parametrize("shared_variance", [0, 4])
def test_the_sequential_test_keeps_its_budget_and_spends_some_of_it(shared_variance):
    rng = np.random.default_rng(5)
    variance = rng.uniform(0.3, 3, 24)
    covariance = np.diag(variance) + shared_variance
    test = SequentialTest(1 / variance, covariance, budget=0.2)
    histories = rng.multivariate_normal(np.zeros(24), covariance, 400)
    assert 0.05 < np.mean([bool(test.episodes(gaps, 1e-9)) for gaps in histories]) < 0.2


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@given(
    loans=st.sampled_from([1, 3, 40, 400]),
    held=st.sampled_from([0, 1, 30, 600]),
    slope=st.sampled_from([0, 1, 60]),
    cutoff=st.sampled_from([0, 0.1, 1]),
    outcome=st.sampled_from([None, 0.0, 1.0, np.nan]),
    borrowers=st.sampled_from([1, 5, 10_000]),
    weights=st.sampled_from([(1,), (0, 1), (0.01, 50)]),
)
def test_no_degenerate_book_gives_an_error_or_an_infinite_figure(
    loans, held, slope, cutoff, outcome, borrowers, weights
):
    applications, holdout = (
        rows.assign(
            grade=rows["grade"].fillna("A"),
            borrower=rows.index % borrowers,
            weight=np.resize(weights, len(rows)),
        )
        for rows in (
            scored(n, size, slope=slope, cutoff=cutoff) for n, size in ((3, loans), (1, held))
        )
    )
    if outcome is not None:
        applications["bad"] = outcome
    found = evaluated(applications, holdout, mature={"c00", "c01"})
    assert found.periods["applicants"].sum() == (applications["weight"] > 0).sum()
    for table in (found.periods, found.grades, found.stability):
        assert not np.isinf(table.select_dtypes(float).to_numpy()).any()
    assert not any("nan" in alarm.message for alarm in found.alarms)
