import os
import sys

import psutil
import pytest

from oddsmith.common import sidecar
from oddsmith.common.errors import OddsmithError

MODULE = """
import os

print("a library's chatter")
where = os.getpid

def divide(top, bottom):
    return top / bottom
"""


@pytest.fixture
def running(tmp_path, monkeypatch):
    (tmp_path / "slow_library.py").write_text(MODULE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with sidecar.started(["slow_library"]):
        process = psutil.Process(sidecar.call("slow_library:where"))
        yield process
    assert not process.is_running()


def test_answers_and_errors_come_back_and_the_module_stays_there(running):
    with pytest.raises(ZeroDivisionError):
        sidecar.call("slow_library:divide", 1, 0)
    assert sidecar.call("slow_library:divide", 6, 4) == 1.5
    assert running.ppid() == os.getpid()
    assert "slow_library" not in sys.modules


def test_a_module_that_is_loaded_here_is_called_here(running):
    assert sidecar.call("os:getpid") == os.getpid()


def test_a_sidecar_that_dies_is_named_as_the_cause(running):
    running.kill()
    with pytest.raises(OddsmithError, match="second process ended"):
        sidecar.call("slow_library:where")
