import random
from concurrent.futures import ThreadPoolExecutor

from pipeline import kill_trials


def test_a_killed_command_leaves_a_whole_store_and_a_rerun_finishes_it(trained, applications):
    rng = random.Random(0)
    trained.send(applications, "a.csv")
    trained.set("training", seed=1)
    for command in (["score"], ["train"], ["promote", "2", "--force", "--reason", "trial"]):
        assert kill_trials.trials(trained.root, command, 1, rng) == 1
    assert kill_trials.state(trained.root)["champions"] == [1, 2]


def test_two_runs_at_once_both_end_well_and_score_each_row_once(trained, applications):
    trained.send(applications, "a.csv")
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(kill_trials.run, trained.root, ["score"]) for _ in range(2)]
    assert [run.result()[0] for run in runs] == [0, 0]
    assert len(trained.ledger()) == 3000
