"""Local mode: the sidecar as a child process, so that torch never shares one with LightGBM or FAISS.

The parent writes one line to the child's standard input, with the token, which so appears in no list of
processes. It then holds that pipe open: however the parent ends, the pipe closes and the child follows.
A fork of the parent would keep the pipe open, so the child also ends when it is given another parent.
"""

import os
import secrets
import subprocess
import sys
import threading
import time
from pathlib import Path

import msgspec

import datahub_joins
from datahub_joins.encoder.sidecar.server import listen, load_server
from datahub_joins.encoder.sidecar.wire import SidecarError
from datahub_joins.encoder.weights import Weights
from datahub_joins.errors import JoinsError

# The parent's own search path, and not its working folder, where a file could shadow a library.
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; from datahub_joins.encoder.sidecar.child import main; main()"
)


class _StartRequest(msgspec.Struct):
    weights: Weights
    token: str


class _StartReply(msgspec.Struct):
    port: int = 0
    error: str | None = None


class Child:
    """The parent's handle. Creating it waits until the encoder is loaded."""

    def __init__(self, weights: Weights) -> None:
        self.token = secrets.token_hex(32)
        path = [*filter(None, sys.path), str(Path(datahub_joins.__file__).parents[1])]
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is the parent's to handle.
        )
        try:
            self.url = f"http://127.0.0.1:{self._handshake(_StartRequest(weights, self.token))}"
        except BaseException:
            self.close()
            raise

    def _handshake(self, request: _StartRequest) -> int:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(msgspec.json.encode(request) + b"\n")
            self._process.stdin.flush()
            answer = msgspec.json.decode(self._process.stdout.readline(), type=_StartReply)
        except (BrokenPipeError, msgspec.DecodeError):
            raise SidecarError(f"The encoder's process ended with status {self._process.wait()}.") from None
        if answer.error:
            raise SidecarError(answer.error)
        return answer.port

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


def _exit_when_pipe_closes() -> None:
    os.read(0, 1)  # Not sys.stdin, whose lock would be held when the interpreter shuts down.
    os._exit(0)


def main() -> None:
    # Whatever a library prints goes to standard error, and cannot be taken for the answer.
    answers = os.dup(1)
    os.dup2(2, 1)
    if not (line := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    threading.Thread(target=_exit_when_pipe_closes, daemon=True).start()
    threading.Thread(target=_exit_when_orphaned, args=(os.getppid(),), daemon=True).start()
    request = msgspec.json.decode(line, type=_StartRequest)
    try:
        listener = listen("127.0.0.1", 0, request.token)
        with load_server(request.weights, token=request.token) as (server, _):
            os.write(answers, msgspec.json.encode(_StartReply(listener.getsockname()[1])) + b"\n")
            server.run([listener])
    except JoinsError as error:
        os.write(answers, msgspec.json.encode(_StartReply(error=str(error))) + b"\n")
    finally:
        os.close(answers)
