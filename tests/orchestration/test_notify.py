import time

import pytest
from orchestration.chat_services import GoogleChat, Slack, TeamsWorkflows
from orchestration.support import Api, bare_project, eventually, receiving
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.system import Secret

from oddsmith.common.errors import OddsmithError
from oddsmith.tasks.notify import (
    ALARM_RAISED,
    announce_alarms,
    announce_promotion,
    project_resource,
    tell_people,
)

pytestmark = pytest.mark.usefixtures("prefect_server")


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture
def block(receiver):
    CustomWebhookNotificationBlock(
        name="risk",
        url=receiver.url,
        json_data={"title": "{{subject}}", "text": "{{body}}"},
        secrets={"token": "hidden"},
    ).save("risk", overwrite=True)
    return "custom-webhook/risk"


def test_a_webhook_gets_the_alarms_once(tmp_path, receiver):
    project = bare_project(tmp_path / "cars", webhook=receiver.url)
    announce_alarms(project, [])
    announce_alarms(project, ["Gini fell.", "PSI rose."])
    assert receiver.received == [
        {
            "text": "oddsmith, cars: 2 alarms\n\nGini fell.\n\nPSI rose.",
            "project": str(project.root),
            "messages": ["Gini fell.", "PSI rose."],
        }
    ]


@pytest.mark.parametrize("kind", [Slack, GoogleChat, TeamsWorkflows])
def test_a_chat_service_posts_short_and_long_messages(tmp_path, kind):
    service = kind()
    with receiving(service.path, service) as receiver:
        project = bare_project(tmp_path / "cars", webhook=receiver.url)
        tell_people(project, "1 alarm", ["Gini fell."])
        tell_people(project, "900 alarms", [f"北京 {n} has moved." * 3 for n in range(900)])
    short, long = service.posted
    assert short == "oddsmith, cars: 1 alarm\n\nGini fell."
    assert long.startswith("oddsmith, cars: 900 alarms\n\n北京 0 has moved.")
    assert kind is Slack or long.endswith("has the rest.")


@pytest.mark.parametrize("retry_after", ["1", None])
def test_a_throttled_webhook_is_tried_again_after_a_wait(tmp_path, receiver, retry_after):
    receiver.throttles, receiver.retry_after = 1, retry_after
    start = time.monotonic()
    tell_people(bare_project(tmp_path, webhook=receiver.url), "1 alarm", ["Gini fell."])
    assert time.monotonic() - start >= 1
    assert len(receiver.received) == 2


def test_endless_throttling_is_a_failure(tmp_path, receiver, block):
    receiver.throttles, receiver.retry_after = 99, "0"
    project = bare_project(tmp_path, webhook=receiver.url, notification_block=block)
    with pytest.raises(OddsmithError, match=r"webhook failed \(status 429.*block .*status 429"):
        tell_people(project, "1 alarm", ["Gini fell."])
    assert len(receiver.received) == 10


@pytest.mark.slow
def test_an_alarm_that_cannot_be_delivered_sets_off_one_retraining(
    tmp_path, receiver, prefect_server
):
    project = bare_project(tmp_path, webhook=receiver.url)
    first, moved = (["Version 1: Gini fell to 0.41."], ["Version 1: Gini fell to -0.1."])
    wider, next_version = [*moved, "Version 1: x2 has moved."], ["Version 2: Gini fell to 0.3."]
    receiver.status = 500
    for messages in (first, first, moved, wider, wider, next_version):
        with pytest.raises(OddsmithError):
            announce_alarms(project, messages)
    receiver.status = 200
    announce_alarms(project, next_version)
    # Once delivered, the same words are a new alarm.
    announce_alarms(project, next_version)
    announce_promotion(project, 3)

    api = Api(prefect_server.api_url, prefect_server.password)
    ours = {"resource": {"labels": project_resource(project)}, "order": "ASC"}

    def events():
        return api.post("/events/filter", filter=ours)["events"]

    eventually(lambda: any(event["event"] != ALARM_RAISED for event in events()))
    raised = [event["payload"]["messages"] for event in events()[:-1]]
    assert raised == [first, wider, next_version, next_version]


def test_a_column_name_reaches_a_block_as_text(tmp_path, receiver, block):
    project = bare_project(tmp_path / "cars", notification_block=block)
    announce_alarms(project, ['<!channel> @all [a](b) "{{token}}"\r\nBcc: moved'])
    (sent,) = receiver.received
    assert sent["title"] == "oddsmith, cars: 1 alarm"
    assert not set(sent["text"]) & set("<>@[]\r\n")
    assert '"{{token}}"' in sent["text"]


def test_every_channel_is_tried_and_a_failure_keeps_the_url_secret(tmp_path, receiver, block):
    receiver.status = 500
    project = bare_project(tmp_path, webhook=receiver.url, notification_block=block)
    with pytest.raises(
        OddsmithError, match=r"webhook failed \(status 500.*block .* failed"
    ) as told:
        announce_alarms(project, ["Gini fell."])
    assert len(receiver.received) == 2
    assert "s3cret" not in str(told.value)
    assert told.value.__context__ is None


@pytest.mark.parametrize(
    ("name", "words"),
    [("slack-webhook/absent", "is not on this Prefect server"), ("secret/key", "is not a notif")],
)
def test_a_block_that_cannot_notify_is_named(tmp_path, name, words):
    Secret(value="x").save("key", overwrite=True)
    with pytest.raises(OddsmithError, match=f"{name} {words}"):
        tell_people(bare_project(tmp_path, notification_block=name), "1 alarm", ["Gini fell."])
