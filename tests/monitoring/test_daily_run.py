"""A run that builds on the cache does little, and gives what a run from nothing gives."""

import datetime as dt
import shutil
from dataclasses import asdict

import pandas as pd
import pytest
from monitoring.stores import Store

from oddsmith import files
from oddsmith.monitoring.outcomes import hashed, match_outcomes
from oddsmith.store import book, history, ledger, tables
from oddsmith.store.cache import Cache
from oddsmith.tasks.monitoring import measure_cohorts

EVENTS = [
    Store.new_loans,
    Store.recurring_ids,
    Store.rescored_keys,
    Store.outcomes,
    Store.late_outcomes_and_corrections,
    Store.outcomes_before_their_loans,
    Store.withdrawn_outcomes,
    Store.changed_settings,
    Store.new_champion,
    Store.another_day,
    Store.damaged_cache,
]


class KilledError(BaseException):
    pass


def measured(store):
    result = measure_cohorts.fn(store.project, store.replay, [], {})
    return result, [tables.read_arrow(result.history / f"{n}.parquet") for n in history.TABLES]


def measured_from_nothing(store):
    cache, aside = store.root / "store/cache", store.root / "aside"
    cache.rename(aside)
    found = measured(store)
    shutil.rmtree(cache)
    aside.rename(cache)
    return found


def killed_before_the_index(store):
    def die(*_):
        raise KilledError

    store.late_outcomes_and_corrections()
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(files, "move_into_place", die)
        with pytest.raises(KilledError):
            measured(store)


def outcomes_of_the_whole_book(store, result):
    """One join of everything, with no cohorts and no cache."""
    project = store.project
    own = [record for record in ledger.records(project) if record.model_version == result.version]
    loans = book.first_of_each_key([ledger.read_scores(project, record, []) for record in own])
    reports, rule = book.outcome_reports(project), book.maturity_rule(project)
    return asdict(match_outcomes(hashed(loans), reports, rule=rule, as_of=result.as_of)[1])


def play(store, days):
    """Each day is some events, whose content is random, and then a run."""
    store.new_loans()
    store.outcomes()
    measured(store)
    for events in days:
        for event in events:
            event(store)
        result, found = measured(store)
        names = [event.__name__ for event in events]
        assert (result, found) == measured_from_nothing(store), names
        assert result.outcomes == outcomes_of_the_whole_book(store, result), names


def test_a_history_of_every_event_gives_what_a_run_from_nothing_gives(tmp_path):
    """The events that discard the cache come last, so that they hide no stale figure."""
    store = Store(tmp_path / "project", 1, dated=True)
    store.set("outcomes", "mature_share", 0.3)
    days = [
        [Store.late_outcomes_and_corrections, Store.outcomes_before_their_loans],
        [Store.new_loans, Store.recurring_ids, Store.rescored_keys, killed_before_the_index],
        [Store.outcomes, Store.another_day],
        [Store.withdrawn_outcomes, Store.damaged_cache],
        [Store.changed_settings, Store.new_champion],
    ]
    play(store, days)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_events_in_any_order_give_what_a_run_from_nothing_gives(tmp_path, seed):
    store = Store(tmp_path / "project", seed, dated=seed % 3 > 0)
    events = store.rng.permutation([*EVENTS, killed_before_the_index] * 3)
    play(store, events.reshape(-1, 1 + seed % 2))


def test_a_day_reads_only_its_own_files_and_the_cohorts_that_they_touch(tmp_path, monkeypatch):
    def keys(*days):
        dates = pd.to_datetime(days).as_unit("ms").repeat(150)
        return pd.DataFrame(
            {"loan_id": [f"{d} {n}" for n, d in enumerate(dates)], "applied_on": dates}
        )

    store = Store(tmp_path / "project", 0, dated=True)
    store.score(keys("2016-02-01", "2016-05-01", "2016-08-01", "2017-08-01"))
    store.report(store.scores[:450])
    store.replay = dt.date(2017, 8, 1)
    measured(store)
    old_files = {*store.root.glob("store/received/*/*/*"), *store.root.glob("store/scores/*/*/*")}
    store.score(keys("2017-08-02"))
    store.report(store.scores[150:160])
    store.replay = dt.date(2017, 8, 2)

    opened, cohorts, open_parquet, columns = set(), set(), tables.open_parquet, Cache.columns

    def noting_cohorts(cache, name):
        if "pd" in (found := columns(cache, name)):
            cohorts.add(str(found["date"][0])[:7])
        return found

    monkeypatch.setattr(Cache, "columns", noting_cohorts)
    monkeypatch.setattr(tables, "open_parquet", lambda *a: opened.add(a[0]) or open_parquet(*a))
    result, _ = measured(store)
    assert cohorts == {"2016-05", "2017-08"}
    assert opened
    assert not opened & old_files
    assert sum(period["applicants"] for period in result.periods) == 750


@pytest.mark.slow
def test_files_scored_before_the_date_column_was_added_are_said_to_be_left_out(tmp_path):
    store = Store(tmp_path / "project", 1, dated=False)
    store.new_loans()
    assert [period["period"] for period in measured(store)[0].periods] == ["1.csv"]
    store.date_column = "applied_on"
    store.new_loans()
    result, _ = measured(store)
    assert all(period["start"] for period in result.periods)
    assert "date column was added or removed after they were scored: 1" in result.notices[0]
