import numpy as np
import pandas as pd
import pytest
from monitoring.histories import counted, evaluated, kinds, scored

from oddsmith import AttributeBinner

INCOME = [("population", "income")]
CUTOFF, ROWS = 0.12, 1_000
HOLDOUT = scored(1, 6_000, seed=0, cutoff=CUTOFF)


def income_of(rows):
    noise = np.random.default_rng(len(rows)).normal(0, 0.2, len(rows))
    return 10_000 * rows["pd"] ** -0.3 * np.exp(noise)


@pytest.fixture(scope="module")
def bins():
    incomes = income_of(HOLDOUT)
    incomes[0] = 1e12
    return AttributeBinner().fit(incomes.to_frame("income"), HOLDOUT["bad"]).bins_["income"]


def drift(bins, loans, incomes, holdout=HOLDOUT, **options):
    levels, before = bins.drift_levels(incomes), bins.drift_levels(income_of(holdout))
    counts = counted(loans, levels, holdout, before, **options)
    return evaluated(loans, holdout, mature=set(), attributes={"income": counts})


def cohort_in(loans, *numbers):
    return loans["cohort"].cat.codes.isin(numbers)


@pytest.mark.parametrize("blank_share", [0.5, 1])
def test_a_column_that_goes_blank_raises_an_alarm_that_names_it(bins, blank_share):
    loans = scored(4, ROWS, cutoff=CUTOFF)
    blank = cohort_in(loans, 2, 3) & (loans.index % ROWS < blank_share * ROWS)
    found = drift(bins, loans, income_of(loans).mask(blank))
    assert kinds(found) == INCOME
    assert found.alarms[0].message.startswith("Column income has shifted")
    share = blank[cohort_in(loans, 3) & loans["approved"]].mean()
    assert f'In c03, "Blank" holds {share:.0%}' in found.alarms[0].message
    assert (found.alarms[0].since, found.alarms[0].open) == ("c02", True)


def test_blanks_are_caught_in_the_first_file_even_if_all_of_them_are_declined(bins):
    loans = scored(3, ROWS, cutoff=CUTOFF)
    blank = cohort_in(loans, 0) & (loans.index % 2 == 0)
    found = drift(
        bins, loans.assign(approved=loans["approved"] & ~blank), income_of(loans).mask(blank)
    )
    assert [(a.subject, a.since, a.open) for a in found.alarms] == [("income", "c00", False)]
    assert set(found.stability.query("attribute == 'income'")["reference"]) == {"holdout", "c01"}


def test_halved_incomes_give_a_csi_over_one_despite_an_outlier_and_are_priced_in_points(bins):
    loans = scored(1, ROWS, cutoff=CUTOFF)
    points = {label: 10.0 * place for place, label in enumerate(bins.labels)}
    found = drift(bins, loans, income_of(loans) / 2, points=points)
    row = found.stability.query("attribute == 'income' and population == 'approved'").iloc[0]
    now, before = (
        10.0 * bins.locate(incomes)[rows["approved"]].mean()
        for rows, incomes in ((loans, income_of(loans) / 2), (HOLDOUT, income_of(HOLDOUT)))
    )
    assert kinds(found) == INCOME
    assert row["psi"] > 1
    assert row["points"] == pytest.approx(now - before)


def test_samples_with_no_level_in_common_raise_an_alarm():
    loans = scored(1, 200, cutoff=CUTOFF)
    new, old = (
        pd.Categorical([label] * len(rows), ["branch", "Unseen"])
        for label, rows in (("Unseen", loans), ("branch", HOLDOUT))
    )
    counts = {"channel": counted(loans, new, HOLDOUT, old)}
    found = evaluated(loans, HOLDOUT, mature=set(), attributes=counts)
    assert kinds(found) == [("population", "channel")]


@pytest.mark.parametrize("cutoff", [CUTOFF, 0.07])
def test_all_applicants_are_not_set_against_a_holdout_of_booked_loans(bins, cutoff):
    loans, holdout = scored(4, ROWS, cutoff=cutoff), scored(1, 6_000, seed=0, cutoff=cutoff)
    found = drift(bins, loans, income_of(loans), holdout[holdout["approved"]])
    assert found.alarms == []
    assert found.periods["psi"].max() < 0.1


def test_a_shift_among_the_declined_alone_is_seen_against_the_reference_period(bins):
    loans = scored(3, ROWS, cutoff=0.05)
    incomes = income_of(loans).mask(cohort_in(loans, 2) & ~loans["approved"], 1.0)
    found = drift(bins, loans, incomes, scored(1, 6_000, seed=0, cutoff=0.05))
    assert kinds(found) == INCOME
    assert "in c00" in found.alarms[0].message


def test_an_alarm_needs_both_significance_and_size(bins):
    few, many = scored(1, 40, cutoff=CUTOFF), scored(1, 50_000, cutoff=CUTOFF)
    noisy, slight = (
        drift(bins, few, income_of(few) * 0.85),
        drift(bins, many, income_of(many) * 0.95),
    )
    assert noisy.stability["psi"].max() > 0.25
    assert slight.stability["p_value"].min() < 1e-9
    assert noisy.alarms == slight.alarms == []


def test_no_applications_give_empty_tables():
    found = evaluated(scored(1, 10)[:0])
    assert (len(found.periods), len(found.stability), found.alarms) == (0, 0, [])
