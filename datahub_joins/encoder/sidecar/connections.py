"""An HTTP server that closes the connections of stalled clients.

uvicorn limits only the pause between two requests. It waits for ever for a request's headers and body, and
for a client to read the reply, and it does not shut down while it waits.
"""

import asyncio
import time
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

# A client is stalled when it has fallen this far behind the slowest rate, in sending or in reading.
_STALL_SECONDS = 20.0
_SLOWEST_BYTES_A_SECOND = 16_384
# Longer than the minute for which load balancers keep an idle connection.
_IDLE_SECONDS = 75
# Replaces both limits while the server is crowded or shutting down.
_SHORT_SECONDS = 3.0
# Below the lowest common limit on open files, which is 256.
_CROWDED_CONNECTIONS = 200
# Kubernetes kills a process 30 seconds after SIGTERM.
_SHUTDOWN_SECONDS = 25
_CHECK_SECONDS = 0.5


class TimedServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        self.open_connections = 0
        config = uvicorn.Config(
            partial(_report_progress, app),
            interface="asgi3",
            http=cast(type[asyncio.Protocol], partial(_Connection, self)),
            ws="none",
            lifespan="off",
            log_level="warning",
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        super().__init__(config)

    def seconds_allowed(self, *, idle: bool) -> float:
        if self.should_exit or self.open_connections > _CROWDED_CONNECTIONS:
            return _SHORT_SECONDS
        return _IDLE_SECONDS if idle else _STALL_SECONDS


class _Connection(asyncio.Protocol):
    """Passes every event on to uvicorn's protocol, and times how long the server waits for the client."""

    def __init__(self, server: TimedServer, *, app_state: dict[str, Any], **arguments: Any) -> None:
        self._server = server
        # uvicorn copies this state into the scope of each request.
        self._http = cast(Any, AutoHTTPProtocol)(app_state={**app_state, "connection": self}, **arguments)
        self._waiting_since = time.monotonic()
        self._working = self._answered = False
        self._unsent = 0

    def request_received(self) -> None:
        """The time that the server takes to answer does not count against the client."""
        self._working = True

    def reply_started(self) -> None:
        self._working, self._answered = False, True
        self._waiting_since = time.monotonic()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._server.open_connections += 1
        self._check_later()
        self._http.connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._server.open_connections -= 1
        self._timer.cancel()
        self._http.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        if self._answered:  # The next request begins.
            self._answered, self._waiting_since = False, time.monotonic()
        self._credit(len(data))
        self._http.data_received(data)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def _credit(self, transferred: int) -> None:
        """Each byte earns a little time, so a slow link finishes and a trickle does not."""
        earned = transferred / _SLOWEST_BYTES_A_SECOND
        self._waiting_since = min(self._waiting_since + earned, time.monotonic())

    def _check_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_CHECK_SECONDS, self._check)

    def _check(self) -> None:
        unsent = self._transport.get_write_buffer_size()
        self._credit(max(0, self._unsent - unsent))
        self._unsent = unsent
        allowed = self._server.seconds_allowed(idle=self._answered and not unsent)
        if self._working or time.monotonic() - self._waiting_since < allowed:
            self._check_later()
        else:
            self._transport.abort()  # `close` would wait for the client to read what is unsent.


async def _report_progress(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Runs one request, and tells its connection when the body is complete and when the reply begins."""
    connection: _Connection = scope["state"]["connection"]

    async def receiving() -> Message:
        message = await receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            connection.request_received()
        return message

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            connection.reply_started()
        await send(message)

    await app(scope, receiving, sending)
