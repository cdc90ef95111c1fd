import runpy

import pytest

MODULE = """
from oddsmith.common.parallel import kernel

@kernel
def double(number):
    return 2 * number
"""


@pytest.mark.parametrize("has_user_cache", [True, False])
def test_kernels_run_from_a_read_only_install(tmp_path, monkeypatch, has_user_cache):
    """A file in a folder's place keeps even root from writing there."""
    (tmp_path / "installed.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()
    if not has_user_cache:
        (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)

    assert runpy.run_path(str(tmp_path / "installed.py"))["double"](21) == 42
    assert any(tmp_path.rglob("*.nbc")) == has_user_cache
