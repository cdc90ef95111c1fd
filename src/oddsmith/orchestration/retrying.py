"""Repeat a request that Prefect's database was too busy for."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, MutableMapping
from http import HTTPStatus
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_PATIENCE_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 0.5


class RetryWhenBusy:
    """ASGI middleware.

    SQLite refuses a transaction that reads and then writes if another has written in between.
    Prefect rolls it back and answers 503, which its Python client retries and its UI does not.
    """

    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = [await receive()]
        while request[-1].get("more_body"):
            request.append(await receive())
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            if await self._answer_unless_busy(dict(scope), _replaying(request, receive), send):
                return None
            await asyncio.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))
        return await self._app(scope, _replaying(request, receive), send)

    async def _answer_unless_busy(self, scope: Message, receive: Receive, send: Send) -> bool:
        busy = False

        async def send_unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not busy:
                await send(message)

        try:
            await self._app(scope, receive, send_unless_busy)
        except Exception:
            # Starlette raises an error again once it has answered for it.
            if not busy:
                raise
        return not busy


def _replaying(request: list[Message], receive: Receive) -> Receive:
    unread = list(request)

    async def replay() -> Message:
        return unread.pop(0) if unread else await receive()

    return replay
