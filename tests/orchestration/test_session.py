import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest
from orchestration.support import (
    PATIENCE_SECONDS,
    alive,
    backdate_ending,
    bare_project,
    eventually,
    plain_environment,
)

from oddsmith.common.errors import InputError, OddsmithError
from oddsmith.orchestration import environment
from oddsmith.orchestration.address import Address, find_served, kept_password, publish, sole_server
from oddsmith.orchestration.launch import DATABASE
from oddsmith.orchestration.session import open_session

# It prints its server's URL from inside the flow, and waits there for a line.
COMMAND = """
import os, sys
from oddsmith.common.errors import InputError
from oddsmith.orchestration.session import open_session
from oddsmith.store.project import Project

for _ in range(int(sys.argv[2])):
    with open_session(Project.open(sys.argv[1])) as session:
        from prefect import flow, task

        @task
        def double(number):
            return 2 * number

        @flow
        def job(fail):
            if fail:
                raise InputError("refused")
            print(os.environ["PREFECT_API_URL"], flush=True)
            sys.stdin.readline()
            return sum(double(number) for number in range(5))

        print(session.run(job, fail=False))
        try:
            session.run(job, True)
        except InputError as error:
            print(error)
"""


def start(project, sessions=1, **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", COMMAND, project.root, str(sessions)]
    variables = plain_environment(**variables)
    return subprocess.Popen(command, text=True, cwd=project.root, env=variables, **pipes)


def states(project, table):
    with closing(sqlite3.connect(project.prefect_home / DATABASE)) as database:
        return dict(database.execute(f"select state_type, count(*) from {table} group by 1"))


@pytest.fixture
def closed_port():
    """Bound and not listening, so that nothing else can be there."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.slow
def test_two_first_runs_at_once_are_quiet_closed_and_whole(tmp_path, closed_port):
    project = bare_project(tmp_path / "prêts à 5%? #1")
    (project.root / ".env").write_text(f"PREFECT_API_URL={closed_port}/api\n")
    (project.root / "prefect.toml").write_text(f'[api]\nurl = "{closed_port}/api"\n')
    commands = [start(project, HOME=str(tmp_path), http_proxy=closed_port) for _ in range(2)]

    servers = []
    for command in commands:
        url = command.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:"), command.communicate()
        assert httpx.post(f"{url}/flow_runs/filter", trust_env=False).status_code == 401
        servers += psutil.Process(command.pid).children()
    for command in commands:
        assert command.communicate("\n", PATIENCE_SECONDS) == ("20\nrefused\n", "")

    assert len(servers) == 2
    assert not alive(servers)
    assert states(project, "flow_run") == {"COMPLETED": 2, "FAILED": 2}
    assert states(project, "task_run") == {"COMPLETED": 10}
    assert project.prefect_home.stat().st_mode & 0o077 == 0
    assert not (tmp_path / ".prefect").exists()


def test_a_command_killed_while_its_server_starts_leaves_no_process(tmp_path):
    project = bare_project(tmp_path)
    with start(project) as command:
        servers = eventually(psutil.Process(command.pid).children)
        command.kill()
    eventually(lambda: not alive(servers))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_a_run_leaves_no_process(tmp_path, number):
    project = bare_project(tmp_path)
    with start(project) as command:
        command.stdout.readline()
        (server,) = psutil.Process(command.pid).children()
        command.send_signal(number)
        assert command.wait(PATIENCE_SECONDS) != 0
    if number == signal.SIGKILL:
        eventually(lambda: not alive([server]))
    else:
        assert not alive([server])
        assert states(project, "flow_run") == {"CRASHED": 1}


@pytest.mark.slow
def test_a_server_that_dies_during_a_run_is_named_as_the_cause(tmp_path):
    with start(bare_project(tmp_path), PREFECT_CLIENT_MAX_RETRIES="0") as command:
        command.stdout.readline()
        (server,) = psutil.Process(command.pid).children()
        server.kill()
        _, errors = command.communicate("\n", PATIENCE_SECONDS)
    assert "OddsmithError: The Prefect server failed during the run" in errors


@pytest.mark.slow
def test_sessions_follow_one_another_in_one_process(tmp_path):
    project = bare_project(tmp_path)
    output, errors = start(project, sessions=2).communicate("\n\n", PATIENCE_SECONDS)
    assert (output.count("20\nrefused\n"), errors) == (2, "")
    assert states(project, "task_run") == {"COMPLETED": 10}


@pytest.mark.slow
def test_a_command_prunes_the_runs_of_over_90_days_ago(tmp_path):
    project = bare_project(tmp_path)
    start(project).communicate("\n", PATIENCE_SECONDS)
    backdate_ending(project, "state_type = 'COMPLETED'", days=91)
    backdate_ending(project, "state_type = 'FAILED'", days=89)
    start(project).communicate("\n", PATIENCE_SECONDS)
    assert states(project, "flow_run") == {"COMPLETED": 1, "FAILED": 2}
    assert states(project, "task_run") == {"COMPLETED": 5}


@pytest.mark.slow
def test_a_damaged_database_is_named_with_the_remedy(tmp_path):
    project = bare_project(tmp_path)
    project.prefect_home.mkdir(parents=True)
    (project.prefect_home / DATABASE).write_bytes(b"not a database" * 100)
    with (
        environment.applied({"PREFECT_API_URL": ""}),
        open_session(project) as session,
        pytest.raises(OddsmithError, match=r"damaged .*prefect\.db"),
    ):
        session.run(print)


@pytest.mark.parametrize("path", ["/api", "x/api"])
def test_a_named_server_that_does_not_answer_is_an_input_error(tmp_path, closed_port, path):
    with (
        environment.applied({"PREFECT_API_URL": closed_port + path}),
        open_session(bare_project(tmp_path)) as session,
        pytest.raises(InputError, match=f"No Prefect server answers at {closed_port}{path}"),
    ):
        session.run(print)


def test_a_wrong_password_names_its_variable(tmp_path, prefect_server):
    with (
        environment.applied({"PREFECT_API_AUTH_STRING": "oddsmith:wrong"}),
        open_session(bare_project(tmp_path)) as session,
        pytest.raises(InputError, match=r"401.*PREFECT_API_AUTH_STRING"),
    ):
        session.run(print)


def test_a_server_is_found_only_while_it_holds_the_lock(tmp_path):
    address = Address(4321, kept_password(tmp_path))
    with sole_server(tmp_path):
        assert find_served(tmp_path) is None
        publish(tmp_path, address)
        assert find_served(tmp_path) == address
        with pytest.raises(InputError, match=r"already served at http://127\.0\.0\.1:4321"):
            sole_server(tmp_path).__enter__()
    # As after a kill, or in a copy of the folder.
    publish(tmp_path, address)
    assert find_served(tmp_path) is None


@pytest.mark.parametrize("text", ["", "no-colon", "user:", "user:pässword"])
def test_a_password_that_would_not_protect_the_server_is_refused(tmp_path, text):
    (tmp_path / "password").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match="user:password"):
        kept_password(tmp_path)


def test_a_port_in_use_is_an_input_error(tmp_path, oddsmith):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = oddsmith("serve", "--port", port, "--project", bare_project(tmp_path).root)
    assert outcome.status == 2
    assert f"127.0.0.1:{port}" in outcome.stderr
    assert "--port" in outcome.stderr


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("time_zone", "Europe/Lundon"),
        ("time_zone", "Europe"),
        ("monitor_cron", "every day"),
        ("train_cron", "0 7 31 2 *"),
        ("webhook", "hooks.example.com"),
        ("notification_block", "risk"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, oddsmith, setting, value):
    project = bare_project(tmp_path, **{setting: value})
    outcome = oddsmith("serve", "--port", 0, "--project", project.root)
    assert outcome.status == 2
    assert f"serve.{setting}" in outcome.stderr
