"""Calibration, early stopping, leaks and the estimator's manners."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import check_estimator

from oddsmith import AttributeSpec, BoostedClassifier
from oddsmith.boosting.additive import Feature, fit_additive, sum_tables
from oddsmith.boosting.folds import assign_folds
from oddsmith.common.errors import InputError
from oddsmith.schemas.settings.booster import BoosterSettings


def quick(**parameters):
    return BoostedClassifier(max_trees=10, **parameters)


def test_scikit_learns_estimator_checks_pass():
    # Repeating a row puts its copies in different folds, which a weight cannot do.
    resampled = {"check_sample_weight_equivalence_on_dense_data": "folds are drawn by row"}
    check_estimator(quick(check_leaks=False), expected_failed_checks=resampled, on_skip=None)


def test_every_setting_but_the_pipelines_own_is_a_parameter():
    settings = BoosterSettings().model_dump(exclude={"trends_from_card", "tuning_seconds"})
    assert settings.items() <= BoostedClassifier().get_params().items()


@pytest.mark.parametrize("given", [{"max_depth": 0}, {"l2": -1}, {"population_bad_rate": 15}])
def test_an_impossible_parameter_is_named(loans, given):
    with pytest.raises(InputError, match=next(iter(given))):
        BoostedClassifier(**given).fit(*loans)


def test_weights_that_balance_the_classes_leave_pds_at_the_actual_rate(loans):
    X, y = loans
    model = quick().fit(X, y, sample_weight=compute_sample_weight("balanced", y))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=1e-6)


def test_sampling_weights_and_a_stated_rate_both_calibrate_to_the_population(loans):
    X, y = loans
    weight = np.where(y == 1, 1.0, 9.0)
    rate = np.average(y, weights=weight)
    weighted = quick().fit(X, y, weight).predict_proba(X)[:, 1]
    assert np.average(weighted, weights=weight) == pytest.approx(rate)
    stated = quick(population_bad_rate=rate).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(stated, weighted, rtol=1e-6)


def test_a_row_without_weight_is_as_good_as_absent(loans):
    X, y = loans
    kept, borrower = X.index % 3 > 0, X.index // 2
    weighted = quick().fit(X, y, kept * 1.0, borrower)
    absent = quick().fit(X[kept], y[kept], groups=borrower[kept])
    np.testing.assert_array_equal(weighted.points(X), absent.points(X))


def test_one_bad_loan_in_two_hundred_is_ranked_and_calibrated():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80_000, 3)))
    risk = special.expit(X[0] - 5.8)
    y = rng.random(len(X)) < risk
    predicted = BoostedClassifier().fit(X, y).predict_proba(X)[:, 1]
    assert predicted.mean() == pytest.approx(y.mean(), rel=1e-6)
    assert np.corrcoef(special.logit(predicted), X[0])[0, 1] > 0.9
    top = X[0] > 1.5
    assert predicted[top].mean() == pytest.approx(risk[top].mean(), rel=0.3)


def test_five_hundred_columns_yield_the_few_that_matter():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 500))).add_prefix("x")
    y = rng.random(len(X)) < special.expit(X["x7"] - 0.7 * X["x300"] - 1)
    model = quick().fit(X[:1000], y[:1000])
    assert model.importance().index[:2].tolist() == ["x7", "x300"]
    assert model.importance().sum() == pytest.approx(1)
    assert roc_auc_score(y[1000:], -model.points(X[1000:])) > 0.7


def test_a_borrower_stays_in_one_fold():
    rng = np.random.default_rng(0)
    borrower, bad = rng.integers(0, 300, 2000).astype(str), rng.random(2000) < 0.2
    fold = pd.Series(assign_folds(bad, borrower, 5, rng))
    assert fold.groupby(borrower).nunique().max() == 1
    assert fold.nunique() == 5


def test_borrowers_who_recur_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    borrower = np.repeat(np.arange(300), 6)
    X, y = pd.DataFrame(rng.normal(size=(300, 4))[borrower]), (rng.random(300) < 0.3)[borrower]
    X += rng.normal(0, 1e-3, X.shape)
    strangers = pd.DataFrame(rng.normal(size=(500, 4)))
    grouped, by_row = (
        BoostedClassifier(max_trees=60).fit(X, y, groups=groups).points(strangers).std()
        for groups in (borrower, None)
    )
    assert grouped < 0.6 * by_row


def test_leaks_and_attributes_forced_out_are_held_out(loans):
    X, y = loans
    model = quick(attributes={"branch": AttributeSpec(force="out")})
    model.fit(X.assign(recovered=y * 500.0), y)
    assert set(model.dropped_) == {"branch", "recovered"}
    assert set(model.leaks_) == {"recovered"}
    assert model.contributions(X).columns.tolist() == ["debt", "income", "months", "job"]


def test_with_no_attribute_left_everyone_has_the_bad_rate(loans):
    X = pd.DataFrame({"recovered": loans[1] * 500.0})
    model = quick().fit(X, loans[1])
    loaded = BoostedClassifier.from_dict(model.to_dict(), model.model_text())
    np.testing.assert_allclose(loaded.predict_proba(X)[:, 1], loans[1].mean())
    assert loaded.reasons(X).isna().all(axis=None)


def test_the_scale_is_the_cards_and_swapping_it_changes_no_pd(loans):
    X, y = loans
    plain, swapped = (quick(swap_points=swap).fit(X, y) for swap in (False, True))
    good, bad = plain.predict_proba(X).T
    np.testing.assert_allclose(plain.points(X), 600 + 20 * np.log2(good / bad / 50))
    np.testing.assert_allclose(swapped.points(X), 1200 - plain.points(X))
    np.testing.assert_allclose(swapped.predict_proba(X)[:, 1], bad)


def test_every_decline_has_a_reason(booster, applicants):
    declined = applicants[booster.predict_proba(applicants)[:, 1] > 0.2]
    assert len(declined) > 100
    assert booster.reasons(declined, cutoff_pd=0.2)["reason_1"].notna().all()


def test_hmeq_holdout_auc(public_data):
    X = pd.read_csv(public_data / "as-saved" / "hmeq.csv")
    y = X.pop("BAD")
    fit, test, y_fit, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    assert roc_auc_score(y_test, -BoostedClassifier().fit(fit, y_fit).points(test)) >= 0.94


def test_hundreds_of_noise_columns_draw_next_to_no_curve():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 20, (300, 2000), dtype=np.uint8)
    bad = rng.random(2000) < 1 / (1 + np.exp(3 - 0.2 * codes[0]))
    tables = fit_additive(codes, bad, np.ones(2000), [Feature(ordered=True, direction=0)] * 300)
    signal, noise = sum_tables(tables[:1], codes[:1]), sum_tables(tables[1:], codes[1:])
    assert noise.std() < signal.std() / 2
