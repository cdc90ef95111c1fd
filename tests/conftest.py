import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public credit data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ODDSMITH_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public credit data is absent; name its folder in ODDSMITH_DATA")
    return folder
