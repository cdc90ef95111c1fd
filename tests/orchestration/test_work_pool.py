import socket
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from orchestration.support import (
    SCRIPTS,
    Api,
    bare_project,
    copy_project,
    eventually,
    plain_environment,
    running,
    shell,
)
from prefect.workers.process import ProcessWorker

from oddsmith.orchestration.address import LOOPBACK, Address, new_password
from oddsmith.orchestration.deployments import plan_jobs
from oddsmith.tasks.notify import project_resource

PREFECT_YAML = Path(__file__).parents[2] / "deployments" / "prefect.yaml"


def test_prefect_yaml_deploys_what_serve_does(tmp_path):
    project = bare_project(tmp_path)
    text = PREFECT_YAML.read_text().replace("{{ $ODDSMITH_PROJECT }}", str(project.root))
    deployed = {
        deployment["entrypoint"]: (
            [(each["cron"], each["timezone"]) for each in deployment.get("schedules", [])],
            [(each["expect"], each["match"]) for each in deployment.get("triggers", [])],
        )
        for deployment in yaml.safe_load(text)["deployments"]
    }
    assert deployed == {
        f"{job.flow.fn.__module__}.{job.flow.fn.__name__}": (
            [(job.schedule.cron, job.schedule.timezone)] if job.schedule else [],
            [([job.event], project_resource(project))] if job.event else [],
        )
        for job in plan_jobs(project)
    }


@pytest.fixture
def team_server(postgres, tmp_path):
    """`prefect server start` on PostgreSQL, as docs/serving.md sets it up."""
    postgres.execute("CREATE USER prefect PASSWORD 'secret'")
    postgres.execute("CREATE DATABASE prefect OWNER prefect")
    login = {"password": postgres.info.password, "dbname": "prefect", "autocommit": True}
    with socket.create_server((LOOPBACK, 0)) as free:
        address = Address(free.getsockname()[1], new_password())
    database_url = f"postgresql+asyncpg://prefect:secret@{LOOPBACK}:{postgres.info.port}/prefect"
    environment = plain_environment(
        PREFECT_HOME=str(tmp_path),
        PREFECT_SERVER_DATABASE_CONNECTION_URL=database_url,
        PREFECT_SERVER_API_AUTH_STRING=address.password,
        PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED="true",
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS=address.url,
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        DO_NOT_TRACK="1",
        # On a busy machine, the default of five seconds can pass.
        PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT="60",
    )
    command = [SCRIPTS / "prefect", "--no-prompt", "server", "start", "--no-ui"]
    command += ["--host", LOOPBACK, "--port", str(address.port)]

    def answers():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{address.api_url}/health", trust_env=False).is_success

    with psycopg.connect(postgres.info.dsn, **login) as database:
        database.execute("CREATE EXTENSION pg_trgm")
        with running(command, env=environment, cwd=tmp_path) as server:
            eventually(answers)
            yield Api(address.api_url, address.password, deployment="cars"), database


@pytest.mark.slow
def test_a_process_worker_scores_monitors_and_retrains(trained, team_server, tmp_path):
    project = copy_project(trained, tmp_path / "prêts auto")
    api, database = team_server
    environment = api.environment | {
        "PREFECT_HOME": str(tmp_path),
        "ODDSMITH_PROJECT": str(project.root),
        "ODDSMITH_NAME": "cars",
        "ODDSMITH_POOL": "risk",
        "PREFECT_WORKER_QUERY_SECONDS": "2",
    }
    # Through the API, because `prefect work-pool create` looks the types up online.
    template = ProcessWorker.get_default_base_job_template()
    api.post("/work_pools/", name="risk", type="process", base_job_template=template)
    deploy = ("--no-prompt", "deploy", "--all", "--prefect-file", PREFECT_YAML)
    shell("prefect", *deploy, environment=environment)
    assert api.deployment("train")["global_concurrency_limit"]["limit"] == 1
    # Or the clock could start a run of its own.
    for job in ("rescore", "monitor", "train"):
        deployment = api.deployment(job)
        path = f"/deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
        api.client.delete(path).raise_for_status()

    command = [SCRIPTS / "prefect", "worker", "start", "--pool", "risk"]
    command += ["--type", "process", "--install-policy", "never"]
    with running(command, env=environment, cwd=tmp_path):
        api.completed(api.start("rescore", out="scores.csv"))
        api.completed(api.start("monitor"))
        (retraining,) = eventually(lambda: api.triggered("train"))
        api.completed(retraining["id"])
    assert (project.root / "scores.csv").exists()
    assert project.version(2).is_dir()
    completed = "SELECT count(*) FROM flow_run WHERE state_type = 'COMPLETED'"
    assert database.execute(completed).fetchone() == (3,)
