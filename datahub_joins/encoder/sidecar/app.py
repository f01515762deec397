"""The sidecar's HTTP API, in the manner of text-embeddings-inference. No reply or log quotes an input."""

import asyncio
import hmac
import logging
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Depends, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from datahub_joins.encoder.protocol import Vectors
from datahub_joins.encoder.sidecar import wire
from datahub_joins.encoder.sidecar.batcher import Batcher
from datahub_joins.encoder.sidecar.metrics import Metrics

logger = logging.getLogger(__name__)

# Fewer than these are tokenized in about the time that handing them to a thread would take.
_QUICK_CHARACTERS = 1000


class _Embed(msgspec.Struct):
    inputs: str | list[str]
    truncate: bool | None = True
    normalize: bool = True


class _Refusal(Exception):
    def __init__(self, status: int, kind: str, message: str) -> None:
        self.status, self.kind, self.message = status, kind, message


def create_app(
    batcher: Batcher, metrics: Metrics, info: Mapping[str, Any], *, token: str | None, max_queued: int
) -> FastAPI:
    """`max_queued` is the number of texts in hand past which requests get 429."""
    app = FastAPI(openapi_url=None)
    expected = wire.authorization(token).encode() if token else None
    queued = 0
    metrics.queue_size.set_function(lambda: queued)

    async def authorise(request: Request) -> None:
        given = request.headers.get("authorization", "").encode("latin-1")
        if expected and not hmac.compare_digest(given, expected):
            raise _Refusal(401, "Unauthorized", "Send the sidecar's token as 'Authorization: Bearer TOKEN'.")

    @app.exception_handler(_Refusal)
    async def refuse(request: Request, refusal: _Refusal) -> Response:
        metrics.failures.labels(refusal.kind.lower()).inc()
        headers = {"retry-after": "1"} if refusal.status == 429 else {}
        return _json({"error": refusal.message, "error_type": refusal.kind}, refusal.status, headers)

    @app.get("/health")
    async def health() -> Response:
        """Open to all, for a container's health check."""
        if batcher.failing:
            return _json({"error": "The last batches all failed.", "error_type": "Unhealthy"}, 503)
        return Response()

    @app.get("/info", dependencies=[Depends(authorise)])
    async def describe() -> Response:
        limits = {"max_batch_tokens": batcher.batch_tokens, "max_client_batch_size": wire.MAX_INPUTS}
        return _json({**info, **limits, "max_queued_inputs": max_queued})

    @app.get("/metrics", dependencies=[Depends(authorise)])
    async def report() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def embed(request: Request) -> Response:
        nonlocal queued
        await authorise(request)
        metrics.requests.inc()
        texts, truncate = _parse(await _read_body(request))
        if queued and queued + len(texts) > max_queued:
            raise _Refusal(429, "Overloaded", f"{queued} texts are waiting, and the limit is {max_queued}.")
        queued += len(texts)
        try:
            with metrics.request_seconds.time():
                vectors = await _embed(batcher, metrics, request, texts, truncate)
        finally:
            queued -= len(texts)
        metrics.texts.inc(len(texts))
        headers = {wire.VERSION_HEADER: info["model_version"]}
        if wire.BINARY_TYPE in request.headers.get("accept", ""):
            return Response(vectors.astype(wire.BINARY_DTYPE).tobytes(), 200, headers, wire.BINARY_TYPE)
        return _json(vectors.tolist(), 200, headers)

    # A plain route, since solving dependencies is a good part of what a small request costs.
    app.add_route("/embed", embed, ["POST"])
    return app


def _json(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


async def _read_body(request: Request) -> bytearray:
    too_large = _Refusal(413, "Validation", f"The body is over {wire.MAX_BODY_BYTES} bytes. Send less.")
    if int(request.headers.get("content-length", 0)) > wire.MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > wire.MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise _Refusal(499, "Abandoned", "The client left.") from None
    return body


def _parse(body: bytearray) -> tuple[list[str], bool]:
    try:
        asked = msgspec.json.decode(body, type=_Embed)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise _Refusal(422, "Validation", 'The body must be JSON such as {"inputs": ["a", "b"]}.') from None
    texts = [asked.inputs] if isinstance(asked.inputs, str) else asked.inputs
    if not texts:
        raise _Refusal(400, "Empty", "`inputs` is empty.")
    if len(texts) > wire.MAX_INPUTS:
        raise _Refusal(422, "Validation", f"{len(texts)} inputs are over the limit of {wire.MAX_INPUTS}.")
    if not asked.normalize:
        raise _Refusal(422, "Validation", "The vectors always have unit length: leave `normalize` out.")
    return texts, asked.truncate is not False


async def _embed(
    batcher: Batcher, metrics: Metrics, request: Request, texts: list[str], truncate: bool
) -> Vectors:
    with metrics.tokenize_seconds.time():
        if len(texts) + sum(map(len, texts)) < _QUICK_CHARACTERS:
            tokens = batcher.encoder.tokenize(texts)
        else:
            tokens = await asyncio.to_thread(batcher.encoder.tokenize, texts)
    limit = batcher.encoder.network.max_tokens
    if not truncate and max(map(len, tokens)) >= limit:
        raise _Refusal(422, "Validation", f"An input has {limit} tokens or more, and `truncate` is false.")
    reply = asyncio.wrap_future(batcher.submit(tokens))
    # With the body read, the next message is the disconnect. A client that gave up must not cost a run.
    left: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([reply, left], return_when=asyncio.FIRST_COMPLETED)
    finally:
        left.cancel()
        abandoned = reply.cancel()
    if abandoned:
        raise _Refusal(499, "Abandoned", "The client left.")
    if error := reply.exception():
        # The network sees token ids alone, so its errors hold no text.
        logger.error("The encoder failed: %r", error)
        raise _Refusal(424, "Backend", f"The encoder failed with {type(error).__name__}.")
    return reply.result()
