import random

from pipeline import kill_trials


def test_a_killed_command_leaves_a_whole_store_and_a_rerun_finishes_it(trained, applications):
    rng = random.Random(0)
    trained.send(applications, "a.csv")
    trained.set("training", seed=1)
    for command in (["score"], ["train"], ["promote", "2", "--force", "--reason", "trial"]):
        assert kill_trials.trials(trained.root, command, 1, rng) == 1
    assert kill_trials.state(trained.root)["champions"] == [1, 2]
