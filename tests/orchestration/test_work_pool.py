import subprocess
from pathlib import Path

import pytest
import yaml
from orchestration.support import SCRIPTS, Api, bare_project, copy_project, eventually, shell
from prefect.workers.process import ProcessWorker

from oddsmith.orchestration.address import new_password
from oddsmith.orchestration.deployments import plan_jobs
from oddsmith.orchestration.launch import launched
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


@pytest.mark.slow
def test_a_process_worker_scores_monitors_and_retrains(trained, tmp_path):
    project = copy_project(trained, tmp_path / "prêts auto")
    with launched(tmp_path, new_password(), ui=True) as server:
        server.wait_until_ready()
        api = Api(server.address.api_url, server.address.password, deployment="cars")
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
        command = [SCRIPTS / "prefect", "worker", "start", "--pool", "risk", "--limit", "1"]
        command += ["--type", "process", "--install-policy", "never"]
        with subprocess.Popen(command, env=environment, cwd=tmp_path) as worker:
            try:
                api.completed(api.start("rescore", out="scores.csv"))
                api.completed(api.start("monitor"))
                (retraining,) = eventually(lambda: api.triggered("train"))
                api.completed(retraining["id"])
            finally:
                worker.kill()
    assert (project.root / "scores.csv").exists()
    assert project.version(2).is_dir()
