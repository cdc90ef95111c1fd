import pytest

from oddsmith.store import registry
from oddsmith.store.project import Project


@pytest.mark.slow
def test_the_demo_raises_an_alarm_and_ends_with_a_new_champion(oddsmith, tmp_path):
    outcome = oddsmith("demo", tmp_path / "demo")
    assert outcome.status == 0
    assert "New alarm" in outcome.stdout
    assert registry.champion(Project.open(tmp_path / "demo")) == 2
    suggested = next(line for line in outcome.stdout.splitlines() if "oddsmith explain" in line)
    assert "decline" in oddsmith(*suggested.split()[1:]).stdout.lower()


def test_the_demo_never_writes_over_a_folder(oddsmith, tmp_path):
    (tmp_path / "mine.csv").touch()
    assert "not an empty folder" in oddsmith("demo", tmp_path).stderr
