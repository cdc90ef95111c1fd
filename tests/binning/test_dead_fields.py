import numpy as np
import pandas as pd

from oddsmith.binning.dead_fields import find_dead_fields


def test_a_field_that_stops_is_named_with_its_month():
    rng = np.random.default_rng(0)
    dates = pd.Series(pd.date_range("2020-01-01", "2022-12-31", periods=6000))
    old, counts = (dates < "2022-01-01").to_numpy(), rng.poisson(2, 6000)
    X = pd.DataFrame(
        {
            "zeroed": np.where(old, counts + 1, 0),
            "blanked": np.where(old, "owner", None),
            "one_stray": np.where(old | (np.arange(6000) == 5900), counts, np.nan),
            "alive": counts,
            "new": np.where(old, 0, counts),
            "paused": np.where(dates.dt.year == 2021, 0, counts),
            "rare": old & (rng.random(6000) < 0.002),
        }
    )
    dead = find_dead_fields(X, dates)
    assert list(dead) == ["zeroed", "blanked", "one_stray"]
    assert "since 2022-01, and filled in for 100% of earlier loans" in dead["zeroed"]
    assert find_dead_fields(X[:100], dates[:100]) == {}
