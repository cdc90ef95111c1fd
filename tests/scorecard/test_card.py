import inspect
import json

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.utils.estimator_checks import check_estimator

from oddsmith import AttributeBinner, AttributeSpec, Scorecard
from oddsmith.common.errors import InputError
from oddsmith.schemas.settings.card import CardSettings

FORMS = ["levels", "woe", "means"]
SPECS = {
    "job": AttributeSpec(no_answer=("refused",), reason="Kind of work"),
    "months": AttributeSpec(special_codes=(-7,), no_information=(-1,)),
}


def portfolio(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    debt, income, age = rng.normal(size=(3, rows))
    job = rng.choice(["Office", "Sales", "Self"], rows)
    months = np.where(rng.random(rows) < 0.3, -7, rng.integers(0, 24, rows))
    hidden = rng.random(rows) < 0.1
    risk = -2 + 0.8 * debt - 0.5 * income + 0.3 * age**2 + 0.8 * (job == "Self") + hidden
    risk += np.where(months < 0, -0.7, 0.6 - 0.05 * months)
    columns = {"debt": np.where(hidden, np.nan, debt), "income": income, "age": age}
    X = pd.DataFrame(columns | {"job": job, "months": months})
    return X, (rng.random(rows) < special.expit(risk)).astype(int)


X, Y = portfolio()


@pytest.fixture(scope="module")
def card():
    return Scorecard(SPECS).fit(X, Y)


def points_of(card, name):
    table = card.table()
    return table[table.attribute == name].set_index("level").points


def test_the_whole_number_card_is_the_model(card):
    assert card.table().points.dtype == np.int64
    total = sum(points_of(card, n).to_numpy()[b.locate(X[n])] for n, b in card.bins_.items())
    np.testing.assert_array_equal(card.points(X), total)
    odds_of_good = 50 * 2 ** ((total - 600) / 20)
    np.testing.assert_allclose(card.predict_proba(X)[:, 1], 1 / (1 + odds_of_good))


def test_contributions_add_up_to_the_log_odds(card):
    total = card.base_log_odds_ + card.contributions(X).sum(axis=1)
    np.testing.assert_allclose(total, special.logit(card.predict_proba(X)[:, 1]))


def test_the_card_comes_close_to_the_true_shapes(card):
    assert card.directions() == {"debt": "rising", "income": "falling", "months": "falling"}
    assert card.bins_["age"].trend == "valley"
    new, outcomes = portfolio(20_000, seed=1)
    log_odds = special.logit(card.predict_proba(new)[:, 1:])
    assert LogisticRegression().fit(log_odds, outcomes).coef_.item() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scaling", ["pdo", "max_points"])
def test_pds_are_calibrated_and_swapping_changes_only_the_direction(form, scaling):
    plain, swapped = (
        Scorecard(SPECS, contribution=form, scaling=scaling, swap_points=swap).fit(X, Y)
        for swap in (False, True)
    )
    assert plain.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), rel=0.01)
    np.testing.assert_allclose(swapped.predict_proba(X), plain.predict_proba(X))
    assert np.ptp(swapped.points(X) + plain.points(X)) == 0
    pd.testing.assert_frame_equal(swapped.reasons(X), plain.reasons(X))
    assert points_of(swapped, "job")["No Answer"] == points_of(swapped, "job").max()


def test_max_points_runs_from_zero_to_the_maximum():
    points = Scorecard(SPECS, scaling="max_points", max_points=80).fit(X, Y).points_.values()
    assert {values.min() for values in points} == {0}
    assert max(values.max() for values in points) == 80


def test_the_woe_form_is_a_logistic_regression_on_the_binners_woe():
    woe = AttributeBinner(SPECS).fit_transform(X, Y)
    expected = LogisticRegression(C=1, tol=1e-9).fit(woe, Y).predict_proba(woe)
    card = Scorecard(SPECS, contribution="woe", whole_points=False).fit(X, Y)
    np.testing.assert_allclose(card.predict_proba(X), expected, atol=1e-4)


def test_the_means_form_applies_the_raw_coefficient_to_each_levels_mean():
    raw, cuts = X[["income"]], (-1, 0, 1, 50, 60)
    spec = {"income": AttributeSpec(cuts=cuts)}
    card = Scorecard(spec, contribution="means", whole_points=False).fit(raw, Y)
    slope = -LogisticRegression(C=1e6).fit(raw, Y).coef_.item() * 20 / np.log(2)
    means = [*raw.income.groupby(np.searchsorted(cuts, raw.income)).mean(), 55, 60]
    np.testing.assert_allclose(np.diff(card.points_["income"][:6]), slope * np.diff(means), 0.01)


def test_no_answer_is_riskiest_or_safest_and_no_information_is_the_mean():
    for maximum, pick in ((False, min), (True, max)):
        card = Scorecard(SPECS, maximum_for_no_answer=maximum, whole_points=False).fit(X, Y)
        points, ordinary = points_of(card, "job"), card.bins_["job"].ordinary
        assert points["No Answer"] == pick(points[:ordinary])
    mean = card.points_["job"][card.bins_["job"].locate(X.job)].mean()
    assert points["No Information"] == pytest.approx(mean)


def test_unseen_and_lost_values_are_no_information_and_flagged(card):
    odd = X[:4].assign(job=["astronaut", None, "OFFICE", "refused"], months=[3, 3, -1, 3])
    found = card.evaluate(odd.assign(debt=np.nan))
    flagged = [list(np.array(card.attribute_names_)[row]) for row in found.no_information]
    assert flagged == [["job"], ["job"], ["months"], []]
    job = points_of(card, "job")
    assert (found.score - found.worst_score)[[0, 3]].tolist() == [
        job["No Information"] - job.min(),
        0,
    ]


def test_one_applicant_scores_as_in_a_batch_whatever_the_column_order(card):
    batch = X[:30].assign(job=[None, "office", "new"] * 10)
    expected = card.points(batch).tolist()
    assert card.points(batch[batch.columns[::-1]].assign(extra=1)).tolist() == expected
    assert [card.points(batch[i : i + 1]).item() for i in range(30)] == expected
    assert [card.points(row).item() for row in batch.to_dict("records")] == expected
    assert len(card.reasons(batch[:0])) == 0
    with pytest.raises(InputError, match="missing: debt"):
        card.points(batch.drop(columns="debt"))


def test_row_and_column_order_do_not_change_the_card(card):
    again = Scorecard(SPECS).fit(X.iloc[::-1, ::-1], Y[::-1])
    np.testing.assert_array_equal(again.points(X), card.points(X))


def test_a_saved_card_gives_identical_scores_and_reasons():
    card = Scorecard(SPECS, odds=7, at_points=333, pdo=41, swap_points=True).fit(X, Y)
    restored = Scorecard.from_dict(json.loads(json.dumps(card.to_dict(), allow_nan=False)))
    np.testing.assert_array_equal(restored.predict_proba(X), card.predict_proba(X))
    pd.testing.assert_frame_equal(restored.table(), card.table())
    pd.testing.assert_frame_equal(restored.reasons(X), card.reasons(X))
    assert "Kind of work" in set(restored.reasons(X).reason_1)


def test_a_population_bad_rate_undoes_the_sampling():
    everyone, outcomes = portfolio(20_000)
    kept = (outcomes == 1) | (np.arange(len(outcomes)) % 4 == 0)
    sample = everyone[kept], outcomes[kept]
    by_rate = Scorecard(SPECS, population_bad_rate=outcomes.mean()).fit(*sample)
    by_weight = Scorecard(SPECS).fit(*sample, np.where(sample[1], 1, 4))
    for card in (by_rate, by_weight):
        assert card.predict_proba(everyone)[:, 1].mean() == pytest.approx(outcomes.mean(), 0.04)


def test_rows_without_weight_change_nothing(card):
    doubled, weight = pd.concat([X, X]), np.repeat([5.0, 0.0], len(X))
    assert Scorecard(SPECS).fit(doubled, np.append(Y, 1 - Y), weight).to_dict() == card.to_dict()


def test_pure_noise_leaves_an_empty_card_that_predicts_the_base_rate():
    rng = np.random.default_rng(3)
    noise, y = rng.normal(size=(700, 40)), rng.random(700) < 0.3
    card = Scorecard().fit(noise, y, np.full(700, 1000))
    assert len(card.dropped_) == 40
    np.testing.assert_allclose(card.predict_proba(noise)[:, 1], y.mean())
    assert card.reasons(noise).isna().all(axis=None)
    assert cross_val_score(Scorecard(), noise, y, cv=3, scoring="roc_auc").mean() < 0.55


def test_every_attribute_left_out_has_its_reason():
    rng = np.random.default_rng(4)
    extras = {f"noise{i}": rng.normal(size=len(X)) for i in range(10)}
    extras |= {"twin": X.income, "constant": 1, "recovered": Y * rng.random(len(X))}
    specs = SPECS | {"age": AttributeSpec(force="out"), "noise0": AttributeSpec(force="in")}
    card = Scorecard(specs, max_attributes=4).fit(X.assign(**extras), Y)
    assert list(card.bins_) == ["debt", "income", "months", "noise0"]
    assert set(card.dropped_) == {*X, *extras} - set(card.bins_)
    expected = {"age": "by hand", "twin": "repeats income", "constant": "one value"}
    expected |= {"recovered": "leak", "noise1": "chance", "job": "max_attributes"}
    assert all(words in card.dropped_[name] for name, words in expected.items())


def test_a_leak_forced_in_is_on_the_card():
    card = Scorecard({"leak": AttributeSpec(force="in")}).fit(X.assign(leak=Y), Y)
    assert roc_auc_score(Y, -card.points(X.assign(leak=Y))) == 1


@pytest.mark.parametrize("form", FORMS)
def test_points_never_run_against_the_bad_rate(form):
    rng = np.random.default_rng(5)
    a, other = rng.normal(size=(2, 6000))
    b = 0.8 * a + 0.6 * other
    y = rng.random(6000) < special.expit(-1.5 + 1.5 * a - 0.7 * b)
    card = Scorecard(contribution=form).fit(pd.DataFrame({"a": a, "b": b}), y)
    assert "wrong sign" in card.dropped_["b"]
    assert card.table().query("count > 0").sort_values("woe").points.is_monotonic_increasing


def test_hand_edits_shape_the_card():
    specs = {
        "age": AttributeSpec(cuts=(-1, 0, 1)),
        "debt": AttributeSpec(blank_like=0.5),
        "job": AttributeSpec(groups=(("Office", "Self"), ("Sales",)), force="in"),
        "months": AttributeSpec(trend="rising"),
    }
    card = Scorecard(specs).fit(X, Y)
    assert card.bins_["age"].cuts == (-1, 0, 1)
    assert card.bins_["job"].labels[:2] == ("Office, Self", "Sales")
    assert card.directions()["months"] == "rising"
    blank, like = card.bins_["debt"].locate(pd.Series([np.nan, 0.5]))
    assert blank == like
    assert set(card.table().query("hand_edited").attribute) == set(specs)


@pytest.mark.parametrize("form", FORMS)
def test_thousands_of_categories_help_without_overconfidence(form):
    rng = np.random.default_rng(6)
    branch = rng.integers(0, 2000, 120_000)
    y = rng.random(len(branch)) < special.expit(rng.normal(-2, 0.7, 2000)[branch])
    loans = pd.DataFrame({"branch": pd.Categorical(branch)})
    card = Scorecard(contribution=form).fit(loans[::2], y[::2])
    log_odds = special.logit(card.predict_proba(loans[1::2])[:, 1:])
    assert roc_auc_score(y[1::2], log_odds) > 0.6
    slope = LogisticRegression().fit(log_odds, y[1::2]).coef_.item()
    # One coefficient cannot shrink each group by its own due, so the other forms are cautious.
    assert 0.8 < slope < (1.2 if form == "levels" else 3)


@pytest.mark.parametrize(
    "setting",
    [{"pdo": 0}, {"max_levels": 1}, {"scaling": "x"}, {"population_bad_rate": 5}],
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Scorecard(**setting).fit(X, Y)


def test_the_settings_have_the_estimators_defaults():
    parameters = inspect.signature(Scorecard).parameters
    settings = CardSettings().model_dump()
    assert settings == {name: parameters[name].default for name in settings}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_the_card():
    failing = {"check_sample_weight_equivalence_on_dense_data": "weights are not more evidence"}
    check_estimator(Scorecard(), expected_failed_checks=failing)


def test_hmeq_holdout_auc_and_shapes(public_data):
    loans = pd.read_csv(public_data / "as-saved" / "hmeq.csv")
    train, test = train_test_split(loans, test_size=0.25, stratify=loans.BAD, random_state=0)
    card = Scorecard().fit(train.drop(columns="BAD"), train.BAD)
    assert roc_auc_score(test.BAD, -card.points(test)) > 0.89
    for name, bins in card.bins_.items():
        steps = np.sign(np.diff(card.points_[name][: bins.ordinary]))
        assert bins.ordinary <= 10
        assert steps.all()
        assert np.count_nonzero(np.diff(steps)) <= 1


def test_balanced_class_weights_leave_the_pds_calibrated():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.normal(size=3000)})
    y = rng.random(3000) < 1 / (1 + np.exp(2 - X["debt"]))
    card = Scorecard().fit(X, y, np.where(y, 1 / y.mean(), 1 / (1 - y.mean())))
    assert card.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.03)
