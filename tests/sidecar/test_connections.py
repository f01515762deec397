"""Stalled and slow clients, against the sidecar's HTTP server with a small application and short limits."""

import asyncio
import threading
import time
from contextlib import ExitStack, suppress
from socket import SO_RCVBUF, SOL_SOCKET, socket

import httpx
import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from datahub_joins.encoder.sidecar import connections
from datahub_joins.encoder.sidecar.server import listen
from tests.sidecar.servers import wait_until

LARGE = 24 << 20  # More than the kernel buffers.


def post(path, length):
    return f"POST {path} HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n\r\n".encode()


STALLS = {
    "silent": b"",
    "headers": b"POST /echo HTTP/1.1\r\nhos",
    "body": post("/echo", 100) + b"{",
    "body after a refusal": post("/refuse", 100) + b"{",
    "second request": post("/echo", 0) + post("/echo", 100),
    "idle": post("/echo", 0),
    "unread reply": post("/large", 0),
    "unread replies": post("/large", 0) * 3,
}


class Served:
    def __init__(self, listener, stack):
        self.address, self._stack = listener.getsockname(), stack
        self.working, self.release = threading.Event(), threading.Event()
        self.server = connections.TimedServer(self.app)
        self.thread = threading.Thread(target=self.server.run, args=([listener],))

    async def app(self, scope, receive, send):
        with suppress(ClientDisconnect):
            body = b"" if scope["path"] == "/refuse" else await Request(scope, receive).body()
            if scope["path"] == "/held":
                self.working.set()
                await asyncio.to_thread(self.release.wait, 60)
            await Response(bytes(LARGE) if scope["path"] == "/large" else body)(scope, receive, send)

    def client(self, sent):
        client = self._stack.enter_context(socket())
        client.setsockopt(SOL_SOCKET, SO_RCVBUF, 1 << 16)
        client.settimeout(30)
        client.connect(self.address)
        client.sendall(sent)
        return client

    def echo(self, content):
        return httpx.post(
            f"http://127.0.0.1:{self.address[1]}/echo", content=content, trust_env=False
        ).content


@pytest.fixture
def limits(monkeypatch):
    """Sets limits in seconds. The others are too long for a test to reach."""

    def shorten(**seconds):
        for name, value in seconds.items():
            monkeypatch.setattr(connections, f"_{name.upper()}_SECONDS", value)

    shorten(check=0.02, stall=600, idle=600, short=600, shutdown=600)
    return shorten


@pytest.fixture
def served(limits):
    with listen("127.0.0.1", 0, None) as listener, ExitStack() as clients:
        served = Served(listener, clients)
        served.thread.start()
        wait_until(lambda: served.server.started)
        yield served
        served.release.set()
        clients.close()
        served.server.should_exit = True
        served.thread.join()


@pytest.mark.parametrize("stall", STALLS)
def test_a_stalled_client_is_disconnected(served, limits, stall):
    served.client(STALLS[stall])
    wait_until(lambda: served.server.open_connections == 1)
    limits(stall=0.2)
    if "unread" not in stall and stall not in ("silent", "headers", "body"):
        limits(idle=0.2)  # These have had a whole reply, and sent nothing since.
    wait_until(lambda: served.server.open_connections == 0)


def test_a_connection_is_kept_between_requests(served, limits):
    client = served.client(post("/echo", 0))
    assert client.recv(1000).startswith(b"HTTP/1.1 200")
    limits(stall=0.5)
    time.sleep(1)
    client.sendall(post("/echo", 0))
    assert client.recv(1000).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("stall", ["headers", "body", "body after a refusal"])
def test_a_trickle_does_not_keep_a_connection(served, limits, stall):
    limits(stall=0.5)
    client = served.client(STALLS[stall])
    with pytest.raises(ConnectionError):
        for _ in range(90):
            time.sleep(0.1)
            client.sendall(b"a")


def test_a_slow_link_may_take_longer_than_the_limit(served, limits):
    limits(stall=1)
    client = served.client(post("/large", 30 * 8192))
    for _ in range(30):
        time.sleep(0.05)
        client.sendall(bytes(8192))
    with client.makefile("rb") as reply:
        while reply.readline().strip():
            pass
        for _ in range(32):
            time.sleep(0.05)
            assert len(reply.read(LARGE // 32)) == LARGE // 32


def test_a_crowd_of_stalled_clients_is_thinned_and_others_are_answered(served, limits, monkeypatch):
    monkeypatch.setattr(connections, "_CROWDED_CONNECTIONS", 10)
    for _ in range(40):
        served.client(STALLS["body"])
    assert served.echo(b"still here") == b"still here"
    limits(short=0.2)
    wait_until(lambda: served.server.open_connections <= 10)


def test_shutdown_drops_stalled_clients_and_finishes_the_request_in_flight(served, limits):
    for sent in STALLS.values():
        served.client(sent)
    in_flight = served.client(post("/held", 4) + b"done")
    assert served.working.wait(60)
    limits(short=0.2)
    served.server.should_exit = True
    wait_until(lambda: served.server.open_connections == 1)
    time.sleep(0.5)
    limits(short=5)
    served.release.set()
    with in_flight.makefile("rb") as reply:
        assert reply.read().endswith(b"\r\n\r\ndone")
    served.thread.join(30)
    assert not served.thread.is_alive()
