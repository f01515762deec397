"""One sidecar as its client sees it: single requests, and which failures are worth another try."""

import ipaddress
import ssl
from collections.abc import Sequence

import httpx
import msgspec
import numpy as np

from datahub_joins.encoder.protocol import Vectors
from datahub_joins.encoder.sidecar import wire
from datahub_joins.encoder.sidecar.wire import SidecarError
from datahub_joins.errors import JoinsError

_CONNECT_SECONDS = 5
_INFO_SECONDS = 15


class Unavailable(SidecarError):
    """A failure that may pass, or that another sidecar may not have."""


class Overloaded(Unavailable):
    """The sidecar works, and asks us to wait."""


class Info(msgspec.Struct, frozen=True):
    """The part of /info that we use. A text-embeddings-inference server has all but `model_version`."""

    model_id: str
    model_sha: str | None = None
    model_version: str | None = None
    max_client_batch_size: int = 32

    @property
    def version(self) -> str:
        return self.model_version or f"{self.model_id}@{self.model_sha}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def http_client(url: str, token: str | None, timeout: float) -> httpx.Client:
    """A client for requests that hold cell values."""
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise JoinsError("An endpoint must be an http or https URL, such as http://localhost:8731.")
    return httpx.Client(
        base_url=parsed,
        headers={"authorization": wire.authorization(token)} if token else {},
        timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
        # What is meant for this machine must not go to the proxy that the environment names.
        trust_env=not is_loopback(parsed.host),
        # Loading the certificates takes longer than most requests.
        verify=parsed.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )


class Endpoint:
    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        self._http = http_client(url, token, timeout)
        self._timeout = timeout
        self._info: Info | None = None
        self.name = f"The sidecar at {self._http.base_url.copy_with(userinfo=b'', query=None)}".rstrip("/")

    def close(self) -> None:
        self._http.close()

    def info(self) -> Info:
        if self._info is None:
            reply = self._checked(self._send("GET", "info", None, min(self._timeout, _INFO_SECONDS)))
            try:
                self._info = msgspec.json.decode(reply.content, type=Info)
            except msgspec.DecodeError:
                raise SidecarError(f"{self.name} is some other service: its /info names no model.") from None
        return self._info

    def embed(self, texts: Sequence[str], version: str) -> Vectors:
        self._expect(version, self.info().version)
        if len(texts) <= max(1, self.info().max_client_batch_size):
            reply = self._send("POST", "embed", self._request(texts), self._timeout)
            if len(texts) == 1 or reply.status_code not in (413, 422):
                self._checked(reply)
                self._expect(version, reply.headers.get(wire.VERSION_HEADER, version))
                return self._decode(reply, len(texts))
        half = len(texts) // 2
        return np.concatenate([self.embed(texts[:half], version), self.embed(texts[half:], version)])

    def _request(self, texts: Sequence[str]) -> bytes:
        """text-embeddings-inference refuses an empty text, and may refuse a long one unless told to cut it."""
        if self.info().model_version is None:
            texts = [text or " " for text in texts]
        return msgspec.json.encode({"inputs": texts, "truncate": True})

    def _expect(self, version: str, served: str) -> None:
        if served != version:
            raise SidecarError(
                f"{self.name} serves the model {served}, but this run began with {version}, and their "
                "vectors cannot be compared. Give every sidecar the same --models, and run again."
            )

    def _send(self, method: str, path: str, body: bytes | None, timeout: float) -> httpx.Response:
        headers = {"content-type": "application/json", "accept": f"{wire.BINARY_TYPE}, application/json"}
        limits = httpx.Timeout(timeout, connect=_CONNECT_SECONDS)
        try:
            return self._http.request(method, path, content=body, headers=headers, timeout=limits)
        except httpx.HTTPError as error:
            self._info = None  # It may come back with another model.
            raise Unavailable(f"{self.name} did not answer ({type(error).__name__}).") from None

    def _checked(self, reply: httpx.Response) -> httpx.Response:
        """The body of a failure is left out of the error, since another server's may quote the inputs."""
        status = reply.status_code
        if status == 200:
            return reply
        if status == 429:
            raise Overloaded(f"{self.name} is overloaded.")
        if status in (401, 403):
            raise SidecarError(f"{self.name} wants another token. Set {wire.TOKEN_VARIABLE} to its token.")
        kind = Unavailable if status in (408, 424) or status >= 500 else SidecarError
        raise kind(f"{self.name} answered {status} {httpx.codes.get_reason_phrase(status)}. See its log.")

    def _decode(self, reply: httpx.Response, count: int) -> Vectors:
        try:
            if reply.headers.get("content-type") == wire.BINARY_TYPE:
                numbers = np.frombuffer(reply.content, wire.BINARY_DTYPE)
                vectors = numbers.astype(np.float32).reshape(count, -1)
            else:
                vectors = np.array(msgspec.json.decode(reply.content, type=list[list[float]]), np.float32)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            if len(vectors) == count and np.isfinite(lengths).all() and lengths.all():
                return vectors / lengths
        except (ValueError, msgspec.DecodeError):
            pass
        raise SidecarError(f"{self.name} did not answer with one vector for each text.")
