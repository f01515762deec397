"""Reading from and writing to a DataHub server, through the SDK's REST client."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from typing import TypeVar
from urllib.parse import quote

import requests
from datahub.cli.config_utils import MissingConfigError, load_client_config
from datahub.configuration.common import ConfigurationError, GraphError, OperationalError
from datahub.emitter.rest_emitter import EmitMode
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.filters import RemovedStatusFilter
from datahub.metadata.schema_classes import KEY_ASPECTS

from datahub_joins.catalog.server.writes import Aspects, Proposal, Write, entity_type, is_removed
from datahub_joins.catalog.state.catalog_records import RESOURCE_TYPE, record_kind
from datahub_joins.errors import JoinsError

COMMAND_RUN = "datahub-joins"
"""The run id on what the commands write."""
_READ_BATCH = 100
_PAGE_SIZE = 1000
_REQUESTS_AT_ONCE = 8
_TABLE_ASPECTS = ("status", "datasetProperties", "schemaMetadata", "structuredProperties")

Item = TypeVar("Item")
Reply = TypeVar("Reply")


class NoServer(JoinsError):
    """No server is configured."""


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise JoinsError(
            f"DataHub refused a request: {error.info.get('message') or error.__cause__}"
        ) from None
    except (ConfigurationError, GraphError, requests.RequestException) as error:
        raise JoinsError(f"A request to DataHub failed: {error}") from None


def _at_once(request: Callable[[Item], Reply], items: Iterable[Item]) -> Iterator[Reply]:
    """The replies in order. After a failure, the requests that have not started are dropped."""
    with _talking(), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        yield from pool.map(request, items)


def _stage(write: Write) -> tuple[str, ...]:
    """Neighbouring writes of one stage go together."""
    kind = entity_type(write.urn)
    if write.change == "DELETE":
        return "delete", kind, record_kind(write.urn)
    # The server validates a whole batch before it stores any of it, so definitions go in their own.
    return ("define" if kind == "structuredProperty" else "write",)


def find_server() -> DataHubGraph:
    """The server that the `datahub` command would use."""
    try:
        config = load_client_config()
    except MissingConfigError:
        raise NoServer(
            "DataHub was not found. Set DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN, or run `datahub init`."
        ) from None
    with _talking():
        graph = DataHubGraph(config)
        graph.test_connection()
    return graph


class Catalog:
    """A server as one run sees it. Without a server it reads as empty."""

    def __init__(self, graph: DataHubGraph | None) -> None:
        self._graph = graph
        self._tables: dict[str, Aspects] = {}

    @property
    def online(self) -> bool:
        return self._graph is not None

    @property
    def graph(self) -> DataHubGraph:
        assert self._graph is not None
        return self._graph

    def _entities_url(self, kind: str) -> str:
        return f"{self.graph.config.server.rstrip('/')}/openapi/v3/entity/{kind.lower()}"

    def read(self, urns: Iterable[str], aspects: Iterable[str] = ()) -> dict[str, Aspects]:
        """The named aspects, or all, of the entities that have any. Unlike search, this never lags."""
        if not self.online:
            return {}
        asked: Aspects = {name: {} for name in aspects}
        batches = []
        for _, group in groupby(sorted(set(urns)), entity_type):
            requested = [{"urn": urn, **asked} for urn in group]
            batches += [requested[at : at + _READ_BATCH] for at in range(0, len(requested), _READ_BATCH)]
        found = {}
        for entities in _at_once(self._batch_get, batches):
            for entity in entities:
                urn = entity.pop("urn")
                if entity:
                    found[urn] = {name: aspect["value"] for name, aspect in entity.items()}
        return found

    def _batch_get(self, batch: list[Aspects]) -> Iterable[Aspects]:
        # The SDK's get_entities would turn each aspect into Avro classes, and drop those it cannot.
        url = f"{self._entities_url(entity_type(batch[0]['urn']))}/batchGet"
        return self.graph._send_restli_request("POST", url, json=batch)

    def existing(self, urns: Iterable[str]) -> set[str]:
        """Soft-deleted ones too."""
        groups = groupby(sorted(urns), entity_type)
        return {urn for kind, group in groups for urn in self.read(group, [KEY_ASPECTS[kind].ASPECT_NAME])}

    def tables(self, urns: Iterable[str]) -> dict[str, Aspects]:
        """What we need of each table, read once a run; empty for one that is not there."""
        wanted = set(urns)
        if fresh := [urn for urn in wanted if urn not in self._tables]:
            self._tables |= {urn: {} for urn in fresh} | self.read(fresh, _TABLE_ASPECTS)
        return {urn: self._tables[urn] for urn in wanted}

    def assume(self, urn: str, aspects: Aspects) -> None:
        """Count on aspects that this run is about to create."""
        self._tables[urn] = aspects | self.tables([urn])[urn]

    def known(self, urns: Iterable[str]) -> set[str]:
        """The tables that have a page to put a suggestion on. Without a server we cannot tell, so all."""
        return {
            urn
            for urn, aspects in self.tables(urns).items()
            if not self.online
            or (aspects.keys() & {"datasetProperties", "schemaMetadata"} and not is_removed(aspects))
        }

    def search_records(self, *, removed_too: bool = False) -> set[str]:
        """The URNs of our records, as far as search has caught up."""
        found: set[str] = set()
        parameters = {
            "query": f'resourceType:"{RESOURCE_TYPE}"',
            "aspects": "platformResourceKey",
            "count": _PAGE_SIZE,
            "skipCache": "true",
            "includeSoftDelete": str(removed_too).lower(),
        }
        while self.online:
            with _talking():
                page = self.graph._get_generic(self._entities_url("platformResource"), parameters)
            found.update(entity["urn"] for entity in page.get("entities", ()))
            if not page.get("scrollId"):
                break
            parameters["scrollId"] = page["scrollId"]
        return found

    def search_datasets(self, *, platform: str | None = None, query: str | None = None) -> Iterator[str]:
        """Soft-deleted ones too."""
        with _talking():
            yield from self.graph.get_urns_by_filter(
                entity_types=["dataset"],
                platform=platform,
                query=query,
                status=RemovedStatusFilter.ALL,
                batch_size=_PAGE_SIZE,
                skip_cache=True,
            )

    def ask(self, query: str, **variables: object) -> dict:
        with _talking():
            return self.graph.execute_graphql(query, variables)

    def apply(self, writes: Sequence[Write], run_id: str = COMMAND_RUN) -> None:
        """Send the writes in order, each stage stored before the next starts."""
        for stage, group in groupby(writes, _stage):
            if stage[0] == "delete":  # The SDK has no batch of hard deletes.
                list(_at_once(self.graph.hard_delete_entity, (write.urn for write in group)))
                continue
            with _talking():
                # Never over OpenAPI, where the SDK would turn a create-only write into an upsert.
                self.graph._emit_restli_mcps([Proposal(w, run_id) for w in group], EmitMode.SYNC_PRIMARY)

    def delete_emptied_properties(self, urns: Iterable[str]) -> None:
        """A patch that removes the last property leaves an empty aspect, where there may have been none."""

        def emptied(urns: Iterable[str]) -> list[str]:
            there = self.read(urns, ["structuredProperties"])
            return [urn for urn in there if not there[urn]["structuredProperties"]["properties"]]

        def delete(urn: str) -> None:
            if emptied([urn]):  # Read again, since another writer may have come meanwhile.
                url = f"{self._entities_url(entity_type(urn))}/{quote(urn, safe='')}/structuredProperties"
                self.graph._session.delete(url).raise_for_status()

        list(_at_once(delete, emptied(urns)))
