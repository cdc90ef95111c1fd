"""The environment variables that configure Prefect, and how this process takes them on."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

PRIVATE = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # Prefect would pickle each result to a folder outside the store.
    "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "false",
    "PREFECT_TASKS_DEFAULT_PERSIST_RESULT": "false",
}

# The log still reaches the server, and its UI.
QUIET = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_HANDLERS_DEBUG_LEVEL": "CRITICAL",
}


def results_at(home: Path) -> dict[str, str]:
    """Prefect saves a failed run's exception whatever it is told, and that may hold data."""
    return {"PREFECT_RESULTS_LOCAL_STORAGE_PATH": str(home / "storage")}


def at_home(home: Path) -> dict[str, str]:
    """Keep Prefect's files in this folder, and leave the user's profiles unread."""
    return results_at(home) | {
        "PREFECT_HOME": str(home),
        "PREFECT_PROFILES_PATH": str(home / "profiles.toml"),
        "PREFECT_PROFILE": "ephemeral",
    }


@contextmanager
def applied(variables: Mapping[str, str]) -> Iterator[None]:
    changes = {name: value for name, value in variables.items() if os.environ.get(name) != value}
    with ExitStack() as undo:
        # Prefect reads its settings once, when it is imported.
        is_stale = bool(changes) and "prefect.context" in sys.modules
        if is_stale:
            from prefect.context import refresh_global_settings_context
            from prefect.logging.configuration import setup_logging

            undo.callback(refresh_global_settings_context)
        for name, value in changes.items():
            if name in os.environ:
                undo.callback(os.environ.update, {name: os.environ[name]})
            else:
                undo.callback(os.environ.pop, name, None)
            os.environ[name] = value
        if is_stale:
            refresh_global_settings_context()
            if changes.keys() & QUIET.keys():
                setup_logging()
        yield
