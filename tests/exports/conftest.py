import pytest
from exports.cards import awkward_booster, awkward_card


@pytest.fixture(scope="session")
def card():
    return awkward_card()


@pytest.fixture(scope="session")
def swapped_card():
    """Higher is riskier, points are fractions, and lost values take the riskiest level."""
    return awkward_card(swap_points=True, whole_points=False, no_information_level=False)


@pytest.fixture(scope="session")
def booster():
    return awkward_booster()
