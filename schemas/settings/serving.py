"""Settings of `oddsmith serve`, and of how alarms reach people."""

from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import field_validator

from oddsmith.schemas.section import Section


class ServeSettings(Section):
    time_zone: str = "UTC"
    """The zone of the schedules, such as "Europe/London"."""
    rescore_cron: str = "0 * * * *"
    """When to score the inbox: minute, hour, day, month, weekday. "" is never."""
    monitor_cron: str = "30 6 * * *"
    """When to monitor."""
    train_cron: str = "0 7 1 * *"
    """When to retrain, besides after an alarm."""
    compare_cron: str = ""
    """When to compare the model families."""
    webhook: str = ""
    """A URL that is sent each alarm as JSON. Keep a secret one in a notification block."""
    notification_block: str = ""
    """A Prefect notification block that is sent each alarm, such as "slack-webhook/risk"."""

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone, as "Europe/London" is') from None
        return name

    @field_validator("webhook")
    @classmethod
    def _check_webhook(cls, url: str) -> str:
        parts = urlsplit(url)
        if url and not (parts.scheme in ("http", "https") and parts.hostname):
            raise ValueError("write a URL that starts with https:// or http://")
        return url

    @field_validator("notification_block")
    @classmethod
    def _check_block(cls, name: str) -> str:
        if name and not all(name.partition("/")):
            raise ValueError('write the block\'s type and name, as in "slack-webhook/risk"')
        return name
