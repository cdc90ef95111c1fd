import datetime as dt
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest
from orchestration.support import (
    PATIENCE_SECONDS,
    alive,
    backdate_ending,
    copy_project,
    eventually,
    plain_environment,
    serving,
    shell,
)

from oddsmith.orchestration.launch import DATABASE
from oddsmith.store import registry
from oddsmith.store.commits import scratch_folder
from oddsmith.store.project import Project

pytestmark = pytest.mark.slow


def start_a_stuck_run(api):
    """Call it while holding the store, so that the run cannot end."""
    run = api.start("rescore")
    eventually(lambda: api.run(run)["state_type"] == "RUNNING")
    return run


def let_time_pass(project, days):
    columns = ("expected_start_time", "next_scheduled_start_time")
    earlier = ", ".join(f"{name} = datetime({name}, '-{days} days')" for name in columns)
    with closing(sqlite3.connect(project.prefect_home / DATABASE)) as database, database:
        return database.execute(f"update flow_run set {earlier} where auto_scheduled").rowcount


def test_after_sigkill_and_a_move_dead_runs_crash_and_a_missed_schedule_runs_once(
    trained, tmp_path
):
    noon_or_midnight = (dt.datetime.now(dt.UTC).hour + 12) % 24
    project = copy_project(trained, tmp_path / "old", rescore_cron=f"0 {noon_or_midnight} * * *")
    with scratch_folder(project, "scoring"), serving(project) as serve:
        deployment = f"/deployments/{serve.api.deployment('rescore')['id']}"
        serve.api.client.patch(deployment, json={"concurrency_limit": 1}).raise_for_status()
        dead = start_a_stuck_run(serve.api)
        # The edit dropped the planned runs, and the scheduler plans them again.
        eventually(lambda: len(serve.api.runs("rescore")) == 4)
        children = serve.children()
        serve.process.kill()
        eventually(lambda: not alive(children))
    assert let_time_pass(project, days=10) == 3
    moved = Project(shutil.move(project.root, tmp_path / "new"))

    with serving(moved) as serve:
        assert serve.api.run(dead)["state_type"] == "CRASHED"
        now = dt.datetime.now(dt.UTC).isoformat()
        planned = [run for run in serve.api.runs("rescore") if run["auto_scheduled"]]
        (missed,) = [run for run in planned if run["expected_start_time"] < now]
        serve.api.completed(missed["id"])
        assert len(planned) == 4
        assert list(moved.ledger.glob("model_version=1/*"))

        with scratch_folder(moved, "scoring"):
            cut_short = start_a_stuck_run(serve.api)
            children = serve.children()
            # As a terminal sends Ctrl-C.
            os.killpg(serve.process.pid, signal.SIGINT)
            assert serve.process.wait(PATIENCE_SECONDS) == 0
    assert "Traceback" not in serve.terminal
    eventually(lambda: not alive(children))
    with closing(sqlite3.connect(moved.prefect_home / DATABASE)) as database:
        query = "select state_type from flow_run where id = ?"
        assert database.execute(query, [cut_short]).fetchone() == ("CANCELLED",)


def test_schedules_fire_by_the_clock_and_a_stop_is_caught_up_once(trained, tmp_path):
    zone = ZoneInfo("Asia/Kolkata")
    # This hour and the next, by the zone's clock. A sixth field counts seconds.
    hour = dt.datetime.now(zone).hour
    cron = f"* {hour},{(hour + 1) % 24} * * * */4"
    project = copy_project(trained, tmp_path / "project", rescore_cron=cron, time_zone=zone.key)

    def due(run):
        return dt.datetime.fromisoformat(run["expected_start_time"])

    with serving(project) as serve:
        first = serve.api.completed(eventually(lambda: serve.api.runs("rescore"))[0]["id"])
        assert first["auto_scheduled"]
        assert due(first).second % 4 == 0
        assert dt.datetime.fromisoformat(first["start_time"]) >= due(first)
        assert list(project.ledger.glob("model_version=1/*"))
        serve.process.send_signal(signal.SIGTERM)
        assert serve.process.wait(PATIENCE_SECONDS) == 0
    backdate_ending(project, f"id = '{first['id']}'", days=91)
    time.sleep(12)
    restart = dt.datetime.now(dt.UTC)
    with closing(sqlite3.connect(project.prefect_home / DATABASE)) as database:
        waiting = "select id, expected_start_time from flow_run where state_type = 'SCHEDULED'"
        missed = {run for run, at in database.execute(waiting) if at < f"{restart:%F %T}"}
    assert len(missed) >= 2

    with serving(project) as serve:
        (kept,) = missed & {run["id"] for run in serve.api.runs("rescore")}
        serve.api.completed(kept)
        eventually(
            lambda: any(r["start_time"] and due(r) > restart for r in serve.api.runs("rescore"))
        )
        # The history of over 90 days ago is pruned.
        eventually(lambda: first["id"] not in {run["id"] for run in serve.api.runs("rescore")})


def test_the_command_line_sets_off_runs_whether_or_not_serve_is_up(trained, tmp_path, oddsmith):
    project = copy_project(trained, tmp_path / "project")
    where = ("--project", project.root)
    for command in ("score", "train"):
        assert oddsmith(command, *where).status == 0
    forced = ("promote", 2, "--force", "--reason", "test")
    shell("oddsmith", *forced, *where, environment=plain_environment())

    with serving(project) as serve:
        (owed,) = serve.api.runs("rescore")
        serve.api.completed(owed["id"])
        assert list(project.ledger.glob("model_version=2/*"))

        shell("oddsmith", "rollback", *where, environment=plain_environment())
        assert registry.champion(project) == 1
        (rescoring,) = eventually(lambda: serve.api.triggered("rescore"))
        serve.api.completed(rescoring["id"])


def test_unattended_failures_are_reported_once_and_a_dead_server_ends_the_command(
    trained, tmp_path, team
):
    project = copy_project(trained, tmp_path / "project", webhook=team.url)
    with serving(project) as serve:
        serve.api.start("rescore", file="typo.csv")
        for _ in range(2):
            serve.api.start_unattended("rescore", file="absent.csv")
        eventually(lambda: serve.terminal.count("rescore failed") == 3)
        with scratch_folder(project, "scoring"):
            start_a_stuck_run(serve.api)
            children = serve.children()
            next(c for c in children if "oddsmith.orchestration.child" in c.cmdline()).kill()
            assert serve.process.wait(PATIENCE_SECONDS) == 2
        eventually(lambda: not alive(children))
        assert "The Prefect server stopped" in serve.terminal
        assert "Traceback" not in serve.terminal
    (told,) = team.received
    assert "absent.csv" in told["text"]
