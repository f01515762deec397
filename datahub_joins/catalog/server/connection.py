"""Requests to a DataHub server, several at once, and the one message that a failure ends in."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from textwrap import shorten
from typing import Any, TypeVar, cast

import datahub
import msgspec
import requests
from datahub.cli.cli_utils import fixup_gms_url
from datahub.configuration.common import ConfigurationError, GraphError, OperationalError
from datahub.emitter.rest_emitter import BATCH_INGEST_MAX_PAYLOAD_LENGTH, INGEST_MAX_PAYLOAD_BYTES
from datahub.ingestion.graph.client import DataHubGraph
from requests.adapters import HTTPAdapter
from requests.utils import get_netrc_auth

from datahub_joins.errors import JoinsError

BATCHES_AT_ONCE = 8
ENTITIES_AT_ONCE = 16
"""For what the server does one entity at a time, such as a hard delete. DataHub's own sink has 15 threads."""
_REASON_LENGTH = 600
_CLIENT = {"clientId": datahub.__package_name__, "clientVersion": datahub.__version__}

Item = TypeVar("Item")
Reply = TypeVar("Reply")


class Forbidden(JoinsError):
    """The token lacks a privilege."""


class Connection:
    def __init__(self, graph: DataHubGraph) -> None:
        """Makes a client of our own, with the address and credentials of this one."""
        self.url = fixup_gms_url(graph.config.server)
        self.graph = DataHubGraph(graph.config)
        self.graph.session.auth = graph.session.auth
        _read_environment_once(self.graph.session, self.url)
        # A busy server gets all of the configured retries. One that is silent gets half, since the waits
        # double each time and a restart would outlast them all.
        adapter = cast(HTTPAdapter, self.graph.session.get_adapter(self.url))
        retries = int(adapter.max_retries.total or 0) // 2
        adapter.max_retries = adapter.max_retries.new(connect=retries, read=retries)

    @contextmanager
    def talking(self) -> Iterator[None]:
        """Turns the errors of the SDK and of `requests` into ours."""
        try:
            yield
        except OperationalError as error:
            raise self._failure(error.__cause__ or error) from None
        except (ConfigurationError, GraphError, requests.RequestException) as error:
            raise self._failure(error) from None

    def _failure(self, error: BaseException) -> JoinsError:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            status, reason = error.response.status_code, shorten(_reason(error.response), _REASON_LENGTH)
            if status < 500:
                return (Forbidden if status == 403 else JoinsError)(f"DataHub refused a request: {reason}")
            trouble = f"answers with status {status} ({reason})"
        elif isinstance(error, requests.ConnectionError | requests.Timeout):
            while error.__context__:
                error = error.__context__
            trouble = f"does not answer ({error})"
        else:
            return JoinsError(f"A request to DataHub failed: {shorten(str(error), _REASON_LENGTH)}")
        return JoinsError(
            f"DataHub at {self.url} {trouble}. Once it is back, run this again to complete the work."
        )

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """A request to the OpenAPI endpoints, whose JSON the SDK would slowly turn into Avro classes."""
        return self._request(method, f"openapi/v3/{path}", **options)

    def propose(self, proposals: list[dict[str, Any]]) -> None:
        """Store these past the server's queue, with the SDK's request and within its limits on size.

        The SDK's own call copies each proposal and serialises it twice, which was most of the cost of writing.
        """
        for proposal in proposals:
            proposal["systemMetadata"]["properties"] = _CLIENT
        body, count = msgspec.json.encode({"proposals": proposals, "async": "false"}), len(proposals)
        if count > 1 and (len(body) > INGEST_MAX_PAYLOAD_BYTES or count > BATCH_INGEST_MAX_PAYLOAD_LENGTH):
            self.propose(proposals[: count // 2])
            self.propose(proposals[count // 2 :])
        else:
            self._request("POST", "aspects?action=ingestProposalBatch", data=body)

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        with self.talking():
            response = self.graph.session.request(method, f"{self.url}/{path}", **options)
            response.raise_for_status()
            return response

    def scroll(self, path: str, field: str, parameters: dict) -> Iterator[dict]:
        """The items under this field, in every page of a listing."""
        while True:
            page = self.request("GET", path, params=parameters).json()
            yield from page.get(field, ())
            if not page.get("scrollId"):
                return
            parameters = parameters | {"scrollId": page["scrollId"]}

    def at_once(self, request: Callable[[Item], Reply], items: Iterable[Item], most: int) -> list[Reply]:
        """The replies in order. After a failure, no more requests start."""
        failed = threading.Event()

        def attempt(item: Item) -> Any:
            try:
                return None if failed.is_set() else request(item)
            except Exception:
                failed.set()
                raise

        with self.talking(), ThreadPoolExecutor(most) as pool:
            return list(pool.map(attempt, items))


def _read_environment_once(session: requests.Session, url: str) -> None:
    """`requests` would look up proxies, certificates and .netrc again for each request, at a third of its cost."""
    settings = session.merge_environment_settings(url, {}, None, None, None)
    session.proxies, session.verify = settings["proxies"], settings["verify"]
    session.auth = session.auth or get_netrc_auth(url)
    session.trust_env = False


def _reason(response: requests.Response) -> str:
    try:
        body = response.json()
        return str(body.get("message") or body["error"])
    except (ValueError, KeyError, AttributeError):
        return f"{response.status_code} {response.reason}"
