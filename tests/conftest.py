import io
import json
import os
import shutil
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


@pytest.fixture(scope="session")
def public_data():
    """The folder of public credit data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ODDSMITH_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public credit data is absent; name its folder in ODDSMITH_DATA")
    return folder


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless asked for with `-m slow`")
    config.option.markexpr = config.option.markexpr or "not slow"


def pytest_collection_modifyitems(items):
    """The longest file starts first, so that no worker is left to finish it alone."""
    items.sort(key=lambda item: item.path.name != "test_serve.py")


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
