"""Tell Prefect's automations, and people, what has happened to a project."""

import re

import httpx
from prefect.blocks.abstract import NotificationBlock, NotificationError
from prefect.blocks.core import Block
from prefect.client.orchestration import get_client
from prefect.events import Event, Resource

from oddsmith.common.errors import OddsmithError
from oddsmith.store.project import Project

ALARM_RAISED = "oddsmith.alarm.raised"
VERSION_PROMOTED = "oddsmith.version.promoted"

_WEBHOOK_SECONDS = 20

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
    """Set off a retraining, and tell people. On OddsmithError, announce them again next run."""
    if messages:
        _emit(project, ALARM_RAISED, {"messages": messages})
        count = "1 alarm" if len(messages) == 1 else f"{len(messages)} alarms"
        tell_people(project, count, messages)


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


def _post(url: str, document: object) -> str | None:
    try:
        httpx.post(url, json=document, timeout=_WEBHOOK_SECONDS).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"the webhook failed ({_describe(error)})"
    return None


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
            block.notify(body, subject)  # type: ignore[unused-coroutine]
    except (NotificationError, httpx.HTTPError, OSError, ValueError) as error:
        return f"the block {name} failed ({_describe(error)})"
    return None


def _describe(error: Exception) -> str:
    """An error's own text may quote a URL, and a webhook's URL is its password."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    return type(error).__name__
