"""One served project lives through a lender's cycle. Each fixture is a step of it."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from orchestration.support import PATIENCE_SECONDS, alive, copy_project, eventually, serving, shell
from playwright.sync_api import expect

from oddsmith.orchestration.deployments import plan_jobs
from oddsmith.store import registry

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory, team):
    project = copy_project(
        trained,
        tmp_path_factory.mktemp("served") / "prêts auto",
        # A sixth field counts seconds.
        rescore_cron="* * * * * */10",
        time_zone="Asia/Kolkata",
        webhook=team.url,
    )
    with serving(project) as serve:
        yield serve


@pytest.fixture(scope="module")
def scheduled_run(served):
    api = served.api
    (first, *_) = eventually(
        lambda: [r for r in api.runs("rescore") if r["state_type"] != "SCHEDULED"]
    )
    api.client.post(f"/deployments/{first['deployment_id']}/pause_deployment").raise_for_status()
    for run in api.runs("rescore"):
        if run["state_type"] == "SCHEDULED":
            api.client.delete(f"/flow_runs/{run['id']}")
    return api.completed(first["id"])


@pytest.fixture(scope="module")
def monitoring_run(served, scheduled_run):
    command = ("deployment", "run", "oddsmith-monitor/monitor", "--param", "as_of=2022-06-30")
    home = {"PREFECT_HOME": str(served.project.root.parent)}
    shell("prefect", *command, environment=served.api.environment | home)
    (run,) = served.api.runs("monitor")
    return served.api.completed(run["id"])


@pytest.fixture(scope="module")
def retraining_run(served, monitoring_run):
    (run,) = eventually(lambda: served.api.triggered("train"))
    return served.api.completed(run["id"])


def test_a_scheduled_run_scores_the_inbox(served, scheduled_run):
    (schedule,) = served.api.deployment("rescore")["schedules"]
    assert schedule["schedule"]["timezone"] == "Asia/Kolkata"
    assert scheduled_run["auto_scheduled"]
    assert "6,000" in served.api.artifacts(scheduled_run["id"])["scores"]


def test_the_api_needs_the_password_a_token_and_its_own_origin(served):
    path, credentials = f"{served.url}/api/deployments/filter", tuple(served.password.split(":"))
    token = {n: served.api.client.headers[n] for n in ("Prefect-Csrf-Client", "Prefect-Csrf-Token")}
    with httpx.Client(trust_env=False, timeout=60) as client:
        assert client.get(f"{served.url}/api/csrf-token?client=x").status_code == 401
        assert client.post(path, headers=token).status_code == 401
        assert client.post(path, headers=token, auth=("oddsmith", "wrong")).status_code == 401
        assert client.post(path, auth=credentials).status_code == 403
        assert len(client.post(path, headers=token, auth=credentials).json()) == len(
            plan_jobs(served.project)
        )
        asking = {"Origin": "http://other.invalid", "Access-Control-Request-Method": "POST"}
        assert "access-control-allow-origin" not in client.options(path, headers=asking).headers
    listening = {
        connection.laddr.ip
        for child in alive(served.children()[:1])
        for connection in child.net_connections()
        if connection.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}
    assert (served.project.prefect_home / "password").stat().st_mode & 0o777 == 0o600
    assert served.password not in served.terminal


@pytest.mark.parametrize("job", ["train", "rescore", "monitor", "compare", "promote", "rollback"])
def test_every_parameter_is_typed_and_described(served, job):
    for parameter in served.api.deployment(job)["parameter_openapi_schema"]["properties"].values():
        assert parameter["description"]
        assert parameter.keys() & {"type", "anyOf"}


def test_a_run_with_bad_parameters_is_refused(served):
    for parameters in ({"version": "two"}, {"version": 2, "project": "elsewhere"}):
        with pytest.raises(httpx.HTTPStatusError, match="409"):
            served.api.start("promote", **parameters)


def test_an_alarm_reaches_people(served, monitoring_run, team):
    (alarm,) = team.received
    assert "as of 2022-06-30: Gini has fallen" in alarm["text"]


def test_an_alarm_triggers_a_retraining(served, retraining_run):
    assert {"training", "card"} <= served.api.artifacts(retraining_run["id"]).keys()
    assert served.project.version(2).is_dir()
    assert registry.champion(served.project) == 1


def test_a_promotion_from_the_run_form_leads_to_a_rescoring(
    served, monitoring_run, retraining_run, page
):
    api = served.api
    page.set_default_timeout(90_000)
    page.goto(served.url)
    page.locator("input[type=password]").fill(served.password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/dashboard*")
    page.goto(f"{served.url}/v2/deployments/deployment/{api.deployment('promote')['id']}/run")
    page.get_by_role("spinbutton", name="version").fill("2")
    page.get_by_role("switch", name=re.compile("^force")).click()
    page.get_by_role("textbox", name="reason").fill("<script>committee</script>")
    page.get_by_role("button", name="Submit").click()
    (promotion,) = eventually(lambda: page.wait_for_timeout(1) or api.runs("promote"))

    def open_artifact(run, key):
        page.goto(f"{served.url}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
        page.get_by_role("link", name=re.compile(f"^MARKDOWN {key} ", re.IGNORECASE)).click()

    open_artifact(monitoring_run, "monitoring")
    chart = page.get_by_role("img", name="Gini by period")
    chart.wait_for()
    expect(chart).not_to_have_js_property("naturalWidth", 0)
    open_artifact(api.completed(promotion["id"]), "champion")
    page.get_by_text(re.compile("version 2", re.IGNORECASE)).first.wait_for()
    page.goto(f"{served.url}/v2/blocks/catalog")
    page.get_by_text("Slack Webhook").first.wait_for()
    assert page.outside_requests == []
    page.close()

    assert registry.champion(served.project) == 2
    (rescoring,) = eventually(lambda: api.triggered("rescore"))
    api.completed(rescoring["id"])
    assert list(served.project.ledger.glob("model_version=2/*"))


def test_the_rest_api_starts_a_run_with_parameters(served, scheduled_run):
    run = served.api.start("rescore", file="past.csv", out="past scores.csv", model=1)
    served.api.completed(run)
    assert len((served.project.root / "past scores.csv").read_text().splitlines()) == 6_001


def test_no_other_job_waits_for_a_training_and_a_second_training_has_no_process(served):
    api = served.api
    eventually(lambda: not served.run_processes())
    first = api.start("train")
    (training,) = eventually(served.run_processes)
    training.suspend()
    second = api.start("train")
    api.completed(api.start("rollback"))
    assert registry.champion(served.project) == 1
    eventually(lambda: len(api.triggered("rescore")) == 2)
    api.completed(api.triggered("rescore")[-1]["id"])
    eventually(lambda: served.run_processes() == [training])
    assert [api.run(run)["state_type"] for run in (first, second)] == ["PENDING", "SCHEDULED"]
    api.client.delete(f"/flow_runs/{second}").raise_for_status()
    training.resume()
    api.completed(first)


def test_every_press_of_run_in_a_burst_starts_one_run(served):
    path = f"/deployments/{served.api.deployment('compare')['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    with ThreadPoolExecutor(16) as pool:
        presses = [
            pool.submit(served.api.client.post, path, json={"state": later}) for _ in range(16)
        ]
    assert [press.result().status_code for press in presses] == [201] * 16
    assert len(served.api.runs("compare")) == 16


def test_sigterm_leaves_no_process(served):
    children = served.children()
    served.process.send_signal(signal.SIGTERM)
    assert served.process.wait(PATIENCE_SECONDS) == 0
    eventually(lambda: not alive(children))
    assert "Traceback" not in served.terminal
    assert served.terminal.endswith("Stopped.\n")
