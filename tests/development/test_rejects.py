import numpy as np
import pandas as pd
import pytest

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard, load_version
from oddsmith.common.files import content_hash
from oddsmith.development import rejects


def test_fuzzy_augmentation_splits_each_applicant_by_its_assumed_odds():
    # Odds of 1:4 and 1:1, tripled, are 3:4 and 3:1.
    inferred = rejects.fuzzy_augmentation(np.array([0.2, 0.5]), odds_factor=3)
    assert inferred.applicant.tolist() == [0, 1, 0, 1]
    assert inferred.bad.tolist() == [True, True, False, False]
    np.testing.assert_allclose(inferred.share, [3 / 7, 3 / 4, 4 / 7, 1 / 4])


def test_booked_loans_are_found_among_applicants_and_chance_matches_are_not():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.random((1000, 4)))
    assert np.flatnonzero(rejects.find_booked(wide[400:], wide[:600])).tolist() == [*range(200)]
    narrow = pd.DataFrame(rng.integers(0, 3, (1000, 3)))
    assert not rejects.find_booked(narrow[600:], narrow[:600]).any()
    left = narrow[~rejects.find_booked(narrow, narrow[:600])]
    assert left.value_counts().to_dict() == narrow[600:].value_counts().to_dict()


def parcel(odds_factor):
    """By weight, the booked are 20% bad at a PD of 0.1, and 50% bad at 0.4."""
    return rejects.parcelling(
        np.repeat([0.05, 0.9], 700),
        booked_pd=np.array([0.1, 0.1, 0.4, 0.4]),
        booked_bad=np.array([0, 1, 0, 1]),
        booked_weight=np.array([4.0, 1, 2, 2]),
        odds_factor=odds_factor,
        seed=0,
    )


def test_parcelling_draws_bads_at_the_odds_of_each_band():
    assert parcel(3).bad.reshape(2, 700).sum(axis=1).tolist() == [300, 525]


def test_higher_assumed_odds_only_add_bads():
    assert (parcel(3).bad >= parcel(2).bad).all()


def test_movement_names_the_attribute_that_moved_and_the_decisions_that_swap():
    cells = pd.DataFrame({"a": [0.0, 0, 1, 1], "b": [0.0, 1, 0, 1]})
    specs = dict.fromkeys("ab", AttributeSpec(force="in", cuts=(1,)))

    def card(*odds):
        rates = np.array(odds) / (1 + np.array(odds))
        bad = (np.arange(5000) < 5000 * rates[:, None]).ravel()
        return Scorecard(specs, whole_points=False).fit(cells.loc[cells.index.repeat(5000)], bad)

    # b goes from doubling the odds to multiplying them by 8: 40 points more, and now above a.
    before, after = card(0.1, 0.2, 0.4, 0.8), card(0.1, 0.8, 0.4, 3.2)
    declined = np.array([False, True, False, True])
    moved = rejects.movement(before, after, cells, declined=declined, weight=np.ones(4))
    assert (moved.most_moved, moved.swapped) == ("b", 0.5)
    found = [moved.booked_shift, moved.declined_shift, moved.most_moved_points]
    np.testing.assert_allclose(found, [0, -40, 20], atol=1)


@pytest.fixture(scope="module")
def trained(oddsmith, tmp_path_factory):
    """Simulated applicants over 2020. Those with most debt were declined."""
    folder, rng, rows = tmp_path_factory.mktemp("rejects"), np.random.default_rng(0), 1500
    everyone = pd.DataFrame(rng.random((rows, 3)).round(2), columns=["debt", "term", "amount"])
    everyone.insert(0, "loan", [f"L{n}" for n in range(rows)])
    everyone["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) % 360, "D")
    everyone["bad"] = (rng.random(rows) < everyone["debt"] * 0.6).astype(int)
    is_booked = everyone["debt"] + rng.normal(0, 0.2, rows) < 0.7
    booked = everyone[is_booked]
    declined = pd.concat([everyone[~is_booked], booked[:3]]).drop(columns=["bad", "amount"])
    declined["term"] = declined["term"].where(np.arange(len(declined)) < 5)
    booked.to_csv(folder / "loans.csv", index=False)
    declined.to_csv(folder / "declined.csv", index=False)
    roles = ("--target", "bad", "--bad", "1", "--id", "loan", "--date", "day")
    assert oddsmith("init", folder / "loans.csv", *roles, "--project", folder).status == 0
    with (folder / "oddsmith.toml").open("a") as settings:
        settings.write('\n[rejects]\nfile = "declined.csv"\nodds_factor = 3\ncompare = [1]\n')

    fits, fit = [], BoostedClassifier.fit
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BoostedClassifier, "fit", lambda *given: fits.append(given) or fit(*given))
        done = oddsmith("train", "--project", folder, "--json")
    assert done.status == 0, done.stderr
    return folder, done, booked, declined, fits[0]


def test_what_was_not_collected_is_left_out_and_named(trained):
    folder, done, *_ = trained
    assert done.json["rejects"]["not_collected"] == ["term", "amount"]
    assert "Left out term: not collected for the declined" in done.stderr
    assert load_version(folder).manifest.attributes == ["debt"]


def test_inferred_outcomes_enter_no_measured_table(trained):
    folder, _, booked, *_ = trained
    version = load_version(folder)
    stored = pd.concat([version.holdout(), version.sample()]).set_index("_id")["_bad"]
    assert stored.to_dict() == booked.set_index("loan")["bad"].to_dict()
    assert len(stored) == len(booked)


def test_only_the_declined_of_the_development_period_are_used(trained):
    _, done, _, declined, _ = trained
    in_period = declined["day"][:-3] <= done.json["split"]["development"]["last_date"]
    counts = [done.json["rejects"][name] for name in ("declined", "other_period", "also_booked")]
    assert counts == [in_period.sum(), (~in_period).sum(), 3]


def test_both_models_learn_from_the_same_pairs_and_a_pair_is_one_borrower(trained):
    folder, done, *_, (_, _, bad, weight, groups) = trained
    count, booked = done.json["rejects"]["declined"], done.json["split"]["development"]["rows"]
    rows = pd.DataFrame({"bad": bad, "weight": weight})[booked:].groupby(groups[booked:]).sum()
    assert len(rows) == count
    np.testing.assert_allclose(rows, 1)
    models = load_version(folder).models
    rates = [models.card.bad_rate_, models.booster.bad_rate_]
    np.testing.assert_allclose(rates, np.average(bad, weights=weight))


def test_higher_assumed_odds_cost_the_declined_more_points(trained):
    even, tripled = trained[1].json["rejects"]["sensitivity"]
    assert (even["odds_factor"], tripled["odds_factor"]) == (1, 3)
    assert abs(even["declined_shift"]) < 3
    assert tripled["declined_shift"] < min(-10, tripled["booked_shift"])


def test_the_declined_file_is_part_of_what_a_version_is_built_from(oddsmith, trained):
    folder, done, _, declined, _ = trained
    assert done.json["declined"]["sha256"] == content_hash(folder / "declined.csv")
    assert oddsmith("train", "--project", folder, "--json").json["trained"] is False
    # A changed file calls for a new version, which this one is too short to give.
    declined[:10].to_csv(folder / "declined.csv", index=False)
    refused = oddsmith("train", "--project", folder)
    assert (refused.status, "at least 20 are needed" in refused.stderr) == (2, True)
