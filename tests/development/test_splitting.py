import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.common.keys import hash_ids, hash_keys
from oddsmith.development import splitting


def loans(seed, borrowers, rows=400):
    rng = np.random.default_rng(seed)
    ids = pd.Series(rng.integers(0, borrowers, rows)).astype("str")
    dates = np.datetime64("2020-01-01", "ms") + rng.integers(0, 700, rows).astype("m8[D]")
    return ids, dates, rng.random(rows) < 0.2


@given(st.integers(0, 1000), st.sampled_from([20, 300, 100_000]))
def test_no_id_is_ever_on_both_sides(seed, borrowers):
    ids, dates, bad = loans(seed, borrowers)
    options = {"share": 0.25, "seed": seed}
    by_time = splitting.split_out_of_time(dates, ids, **options)
    newest = splitting.split_newest_cohorts(dates, ids, since=np.sort(dates)[200], **options)
    for split in (splitting.split_stratified(bad, ids, **options), by_time, newest):
        assert not set(ids[split.development]) & set(ids[split.holdout])
    assert (dates[by_time.development] < by_time.holdout_from).all()
    assert (dates[by_time.holdout] >= by_time.holdout_from).all()


def test_a_stratified_split_keeps_the_bad_rate():
    bad = np.arange(1000) < 40
    split = splitting.split_stratified(
        bad, pd.Series(range(1000)).astype("str"), share=0.25, seed=3
    )
    assert (split.holdout.sum(), bad[split.holdout].sum()) == (250, 10)


@pytest.mark.parametrize(("bads_a_month", "start"), [(500, "2021-07-01"), (100, "2021-03-01")])
def test_the_newest_cohorts_reach_back_until_they_hold_enough_bads(bads_a_month, start):
    dates = pd.Series(pd.date_range("2020-01-15", periods=24, freq=pd.DateOffset(months=1)))
    bad = pd.Series(np.tile(np.arange(1000) < bads_a_month, 24))
    dates = dates.repeat(1000).reset_index(drop=True)
    assert splitting.newest_cohorts_start(dates, bad) == pd.Timestamp(start)


def test_similar_keys_do_not_collide():
    ids = pd.Series([*map(str, range(100_000)), *(f"{n:06}" for n in range(100_000))], dtype="str")
    assert len(set(hash_ids(ids))) == 200_000
    assert (hash_ids(ids[5:9]) == hash_ids(ids)[5:9]).all()
    panel = pd.MultiIndex.from_product([ids[:2000], pd.date_range("2020", periods=50)])
    assert len(set(hash_keys(panel.to_frame(name=["id", "date"])))) == 100_000
