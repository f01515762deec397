"""Batches the texts of all waiting requests by their tokens, and runs the batches on worker threads."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import torch

from datahub_joins.encoder.graphs import runner_for
from datahub_joins.encoder.model import KeyEncoder, batches_by_tokens
from datahub_joins.encoder.network import Tokens
from datahub_joins.encoder.protocol import Vectors
from datahub_joins.encoder.sidecar.metrics import Metrics


@dataclass(eq=False)
class _Request:
    texts: Sequence[Tokens]
    vectors: Vectors
    missing: int
    arrived: float = field(default_factory=time.monotonic)
    reply: "Future[Vectors]" = field(default_factory=Future)


_Row = tuple[_Request, int]
_FAILURES_WHEN_DOWN = 3
# Starting a batch takes as long as running this many tokens, so a request is not split into smaller ones.
_TOKENS_WORTH_A_WORKER = 48


class Batcher:
    """Nothing waits for a batch to fill: requests that arrive while the workers are busy share batches."""

    def __init__(self, encoder: KeyEncoder, metrics: Metrics, *, batch_tokens: int, workers: int) -> None:
        self.encoder = encoder
        self.batch_tokens = batch_tokens
        self._runner = runner_for(encoder)
        self._metrics = metrics
        self._changed = threading.Condition()
        self._waiting: list[_Request] = []
        self._batches: deque[list[_Row]] = deque()
        self._closed = False
        self._failures = 0
        self._workers = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
        for worker in self._workers:
            worker.start()

    @property
    def failing(self) -> bool:
        """A lost GPU fails every batch until the process starts again."""
        return self._failures >= _FAILURES_WHEN_DOWN

    def submit(self, texts: Sequence[Tokens]) -> "Future[Vectors]":
        """Cancelling the future drops the texts that have not run yet."""
        vectors = np.empty((len(texts), self.encoder.network.dimensions), np.float32)
        request = _Request(texts, vectors, len(texts))
        with self._changed:
            self._waiting.append(request)
            self._changed.notify_all()
        return request.reply

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _next_batch(self) -> list[_Row] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._batches or self._waiting)
            if self._closed:
                return None
            if not self._batches:
                rows = [(request, row) for request in self._waiting for row in range(len(request.texts))]
                texts = _texts(rows)
                share = sum(map(len, texts)) // len(self._workers) + _TOKENS_WORTH_A_WORKER
                for batch in batches_by_tokens(texts, min(self.batch_tokens, share)):
                    self._batches.append([rows[index] for index in batch])
                for request in self._waiting:
                    self._metrics.queue_seconds.observe(time.monotonic() - request.arrived)
                self._waiting = []
            return [row for row in self._batches.popleft() if not row[0].reply.done()]

    def _work(self) -> None:
        while (rows := self._next_batch()) is not None:
            if not rows:
                continue
            try:
                self._deliver(rows, self._run(_texts(rows)))
                self._failures = 0
            except Exception as error:  # The requests fail, and the worker lives on.
                self._failures += 1
                for request, _ in rows:
                    with suppress(InvalidStateError):
                        request.reply.set_exception(error)

    def _deliver(self, rows: list[_Row], vectors: Vectors) -> None:
        with self._changed:
            for (request, row), vector in zip(rows, vectors, strict=True):
                request.vectors[row] = vector
                request.missing -= 1
                if not request.missing:
                    with suppress(InvalidStateError):
                        request.reply.set_result(request.vectors)

    def _run(self, texts: Sequence[Tokens]) -> Vectors:
        tokens = sum(map(len, texts))
        if len(texts) == 1 or tokens <= self.batch_tokens:
            try:
                return self._forward(texts, tokens)
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                self._runner = runner_for(self.encoder)  # Its graphs hold memory too.
                if len(texts) == 1:
                    raise
            # Only here, past the handler, has the traceback let go of the failed batch's tensors.
            torch.cuda.empty_cache()
            self.batch_tokens = min(self.batch_tokens, tokens // 2)
            self._metrics.splits.inc()
        half = len(texts) // 2
        return np.concatenate([self._run(texts[:half]), self._run(texts[half:])])

    def _forward(self, texts: Sequence[Tokens], tokens: int) -> Vectors:
        with self._metrics.batch_seconds.time():
            vectors = self._runner.encode(texts).numpy()
        if not np.isfinite(vectors).all():
            raise FloatingPointError("The encoder overflowed.")
        self._metrics.batch_size.observe(len(texts))
        self._metrics.batch_tokens.observe(tokens)
        return vectors


def _texts(rows: list[_Row]) -> list[Tokens]:
    return [request.texts[row] for request, row in rows]


def _is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception class for it; MPS and the CPU's allocator say so in words."""
    words = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError | torch.cuda.OutOfMemoryError) or any(w in str(error) for w in words)
