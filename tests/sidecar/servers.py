"""Sidecars on loopback for the tests: the real application on a thread, and a scripted stand-in."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from datahub_joins.encoder.sidecar.server import listen, load_server
from datahub_joins.encoder.weights import Weights


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def sidecar(backbone, *, port=0, token=None, precision="float32", **options):
    """Yields the URL."""
    with (
        listen("127.0.0.1", port, token) as listener,
        load_server(Weights(backbone), token=token, device="cpu", precision=precision, **options) as (
            server,
            _,
        ),
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            wait_until(lambda: server.started)
            server.should_exit = True
            thread.join()


@contextmanager
def scripted(answer):
    """`answer(path, body)` gives a status and a JSON value. Yields the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, value = answer(self.path, json.loads(sent) if sent else None)
            content = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("content-length", str(len(content)))
            with suppress(ConnectionError):  # A client that timed out has left.
                self.end_headers()
                self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
