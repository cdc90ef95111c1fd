import getpass
import io
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

from oddsmith.orchestration import environment
from oddsmith.orchestration.address import LOOPBACK, new_password
from oddsmith.orchestration.launch import DATABASE, launched
from oddsmith.orchestration.session import send_last_records

# Before any test module imports Prefect.
os.environ.update(environment.PRIVATE | environment.QUIET)

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

NO_PUBLIC_DATA = "the public credit data is absent; name its folder in ODDSMITH_DATA"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public credit data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ODDSMITH_DATA", default))
    if not folder.is_dir():
        pytest.skip(NO_PUBLIC_DATA)
    return folder


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless asked for with `-m slow`")
    config.option.markexpr = config.option.markexpr or "not slow"
    # A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: item.path.name not in ("test_restart.py", "test_serve.py"))


def fail_if_skipped_in_ci(report):
    """CI installs every program, so a skip there would hide a test that no longer runs."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if NO_PUBLIC_DATA not in reason:
            report.outcome, report.longrepr = "failed", f"CI allows no skip. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.fixture(scope="session")
def postgres():
    """A superuser's psycopg connection, in autocommit, to a throwaway server on loopback."""
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if initdb is None:
        pytest.skip("PostgreSQL's initdb is not on PATH")
    import psycopg

    # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
    owner = "nobody" if os.geteuid() == 0 else None
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True)

        Path(folder, "password").write_text(password)
        if owner:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, owner)
        login = ("--username=postgres", "--pwfile=password", "--auth=scram-sha-256")
        run("initdb", *login, "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
        with socket.create_server((LOOPBACK, 0)) as free:
            port = free.getsockname()[1]
        options = f"-h {LOOPBACK} -p {port} -k '' -F"
        run("pg_ctl", "start", "--log=log", "--timeout=300", "--options", options)
        try:
            with psycopg.connect(
                host=LOOPBACK, port=port, user="postgres", password=password, autocommit=True
            ) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="session")
def mysql():
    """A PyMySQL connection to an empty database, on a throwaway server with no network port."""
    mysqld = shutil.which("mysqld")
    if mysqld is None:
        pytest.skip("MySQL's mysqld is not on PATH")
    import pymysql

    with tempfile.TemporaryDirectory(prefix="mysql-") as folder:
        address = Path(folder, "socket")
        command = [
            mysqld,
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--user={getpass.getuser()}",
        ]
        command += ["--innodb-flush-method=nosync", "--skip-log-bin"]
        subprocess.run([*command, "--initialize-insecure"], check=True)
        command += ["--skip-networking", "--mysqlx=off", f"--socket={address}"]
        with subprocess.Popen(command) as server:
            try:
                while server.poll() is None and not address.exists():
                    time.sleep(0.1)
                with pymysql.connect(unix_socket=str(address), user="root") as connection:
                    connection.query("CREATE DATABASE loans")
                    connection.select_db("loans")
                    yield connection
            finally:
                server.kill()


@dataclass(frozen=True)
class PrefectServer:
    api_url: str
    password: str
    database: Path
    """SQLite, with the newest writes in the `-wal` file beside it."""


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """A real server, which this process and its children use. Each xdist worker has its own."""
    home = tmp_path_factory.mktemp("prefect")
    with launched(home, new_password()) as server:
        address = server.address
        with environment.applied(environment.at_home(home) | address.client_environment()):
            server.wait_until_ready()
            yield PrefectServer(address.api_url, address.password, home / DATABASE)
            send_last_records()


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def oddsmith(prefect_server):
    """Run the command line in this process: `oddsmith("train", "--project", folder).status`."""
    from oddsmith.cli.app import main

    def run(*arguments):
        stdout, stderr = io.StringIO(), io.StringIO()
        with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(ended.value.code or 0, stdout.getvalue(), stderr.getvalue())

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright's event loop lives as long, so the scope is one module."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield opened
        opened.close()


@pytest.fixture
def page(browser):
    """A Playwright page with two more lists: `console_errors`, and blocked `outside_requests`."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page = context.new_page()
    page.console_errors, page.outside_requests = [], []

    def is_outside(url):
        return urlsplit(url).hostname not in (None, LOOPBACK)

    def block(route):
        page.outside_requests.append(route.request.url)
        route.abort()

    context.route(is_outside, block)
    page.on("console", lambda line: line.type == "error" and page.console_errors.append(line.text))
    page.on("pageerror", lambda error: page.console_errors.append(str(error)))
    yield page
    context.close()
