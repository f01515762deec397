"""The encoder as its callers get it: sidecars that are already running, or one started for this run."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from threading import Event, Lock
from typing import TYPE_CHECKING

import numpy as np

from datahub_joins.encoder.protocol import Encoder, Vectors
from datahub_joins.encoder.sidecar.child import Child
from datahub_joins.encoder.sidecar.endpoint import Endpoint, Overloaded, Unavailable
from datahub_joins.encoder.sidecar.server import require_extra
from datahub_joins.encoder.sidecar.wire import BACKBONE_VARIABLE, TOKEN_VARIABLE, SidecarError
from datahub_joins.encoder.weights import Weights, choose_weights

if TYPE_CHECKING:
    from datahub_joins.storage.access import Access

__all__ = ["SidecarError", "connect"]

# A request is about a second's work for a small CPU, so that a retry loses little.
_REQUEST_TEXTS = 2048
_REQUEST_CHARACTERS = 40_000
_TEXT_CHARACTERS = 10_000
# While one request runs, the next is sent and tokenized and the last is decoded.
_REQUESTS_IN_FLIGHT = 3
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 4


@contextmanager
def connect(
    endpoints: Sequence[str] = (),
    *,
    token: str | None = None,
    models: str | None = None,
    backbone: str | None = None,
    access: "Access | None" = None,
    timeout: float = 120,
    retries: int = 4,
) -> Iterator[Encoder]:
    """An encoder that spreads its work over `endpoints`; with none, over a child that starts on first use.

    `models`, `backbone` and `access` choose the child's weights. `timeout` is in seconds a request.
    """
    encoder: _Sidecars | _Local
    if endpoints:
        encoder = _Sidecars(endpoints, token or os.environ.get(TOKEN_VARIABLE), timeout, retries)
    else:
        require_extra()
        weights = choose_weights(models, backbone or os.environ.get(BACKBONE_VARIABLE) or None, access)
        encoder = _Local(weights, timeout)
    with closing(encoder):
        yield encoder


class _Sidecars:
    """Each sidecar takes the next request when it has room, so a faster one takes more of them."""

    def __init__(self, urls: Sequence[str], token: str | None, timeout: float, retries: int) -> None:
        self._endpoints = [Endpoint(url, token, timeout) for url in dict.fromkeys(urls)]
        self._timeout, self._retries = timeout, retries
        self._skipped_until: dict[Endpoint, float] = {}

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()

    @cached_property
    def version(self) -> str:
        """The version of the first sidecar to answer. Every later reply must have the same."""
        for _ in self._attempts():
            failures = []
            for endpoint in self._endpoints:
                try:
                    return endpoint.info().version
                except Unavailable as failure:
                    failures.append(failure)
                    self._back_off(endpoint)
        raise self._gave_up(failures)

    def embed(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return self.embed([""])[:0]
        # By length, so that a request's texts fill whole batches of one length.
        distinct = sorted(dict.fromkeys(texts), key=len)
        requests = list(_requests(distinct, len(self._endpoints)))
        vectors = np.concatenate(self._run(requests, self.version))
        rows = {text: row for row, text in enumerate(distinct)}
        return vectors[[rows[text] for text in texts]]

    def _attempts(self) -> Iterator[int]:
        for attempt in range(self._retries + 1):
            if attempt:
                time.sleep(min(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1), _LONGEST_PAUSE_SECONDS))
            yield attempt

    def _back_off(self, endpoint: Endpoint) -> None:
        """Leave a failed sidecar out for a while, or each call would wait for it to time out again."""
        self._skipped_until[endpoint] = time.monotonic() + self._timeout

    def _gave_up(self, failures: Sequence[Unavailable]) -> SidecarError:
        causes = " ".join(dict.fromkeys(map(str, failures)))
        return SidecarError(f"{causes} Gave up after {self._retries + 1} tries.")

    def _run(self, requests: list[list[str]], version: str) -> list[Vectors]:
        replies: dict[int, Vectors] = {}
        while True:
            before = len(replies)
            for attempt in self._attempts():
                # The last to fail comes last, or a lone request would wait for it at every try.
                ordered = sorted(self._endpoints, key=lambda endpoint: self._skipped_until.get(endpoint, 0))
                ready = [e for e in ordered if self._skipped_until.get(e, 0) < time.monotonic()]
                # A retry goes to all of them, since one that failed earlier may have recovered.
                endpoints = ready if ready and not attempt else ordered
                failures = self._send_pending(endpoints, requests, replies, version)
                if len(replies) == len(requests):
                    return [replies[index] for index in range(len(requests))]
                if len(replies) > before:
                    break  # Only tries that get nothing done are counted.
            else:
                raise self._gave_up(failures)

    def _send_pending(
        self, endpoints: list[Endpoint], requests: list[list[str]], replies: dict[int, Vectors], version: str
    ) -> list[Unavailable]:
        """Send the unanswered requests. A sidecar that fails hands its request back and takes no more."""
        pending = deque(index for index in range(len(requests)) if index not in replies)
        failures: dict[Endpoint, Unavailable] = {}
        stopped = Event()

        def work(endpoint: Endpoint) -> None:
            while not stopped.is_set():
                try:
                    index = pending.popleft()
                except IndexError:
                    return
                try:
                    replies[index] = self._embed_with_retries(endpoint, requests[index], version, stopped)
                except Unavailable as failure:
                    pending.append(index)
                    failures[endpoint] = failure
                    self._back_off(endpoint)
                    return
                except SidecarError:
                    stopped.set()
                    raise

        pool = ThreadPoolExecutor(len(endpoints) * _REQUESTS_IN_FLIGHT)
        try:
            while pending and (working := [e for e in endpoints if e not in failures]):
                senders = (working * _REQUESTS_IN_FLIGHT)[: len(pending)]
                # Starting a thread takes as long as a GPU takes to answer a small request.
                list(map(work, senders) if len(senders) == 1 else pool.map(work, senders))
        finally:
            stopped.set()
            pool.shutdown(wait=False)
        return list(failures.values())

    def _embed_with_retries(
        self, endpoint: Endpoint, texts: list[str], version: str, stopped: Event
    ) -> Vectors:
        """If the sidecar is overloaded, try the others, and then retry until the timeout."""
        deadline, pause = time.monotonic() + self._timeout, _FIRST_PAUSE_SECONDS
        while True:
            try:
                return endpoint.embed(texts, version)
            except Overloaded:
                if (vectors := self._embed_elsewhere(endpoint, texts, version)) is not None:
                    return vectors
                if time.monotonic() + pause > deadline or stopped.wait(pause):
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _embed_elsewhere(self, busy: Endpoint, texts: list[str], version: str) -> Vectors | None:
        for endpoint in self._endpoints:
            if endpoint is not busy and self._skipped_until.get(endpoint, 0) < time.monotonic():
                try:
                    return endpoint.embed(texts, version)
                except Overloaded:
                    continue
                except Unavailable:
                    self._back_off(endpoint)
        return None


def _requests(texts: Sequence[str], sidecars: int) -> Iterator[list[str]]:
    most = min(_REQUEST_TEXTS, -(-len(texts) // sidecars))
    request: list[str] = []
    characters = 0
    for whole in texts:
        text = whole[:_TEXT_CHARACTERS]
        if len(request) == most or characters + len(text) > _REQUEST_CHARACTERS:
            yield request
            request, characters = [], 0
        request.append(text)
        characters += len(text)
    yield request


class _Local:
    """Starts the child on the first text, and again if it has died."""

    def __init__(self, weights: Weights, timeout: float) -> None:
        self._weights, self._timeout = weights, timeout
        self._running: tuple[Child, _Sidecars] | None = None
        self._lock = Lock()

    @property
    def version(self) -> str:
        return self._weights.version

    def embed(self, texts: Sequence[str]) -> Vectors:
        child, sidecar = self._started()
        try:
            return sidecar.embed(texts)
        except SidecarError:
            if child.alive:
                raise
        return self._started()[1].embed(texts)

    def _started(self) -> tuple[Child, _Sidecars]:
        with self._lock:
            if self._running is None or not self._running[0].alive:
                self.close()
                child = Child(self._weights)
                self._running = child, _Sidecars([child.url], child.token, self._timeout, retries=1)
            return self._running

    def close(self) -> None:
        for part in self._running or ():
            part.close()
        self._running = None
