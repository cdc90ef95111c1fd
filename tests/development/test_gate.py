import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from oddsmith.development.gate import compare_with_champion, describe_move, swap_set

ROWS = 8_000


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    seen, unseen, noise = rng.normal(0, 0.8, (3, ROWS))
    log_odds = -2.4 + seen + unseen
    return (rng.random(ROWS) < expit(log_odds)).astype(int), log_odds, seen, noise


def judge(bad, champion, challenger, **options):
    verdict = compare_with_champion(
        bad=bad, champion_pd=expit(champion), challenger_pd=expit(challenger), **options
    )
    json.dumps(dataclasses.asdict(verdict), allow_nan=False)
    return verdict


def test_a_better_challenger_passes_and_a_worse_one_fails(loans):
    bad, truth, seen, _ = loans
    weaker = -2.2 + 0.9 * seen
    better, worse = judge(bad, weaker, truth), judge(bad, truth, weaker)
    assert (better.passed, better.needs_review, better.recalibration_helps) == (True, False, False)
    assert better.challenger_gini > better.champion_gini + 0.1
    assert (worse.passed, worse.needs_review) == (False, True)
    assert "ranks worse" in worse.findings[0]


def test_recalibration_is_offered_when_only_the_level_has_moved(loans):
    bad, truth, _, _ = loans
    verdict = judge(bad, truth - 0.7, truth)
    assert verdict.passed
    assert verdict.recalibration_helps


@pytest.mark.parametrize("distort", [lambda x: x - 1, lambda x: 2.5 * x + 2.2])
def test_a_challenger_that_ranks_well_with_wrong_pds_fails(loans, distort):
    bad, truth, _, _ = loans
    assert not judge(bad, truth, distort(truth)).passed


@pytest.mark.parametrize("rows", [0, 60])
def test_too_few_reserved_loans_fail_with_that_reason(loans, rows):
    bad, truth = loans[0][:rows], loans[1][:rows]
    verdict = judge(bad, truth, truth)
    assert not verdict.passed
    assert "Too few" in verdict.findings[0]


def swap_of(champion, challenger, channel, booked):
    levels = pd.DataFrame({"channel": channel})
    return swap_set(
        champion_approves=champion < -2,
        challenger_approves=challenger < -2,
        champion_pd=expit(champion),
        champion_pd_with_outcomes=expit(champion[booked]),
        levels=levels,
        levels_with_outcomes=levels[booked],
    )


def test_swaps_near_the_cutoff_need_no_review(loans):
    bad, truth, _, noise = loans
    challenger = truth + 0.2 * noise
    swap = swap_of(truth, challenger, np.zeros(ROWS), truth < -2)
    assert swap.swapped_in == ((truth >= -2) & (challenger < -2)).sum() > 100
    assert swap.swapped_out == ((truth < -2) & (challenger >= -2)).sum()
    assert not judge(bad, truth, truth, swap=swap).needs_review


def test_approving_many_whom_the_champion_declined_outright_needs_review(loans):
    bad, truth, seen, _ = loans
    swap = swap_of(truth, -2.4 + seen, np.zeros(ROWS), truth < -2)
    verdict = judge(bad, truth, truth, swap=swap)
    assert (verdict.passed, verdict.needs_review) == (True, True)


def test_approving_a_level_with_no_outcomes_needs_review_and_names_the_attribute(loans):
    bad, truth, _, noise = loans
    broker = noise > 1
    swap = swap_of(truth, truth, np.where(broker, "broker", "branch"), (truth < -2) & ~broker)
    assert swap.untested_by_attribute == {"channel": (broker & (truth < -2)).sum()}
    verdict = judge(bad, truth, truth, swap=swap)
    assert verdict.needs_review
    assert "by their channel" in verdict.findings[-1]


@pytest.mark.parametrize(
    ("declined", "mean_pd", "is_far"),
    [
        (range(100), 0.1, False),
        (range(110), 0.11, False),
        (range(111), 0.1, True),
        (range(100), 0.12, True),
        (range(25, 125), 0.1, False),
        (range(26, 126), 0.1, True),
    ],
)
def test_a_move_is_far_by_its_declines_its_mean_pd_or_those_that_it_lets_in(
    declined, mean_pd, is_far
):
    def decided(rows, pds):
        decision = np.where(np.isin(np.arange(1000), rows), "decline", "approve")
        return pd.DataFrame({"decision": decision, "pd": pds})

    moved = describe_move(decided(range(100), 0.1), decided(declined, mean_pd), "applicants")
    assert (moved is not None) == is_far
