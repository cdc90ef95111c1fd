import pytest
from orchestration.support import bare_project, receiving
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.system import Secret

from oddsmith.common.errors import OddsmithError
from oddsmith.tasks.notify import announce_alarms, tell_people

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
