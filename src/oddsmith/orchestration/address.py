"""Where a server listens, and how a project's running `serve` is found."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from oddsmith.common import files
from oddsmith.common.errors import InputError

LOOPBACK = "127.0.0.1"

_LOCK = "serve.lock"
_PORT = "serve.json"
PASSWORD_FILE = "password"


@dataclass(frozen=True)
class Address:
    port: int
    password: str = field(repr=False)
    """`user:secret`, which Prefect calls an auth string."""

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def api_url(self) -> str:
        return f"{self.url}/api"

    def client_environment(self) -> dict[str, str]:
        """Variables outrank Prefect's profiles, `.env` and prefect.toml, which may point away."""
        bypassed = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
        return {
            "PREFECT_API_URL": self.api_url,
            "PREFECT_API_AUTH_STRING": self.password,
            "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "true",
            "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
            # A proxy would see the password, and cannot reach this machine's loopback.
            "no_proxy": "*" if bypassed == "*" else f"{bypassed},{LOOPBACK}".lstrip(","),
        }


def new_password() -> str:
    return f"oddsmith:{secrets.token_urlsafe(24)}"


def kept_password(home: Path) -> str:
    """The password of `serve`, made on first use and readable by its owner alone."""
    path = home / PASSWORD_FILE
    if not path.exists():
        files.write_text(path, new_password() + "\n")
    path.chmod(0o600)
    password = path.read_text(encoding="utf-8").strip()
    if not (password.isascii() and all(password.partition(":"))):
        raise InputError(
            f"{path} must hold user:password in ASCII. Correct it, or delete it for a new one."
        )
    return password


@contextmanager
def sole_server(home: Path) -> Iterator[None]:
    """Be the project's one `serve`. The system frees the lock if this process dies."""
    lock = FileLock(home / _LOCK)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        running = find_served(home)
        raise InputError(
            f"This project is already served{f' at {running.url}' if running else ''}."
            " Use that server, or stop it first."
        ) from None
    try:
        files.remove(home / _PORT)
        yield
    finally:
        files.remove(home / _PORT)
        lock.release()


def publish(home: Path, address: Address) -> None:
    files.write_text(home / _PORT, json.dumps({"port": address.port}))


def find_served(home: Path) -> Address | None:
    """The lock decides: after a kill, and in a copy of the project, the port alone is stale."""
    try:
        port = json.loads((home / _PORT).read_bytes())["port"]
    except FileNotFoundError:
        return None
    try:
        # The wait outlasts another command that is asking the same question.
        with FileLock(home / _LOCK, timeout=0.1):
            (home / _PORT).unlink(missing_ok=True)
            return None
    except Timeout:
        return Address(port, kept_password(home))
