import shutil
from pathlib import Path

import pytest
from lender import GOLDEN, snapshot

from oddsmith.common.errors import StoreError
from oddsmith.store import commits
from oddsmith.store.project import Project


class KilledError(BaseException):
    pass


def test_a_migration_that_is_killed_before_any_rename_ends_as_one_that_is_not(
    tmp_path, monkeypatch
):
    whole = shutil.copytree(GOLDEN / "format-1-eventful", tmp_path / "whole")
    Project.open(whole)
    replace, left = Path.replace, [0]

    def dying(path, target):
        left[0] -= 1
        if left[0] < 0:
            raise KilledError
        return replace(path, target)

    for renames in range(100):
        root, left[0] = (
            shutil.copytree(GOLDEN / "format-1-eventful", tmp_path / str(renames)),
            renames,
        )
        with monkeypatch.context() as patched:
            patched.setattr(Path, "replace", dying)
            try:
                Project.open(root)
                break
            except KilledError:
                pass
        Project.open(root)
        assert snapshot(root) == snapshot(whole), renames
    assert 20 < renames < 99


@pytest.fixture
def project(tmp_path):
    return Project.open(shutil.copytree(GOLDEN / "format-1", tmp_path / "project"))


def test_work_on_something_that_was_taken_back_is_done_again(project):
    revisions = []

    def work(home):
        revisions.append(home.revision)
        if len(revisions) == 1:
            with commits.committing(project) as other:
                other.state.revision += 1
        with commits.committing(home) as commit:
            commit.write(home.store / "result", str(home.revision))

    commits.on_one_revision(project.root, work)
    assert (revisions, (project.store / "result").read_text()) == ([0, 1], "1")


def test_a_failed_commit_changes_nothing(project):
    def fail():
        with commits.committing(project) as commit:
            commit.remove(project.ledger)
            commit.write(project.store / "new", "")
            raise StoreError

    before = snapshot(project.root)
    with pytest.raises(StoreError):
        fail()
    assert snapshot(project.root) == before


def test_only_a_dead_runs_scratch_is_cleared(project):
    (dead := project.scratch / "dead").mkdir()
    with commits.scratch_folder(project) as first, commits.scratch_folder(project):
        assert (first.exists(), dead.exists()) == (True, False)
    assert not list(project.scratch.iterdir())
