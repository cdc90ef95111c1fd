"""Tell Prefect's automations, and people, what has happened to a project."""

import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import httpx
from prefect.blocks.abstract import NotificationBlock, NotificationError
from prefect.blocks.core import Block
from prefect.client.orchestration import get_client
from prefect.events import Event, Resource

from oddsmith.common import files
from oddsmith.common.errors import OddsmithError
from oddsmith.store import holds
from oddsmith.store.project import InboxKind, Project

ALARM_RAISED = "oddsmith.alarm.raised"
VERSION_PROMOTED = "oddsmith.version.promoted"

_UNTOLD_ALARMS = "untold-alarms.txt"
# An alarm's figures move from run to run, and it is still the same alarm.
_FIGURE = re.compile(r"(?<!Version )-?\b\d[\d.,-]*")

_WEBHOOK_SECONDS = 20
_RETRY_SECONDS = (1, 2, 4, 8)
_LONGEST_WAIT_SECONDS = 60
# Even at six bytes a character, within Teams's 28 KB and Google Chat's 32,000 bytes.
_CHAT_CHARACTERS = 4000
_CUT_SHORT = "\n\nCut short. The run's report has the rest."

# Chat services and mail read these as mentions, links and tags, and share no way to escape them.
_INERT = str.maketrans(
    {
        "<": "\N{FULLWIDTH LESS-THAN SIGN}",
        ">": "\N{FULLWIDTH GREATER-THAN SIGN}",
        "[": "\N{FULLWIDTH LEFT SQUARE BRACKET}",
        "]": "\N{FULLWIDTH RIGHT SQUARE BRACKET}",
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
    }
)


def announce_alarms(project: Project, messages: list[str]) -> None:
    """Set off a retraining, and tell people. On OddsmithError, announce them again next run.

    An alarm that is announced again, because people could not be told, sets off no second one.
    """
    record = project.store / _UNTOLD_ALARMS
    if not messages:
        files.remove(record)
        return
    untold = set(record.read_text(encoding="utf-8").split("\n")) if record.exists() else set()
    alarms = {_FIGURE.sub("#", _as_text(message)) for message in messages}
    if not alarms <= untold:
        _emit(project, ALARM_RAISED, {"messages": messages})
        files.write_text(record, "\n".join(sorted(alarms)))
    count = "1 alarm" if len(messages) == 1 else f"{len(messages)} alarms"
    tell_people(project, count, messages)
    files.remove(record)


def announce_holds(project: Project, *kinds: InboxKind) -> list[str]:
    """Tell people of each held file, once. Returns why that failed; the next run tries again."""
    for kind in kinds:
        if untold := holds.untold(project, kind):
            messages = holds.held(project, kind)
            topic = "1 file held" if len(untold) == 1 else f"{len(untold)} files held"
            try:
                tell_people(project, topic, [messages[name] for name in untold])
            except OddsmithError as error:
                return [str(error)]
            holds.record_told(project, kind, list(untold.values()))
    return []


def announce_promotion(project: Project, version: int) -> None:
    """Set off a rescoring with the new champion."""
    _emit(project, VERSION_PROMOTED, {"version": version})


def project_resource(project: Project) -> dict[str, str]:
    """What keeps one project's events from setting off another's runs on a shared server."""
    return {"prefect.resource.id": f"oddsmith.project.{project.root}"}


def tell_people(project: Project, topic: str, messages: list[str]) -> None:
    """Try every channel that is set, then raise if one has failed."""
    settings = project.settings.serve
    subject = _as_text(f"oddsmith, {project.root.name}: {topic}")
    body = "\n\n".join(map(_as_text, messages))
    failures = []
    if settings.webhook:
        document = {
            "text": f"{subject}\n\n{body}",
            "project": str(project.root),
            "messages": messages,
        }
        failures.append(_post(settings.webhook, document))
    if settings.notification_block:
        failures.append(_notify(settings.notification_block, subject, body))
    if any(failures):
        raise OddsmithError(
            f"Could not tell people ({topic}): {'; '.join(filter(None, failures))}."
            f" Check the receiver, and [serve] in {project.settings_file}."
        )


def _as_text(words: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", words).translate(_INERT)


def _emit(project: Project, name: str, payload: dict[str, object]) -> None:
    """Prefect's `emit_event` would hide a failure, and with it a retraining that never starts."""
    event = Event(event=name, resource=Resource(project_resource(project)), payload=payload)
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=[event.model_dump(mode="json")])
    except httpx.HTTPError as error:
        raise OddsmithError(
            f"The Prefect server did not take the event {name}: {_describe(error)}."
            " Check that it is running."
        ) from None


def _post(url: str, document: dict[str, Any]) -> str | None:
    body = _shaped_for_service(url, document)
    try:
        _retry_if_throttled(
            lambda: httpx.post(url, json=body, timeout=_WEBHOOK_SECONDS).raise_for_status()
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"the webhook failed ({_describe(error)})"
    return None


def _shaped_for_service(url: str, document: dict[str, Any]) -> dict[str, Any]:
    """The path tells the service, whose host differs between clouds and behind a gateway."""
    path, text = urlsplit(url).path, document["text"]
    if len(text) > _CHAT_CHARACTERS:
        text = text[: _CHAT_CHARACTERS - len(_CUT_SHORT)] + _CUT_SHORT
    if re.search(r"/v1/spaces/[^/]+/messages$", path):
        # Google Chat refuses a field that it does not know.
        return {"text": text}
    if path.endswith("/paths/invoke"):
        # Teams Workflows accepts any JSON, and posts only cards. A Logic App has such a URL too.
        card = {
            "type": "AdaptiveCard",
            "version": "1.2",
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "body": [{"type": "TextBlock", "text": text, "wrap": True}],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return document | {"type": "message", "attachments": [attachment]}
    return document


def _retry_if_throttled(send: Callable[[], object]) -> None:
    for seconds in _RETRY_SECONDS:
        try:
            send()
            return
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                raise
            asked = error.response.headers.get("Retry-After", "")
            time.sleep(min(int(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else seconds)
        except NotificationError:
            # Most blocks give no status, so any failure may be a throttling.
            time.sleep(seconds)
    send()


def _notify(name: str, subject: str, body: str) -> str | None:
    try:
        block = Block.load(name)
    except (ValueError, KeyError, httpx.HTTPError):
        return f"the block {name} is not on this Prefect server, or its package is not installed"
    if not isinstance(block, NotificationBlock):
        return f"the block {name} is not a notification block"
    try:
        with block.raise_on_failure():
            # Called outside an event loop, Prefect runs it at once.
            _retry_if_throttled(lambda: block.notify(body, subject))
    except (NotificationError, httpx.HTTPError, OSError, ValueError) as error:
        return f"the block {name} failed ({_describe(error)})"
    return None


def _describe(error: Exception) -> str:
    """An error's own text may quote a URL, and a webhook's URL is its password."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    return type(error).__name__
