import numpy as np
import pytest

from oddsmith.common.errors import InputError
from oddsmith.development.choice import booster_wins
from oddsmith.engine.decisions import decision_of, grade_of
from oddsmith.metrics import cutoffs
from oddsmith.metrics.auc import DelongResult
from oddsmith.schemas.policy import Policy

POLICY = Policy(cutoff_pd=0.2, grades={"A": 0.05, "B": 0.2, "C": 1})


def test_a_pd_on_a_bound_takes_the_safer_side():
    pds = np.array([0.05, 0.0501, 0.2, 0.2001, 1])
    assert grade_of(pds, POLICY).tolist() == list("ABBCC")
    assert decision_of(pds, pds, POLICY).tolist() == [*["approve"] * 3, *["decline"] * 2]


def test_an_approval_that_hangs_on_no_information_is_referred():
    decisions = decision_of(np.array([0.1, 0.1, 0.3]), np.array([0.15, 0.25, 0.5]), POLICY)
    assert decisions.tolist() == ["approve", "refer", "decline"]


def test_the_cutoff_table_by_hand():
    table = cutoffs.cutoff_table([0.1, 0.1, 0.2, 0.3, 0.4], [0, 0, 1, 0, 1], cost_ratio=5)
    assert table.iloc[1].tolist() == pytest.approx([0.2, 3 / 5, 1 / 3, 1 / 2, 1 / 3, 6 / 5])
    assert cutoffs.cutoff_for_approval_rate(table, 0.6) == 0.2
    assert cutoffs.cutoff_for_bad_rate(table, 0.3) == 0.3
    with pytest.raises(InputError, match="safest"):
        cutoffs.cutoff_for_bad_rate(table[1:], 0.1)


@pytest.mark.parametrize(
    ("booster_auc", "p_value", "wins"),
    [(0.815, 0.01, True), (0.805, 0.001, False), (0.83, 0.2, False), (0.7, 0.001, False)],
)
def test_the_booster_needs_a_large_and_significant_gain(booster_auc, p_value, wins):
    assert booster_wins(DelongResult(0.8, booster_auc, 1, p_value, 0.01))[0] is wins
