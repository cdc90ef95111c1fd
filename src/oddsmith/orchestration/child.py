"""The server's own process. It runs in Prefect's home folder, until its standard input closes."""

import os
import socket
import sys
import threading
from base64 import b64encode
from collections.abc import Callable
from http.client import HTTPConnection

from oddsmith.common.loading import loading
from oddsmith.orchestration.address import LOOPBACK, Address
from oddsmith.orchestration.launch import DATABASE

_ALWAYS = {
    # Relative, because a URL cannot hold every character that a folder's name can.
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{DATABASE}",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P90D",
}

_TEMPORARY = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    # No run can start here. The next `serve` answers the events that it has missed.
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # Written one by one, task runs are still queued when the server stops, and are lost.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "1000",
}

_LASTING = {
    "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_STATIC_DIRECTORY": "ui",
    # Housekeeping that would otherwise wake an idle server every few seconds.
    "PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY": "PT60S",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "30",
} | {
    f"PREFECT_SERVER_SERVICES_{service}_LOOP_SECONDS": "60"
    for service in (
        "CANCELLATION_CLEANUP",
        "CLEANUP_RECONCILER",
        "FOREMAN",
        "LATE_RUNS",
        "PAUSE_EXPIRATIONS",
        "REPOSSESSOR",
    )
}

# Prefect's UI would fetch logos from other hosts. Nor may another site put it in a frame.
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"


class _Lifeline(threading.Thread):
    """Waits for the parent to finish or die. Until the server runs, there is nothing to save."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.stop: Callable[[], None] = lambda: os._exit(0)

    def run(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self.stop()


def _ask_for_last_route(port: int) -> HTTPConnection:
    """Routes are built when first searched. Have that done while the parent is still importing."""
    password = b64encode(os.environ["PREFECT_SERVER_API_AUTH_STRING"].encode()).decode()
    connection = HTTPConnection(LOOPBACK, port)
    connection.request("GET", "/api/hello", headers={"Authorization": f"Basic {password}"})
    return connection


def main(port: int, ui: bool) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        print(os.strerror(error.errno or 0))
        return
    port = listener.getsockname()[1]
    print(port, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lifeline = _Lifeline()
    lifeline.start()

    os.environ.update(_ALWAYS | (_LASTING if ui else _TEMPORARY))
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = Address(port, "").url
    with loading():
        import uvicorn
        from prefect.server.api.server import create_app

        from oddsmith.orchestration.database import prepare_database, prune_old_runs
        from oddsmith.orchestration.retrying import RetryWhenBusy

        prepare_database()
        if not ui:
            prune_old_runs()
        app = RetryWhenBusy(create_app(ephemeral=not ui))
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="error",
            lifespan="on",
            headers=[("Content-Security-Policy", _POLICY)],
            timeout_graceful_shutdown=5,
        )
    )
    lifeline.stop = lambda: setattr(server, "should_exit", True)
    warming = _ask_for_last_route(port)
    server.run(sockets=[listener])
    warming.close()
    # Everything is saved, and the command would wait for the interpreter to free its objects.
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), ui=sys.argv[2] == "ui")
