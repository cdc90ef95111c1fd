"""What the server's tests share: a local receiver, child processes and a client of the REST API."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil
import tomlkit

from oddsmith.orchestration.launch import DATABASE
from oddsmith.store.project import Project

PATIENCE_SECONDS = 300
SCRIPTS = Path(sys.executable).parent

_CONTRACT = """
[data]
file = "loans.csv"
bad = ["1"]
good = ["0"]
[columns.bad]
role = "target"
type = "category"
"""


def bare_project(folder, **serve):
    """Settings and no data, which is enough for all but the real flows."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in serve.items())
    (folder / "oddsmith.toml").write_text(f"{_CONTRACT}[serve]\n{lines}", encoding="utf-8")
    return Project.open(folder)


def plain_environment(**more):
    """As in a user's shell, which knows nothing of the test suite's server."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return kept | more


def eventually(look):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return found


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


@contextmanager
def receiving(path="/hook/s3cret", service=None):
    """A web server on loopback. It keeps each JSON body in `received`.

    It answers 429 `throttles` times, and then what `service` makes of the body, or else `status`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            receiver.received.append(json.loads(body))
            if receiver.throttles:
                receiver.throttles -= 1
                self.send_response(429)
                if receiver.retry_after is not None:
                    self.send_header("Retry-After", receiver.retry_after)
            elif self.headers.get_content_type() != "application/json":
                self.send_response(415)
            else:
                self.send_response(service(body) if service else receiver.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as receiver:
        receiver.received, receiver.status = [], 200
        receiver.throttles, receiver.retry_after = 0, None
        receiver.url = f"http://127.0.0.1:{receiver.server_port}{path}"
        threading.Thread(target=receiver.serve_forever, args=[0.05], daemon=True).start()
        yield receiver
        receiver.shutdown()


class Api:
    """The REST API as docs/serving.md describes it."""

    def __init__(self, api_url, password, deployment=None):
        self.deployment_name = deployment
        self.environment = plain_environment(
            PREFECT_API_URL=api_url, PREFECT_API_AUTH_STRING=password, DO_NOT_TRACK="1"
        )
        auth = tuple(password.split(":"))
        # On a busy machine, the server can close an idle connection just as it is reused.
        fresh = httpx.Limits(max_keepalive_connections=0)
        self.client = httpx.Client(
            base_url=api_url, auth=auth, timeout=PATIENCE_SECONDS, limits=fresh, trust_env=False
        )
        if token := self.client.get("/csrf-token?client=tests").json().get("token"):
            self.client.headers.update(
                {"Prefect-Csrf-Client": "tests", "Prefect-Csrf-Token": token}
            )

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def deployment(self, job):
        path = f"/deployments/name/oddsmith-{job}/{self.deployment_name or job}"
        return self.client.get(path).raise_for_status().json()

    def start_unattended(self, job, **parameters):
        """As a trigger starts it."""
        path = f"/deployments/{self.deployment(job)['id']}/create_flow_run"
        creator = {
            "Prefect-Automation-ID": str(uuid.uuid4()),
            "Prefect-Automation-Name": "dGVzdA==",
        }
        body = {"parameters": parameters}
        return self.client.post(path, json=body, headers=creator).raise_for_status().json()["id"]

    def start(self, job, **parameters):
        path = f"/deployments/{self.deployment(job)['id']}/create_flow_run"
        return self.post(path, parameters=parameters)["id"]

    def run(self, run_id):
        return self.client.get(f"/flow_runs/{run_id}").json()

    def runs(self, job):
        flows = {"name": {"any_": [f"oddsmith-{job}"]}}
        return self.post("/flow_runs/filter", flows=flows, sort="EXPECTED_START_TIME_ASC")

    def triggered(self, job):
        return [r for r in self.runs(job) if (r["created_by"] or {}).get("type") == "AUTOMATION"]

    def ended(self, run_id):
        endings = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        eventually(lambda: self.run(run_id)["state_type"] in endings)
        return self.run(run_id)

    def completed(self, run_id):
        run = self.ended(run_id)
        assert run["state_type"] == "COMPLETED", run["state"]["message"]
        return run

    def artifacts(self, run_id):
        found = self.post("/artifacts/filter", flow_runs={"id": {"any_": [run_id]}})
        return {artifact["key"]: artifact["data"] for artifact in found}


class Serve:
    """`oddsmith serve`, ready."""

    def __init__(self, project, process):
        self.project, self.process = project, process
        lines = []
        while "}\n" not in lines:
            lines.append(process.stdout.readline())
            assert lines[-1], self.terminal
        self.document = json.loads("".join(lines))
        self.url = self.document["url"]
        self.password = Path(self.document["password_file"]).read_text().strip()
        self.api = Api(self.document["api_url"], self.password)

    @property
    def terminal(self):
        return (self.project.root / "terminal.txt").read_text()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def run_processes(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "--multiprocessing-fork" in child.cmdline():
                    found.append(child)
        return found


@contextmanager
def running(command, **options):
    """A process with a group of its own, as a shell starts it. The whole group ends with it."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def serving(project):
    command = [SCRIPTS / "oddsmith", "serve", "--port", "0", "--json", "--project", project.root]
    with (
        (project.root / "terminal.txt").open("w") as terminal,
        running(
            command, stdout=subprocess.PIPE, stderr=terminal, text=True, env=plain_environment()
        ) as process,
    ):
        yield Serve(project, process)


def copy_project(project, folder, **serve):
    """Schedules are off unless they are named, so that the clock cannot start a run."""
    shutil.copytree(project.root, folder)
    settings = tomlkit.parse(project.settings_file.read_text(encoding="utf-8"))
    settings["serve"] = dict.fromkeys(("rescore_cron", "monitor_cron", "train_cron"), "") | serve
    (folder / "oddsmith.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    return Project.open(folder)


def backdate_ending(project, where, days):
    with closing(sqlite3.connect(project.prefect_home / DATABASE)) as database, database:
        earlier = f"end_time = datetime(end_time, '-{days} days')"
        assert database.execute(f"update flow_run set {earlier} where {where}").rowcount


def shell(program, *arguments, environment):
    ended = subprocess.run(
        [SCRIPTS / program, *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout
