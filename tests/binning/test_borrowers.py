import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from oddsmith import AttributeBinner, BoostedClassifier, Scorecard
from oddsmith.binning.borrowers import evidence_shares, find_borrowers
from oddsmith.binning.leaks import find_leaks


def people(count, seed, noise=20):
    """One real attribute, and noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, noise))).add_prefix("noise_")
    X["real"] = rng.normal(size=count)
    return X, rng.random(count) < special.expit(X["real"].to_numpy() - 1.5)


def narrow(count, columns=3):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcd"), (count, columns), p=[0.5, 0.25, 0.15, 0.1]))
    X = X.add_prefix("c")
    return X, rng.random(count) < 0.15 + 0.06 * (X == "b").sum(axis=1).to_numpy()


def test_ids_and_identical_rows_link_up_and_a_blank_id_stands_alone():
    X, bad = people(6, 0)
    X.iloc[2] = X.iloc[1]
    ids = pd.Series(["a", "a", "b", "b", None, None])
    assert find_borrowers(X, bad, ids).tolist() == [0, 0, 0, 0, 4, 5]
    assert find_borrowers(X, bad).tolist() == [0, 1, 1, 3, 4, 5]
    assert find_borrowers(X.drop(2), np.delete(bad, 2)) is None


def test_a_row_is_worth_less_the_more_a_borrowers_outcomes_agree():
    def shares(borrower, bad, weight=None):
        weight = np.ones(len(bad)) if weight is None else np.array(weight)
        return evidence_shares(np.array(borrower), np.array(bad) == 1, weight).tolist()

    assert shares([0, 0, 0, 0, 4, 4, 6], [1, 1, 1, 1, 0, 0, 0]) == [0.25] * 4 + [0.5, 0.5, 1]
    assert shares([0, 0, 2, 2], [1, 0, 0, 1]) == [1] * 4
    # Two pairs agree and one does not: r = 1/3.
    assert shares([0, 0, 2, 2, 4, 4], [1, 1, 0, 0, 1, 0]) == pytest.approx([0.75] * 6)
    inferred = shares([0, 0, 2, 2], [1, 1, 1, 0], [1, 1, 0.3, 0.7])
    assert inferred == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize("columns", [1, 3, 6, 10])
def test_people_who_share_a_few_categories_are_not_repeats(columns):
    X, bad = narrow(4000, columns)
    assert X.duplicated().sum() > 100
    assert find_borrowers(X, bad) is None
    assert find_borrowers(pd.get_dummies(X), bad) is None


def test_a_stock_record_is_many_people():
    X, bad = people(2000, 0)
    X.iloc[:200] = -9
    assert find_borrowers(X, bad) is None


@pytest.mark.parametrize("loans", [people(1500, 1, noise=5), narrow(3000)], ids=["wide", "narrow"])
@pytest.mark.parametrize("estimator", [AttributeBinner, Scorecard])
def test_each_loan_three_times_gives_the_same_levels_and_points(estimator, loans):
    X, bad = loans
    once = estimator().fit(X, bad).table()
    thrice = estimator().fit(pd.concat([X] * 3), np.tile(bad, 3)).table()
    assert thrice["count"].sum() == 3 * once["count"].sum()
    shown = once.columns.difference(["count", "bads"])
    pd.testing.assert_frame_equal(thrice[shown], once[shown])


@pytest.mark.parametrize("identical", [True, False])
def test_twelve_rows_for_each_borrower_put_no_noise_on_the_card(identical):
    X, bad = people(600, 2)
    ids = np.repeat(np.arange(600), 12)
    X = X.iloc[ids] + np.random.default_rng(0).normal(0, 0 if identical else 0.01, (7200, 21))
    card = Scorecard().fit(X, bad[ids], groups=None if identical else ids)
    assert card.attribute_names_ == ["real"]


def test_the_mean_pd_is_that_of_loans_and_not_of_borrowers():
    X, bad = people(1000, 3, noise=2)
    ids = np.repeat(np.arange(1000), np.where(bad, 1, 3))
    for model in Scorecard(), BoostedClassifier(max_trees=10):
        model.fit(X.iloc[ids], bad[ids], groups=ids)
        assert model.predict_proba(X.iloc[ids])[:, 1].mean() == pytest.approx(
            bad[ids].mean(), abs=0.002
        )


def test_the_booster_does_not_learn_copies_by_heart():
    (X, bad), (fresh, fresh_bad) = people(600, 4, noise=8), people(5000, 5, noise=8)
    booster = BoostedClassifier().fit(pd.concat([X] * 4), np.tile(bad, 4))
    best = roc_auc_score(fresh_bad, fresh["real"])
    assert roc_auc_score(fresh_bad, -booster.points(fresh)) > best - 0.03


def test_a_borrowers_own_value_is_no_leak():
    X, bad = people(300, 6, noise=3)
    ids = np.repeat(np.arange(300), 24)
    X = X.assign(employer=[f"e{i}" for i in range(300)]).iloc[ids]
    assert find_leaks(X, bad[ids]) == {}


def test_one_person_under_several_ids_is_found_in_the_card_accounts(public_data):
    accounts = pd.read_parquet(public_data / "panel" / "card_accounts.parquet")
    months = pd.read_parquet(public_data / "panel" / "card_performance.parquet")
    bad = accounts["id"].isin(months["id"][months["days_past_due"] >= 60]).to_numpy()
    borrower = find_borrowers(accounts.drop(columns=["id", "opened"]), bad, accounts["id"])
    assert len(set(borrower)) == 9728
