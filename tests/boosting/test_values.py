"""Blanks, special codes, categories, constraints and column names."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from oddsmith import AttributeSpec, BoostedClassifier
from oddsmith.common.errors import InputError


def mean_pd(model, X, **values):
    return model.predict_proba(X.assign(**values))[:, 1].mean()


def test_columns_are_matched_by_name(booster, applicants):
    shuffled = applicants[applicants.columns[::-1]].assign(extra=1).rename(columns=str.upper)
    np.testing.assert_array_equal(booster.points(shuffled), booster.points(applicants))
    with pytest.raises(InputError, match="missing: income"):
        booster.points(applicants.drop(columns="income"))


def test_categories_keep_their_levels_as_integers_or_in_another_case(booster, applicants):
    respelt = applicants.assign(
        branch=applicants["branch"].astype(int), job=applicants["job"].str.upper() + " "
    )
    np.testing.assert_array_equal(booster.points(respelt), booster.points(applicants))


@pytest.mark.parametrize(("name", "sign"), [("debt", 1), ("months", -1)])
def test_monotone_constraints_hold_on_a_grid_beside_blanks_and_codes(
    booster, applicants, name, sign
):
    grid, others = np.linspace(-0.5, 90, 200), applicants[:150]
    assert others["debt"].isna().any()
    assert {-7, -8} < set(others["months"])
    swept = others.loc[others.index.repeat(len(grid))].assign(**{name: np.tile(grid, len(others))})
    risk = sign * booster.predict_proba(swept)[:, 1].reshape(len(others), len(grid))
    assert np.diff(risk).min() >= -1e-12
    assert (risk[:, -1] > risk[:, 0]).all()


def test_without_a_constraint_the_same_risk_rises_and_falls(loans, applicants):
    free = BoostedClassifier(max_trees=20).fit(*loans)
    assert mean_pd(free, applicants, debt=16) < mean_pd(free, applicants, debt=10) - 0.02


def test_special_codes_are_not_numbers_on_the_scale(booster, applicants):
    # Risk must fall with months, yet -8 is the safest value and -7 the riskiest.
    pds = [mean_pd(booster, applicants, months=value) for value in (-8, 55, 0, -7)]
    assert pds == sorted(set(pds))
    assert mean_pd(booster, applicants, months=-7.5) == mean_pd(booster, applicants, months=0)


def test_a_common_blank_is_learned_and_not_flagged(booster, applicants):
    assert mean_pd(booster, applicants, debt=np.nan) > 1.5 * mean_pd(booster, applicants, debt=20)
    assert not booster.evaluate(applicants).no_information.any()


@pytest.mark.parametrize(
    ("name", "value"),
    [("income", np.nan), ("job", None), ("job", "pilot"), ("debt", -1), ("months", -9)],
)
def test_a_value_without_precedent_is_neutral_and_flagged(booster, applicants, name, value):
    sample = applicants[:500]
    result = booster.evaluate(sample.assign(**{name: value}))
    flagged = np.array(booster.attribute_names_) == name
    assert (result.no_information == flagged).all()
    assert abs(result.score.mean() - booster.points(sample).mean()) < 10
    assert (result.worst_score <= result.score).all()
    assert result.worst_score.mean() < result.score.mean() - 1


def test_no_answer_scores_as_the_riskiest_level(booster, applicants):
    sample = applicants[:1000]
    jobs = {job: booster.points(sample.assign(job=job)) for job in sample["job"].unique()}
    riskiest = min(jobs.values(), key=np.mean)
    withheld = booster.evaluate(sample.assign(job="Withheld"))
    np.testing.assert_array_equal(withheld.score, riskiest)
    assert not withheld.no_information.any()
    assert mean_pd(booster, sample, debt="refused") >= mean_pd(booster, sample, debt=np.nan)


def test_blanks_can_be_merged_with_a_value(loans, applicants):
    specs = {"debt": AttributeSpec(blank_like=30), "job": AttributeSpec(blank_like="Sales")}
    model = BoostedClassifier(specs, max_trees=5).fit(*loans)
    blank, like = applicants.assign(debt=np.nan, job=None), applicants.assign(debt=30, job="sales")
    np.testing.assert_array_equal(model.points(blank), model.points(like))


def test_a_constraint_on_categories_is_refused(loans):
    with pytest.raises(InputError, match="job holds categories"):
        BoostedClassifier({"job": AttributeSpec(monotone="rising")}).fit(*loans)


def test_awkward_names_and_columns_train_and_score(loans):
    X, y = loans
    X = X.set_axis(['a[0], "b"', "x y", "x_y", "违约: {}", "Tree=1\n"], axis=1)
    X = X.assign(empty=np.nan, no_text=None, same=1.0, endless=np.where(X.index % 2, np.inf, 1e308))
    model = BoostedClassifier(max_trees=5).fit(X, y)
    assert model.contributions(X).columns.tolist() == X.columns.tolist()
    assert roc_auc_score(y, -model.points(X)) > 0.75


def test_thousands_of_categories_teach_what_is_real_and_not_what_is_noise():
    rng = np.random.default_rng(0)
    shop, noise = rng.integers(0, 2000, (2, 30_000))
    risk = np.where(shop % 2, 0.45, 0.1)
    X = pd.DataFrame({"shop_id": shop.astype(str), "noise": pd.Categorical(noise)})
    y, test = rng.random(len(X)) < risk, X.index >= 24_000
    model = BoostedClassifier().fit(X[~test], y[~test])
    predicted = model.predict_proba(X[test])[:, 1]
    assert roc_auc_score(y[test], predicted) > roc_auc_score(y[test], risk[test]) - 0.06
    assert model.importance()["noise"] < 0.02
    riskiest = predicted > np.quantile(predicted, 0.8)
    assert predicted[riskiest].mean() == pytest.approx(y[test][riskiest].mean(), abs=0.05)
