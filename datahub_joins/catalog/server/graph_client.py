"""Reading from and writing to a DataHub server."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote

from datahub.cli.config_utils import MissingConfigError, load_client_config
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.filters import RemovedStatusFilter
from datahub.metadata.schema_classes import KEY_ASPECTS

from datahub_joins.catalog.server.connection import BATCHES_AT_ONCE, ENTITIES_AT_ONCE, Connection, Forbidden
from datahub_joins.catalog.server.writes import (
    RUN_EVENT,
    Aspects,
    Write,
    entity_type,
    is_removed,
    is_stored,
    proposal_fields,
)
from datahub_joins.catalog.state.catalog_records import RESOURCE_TYPE, record_kind
from datahub_joins.errors import JoinsError

COMMAND_RUN = "datahub-joins"
"""The run id on what the commands write."""
_BATCH = 100
_PAGE_SIZE = 1000
_VALUES_A_SEARCH = 500
_TABLE_ASPECTS = ("status", "datasetProperties", "schemaMetadata", "structuredProperties")


class NoServer(JoinsError):
    """No server is configured."""


def find_server() -> DataHubGraph:
    """The server that the `datahub` command would use."""
    try:
        config = load_client_config()
    except MissingConfigError:
        raise NoServer(
            "DataHub was not found. Set DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN, or run `datahub init`."
        ) from None
    connection = Connection(DataHubGraph(config))
    with connection.talking():
        connection.graph.test_connection()
    return connection.graph


def _stage(write: Write) -> tuple[str, ...]:
    """Neighbouring writes of one stage may be stored in any order."""
    kind = entity_type(write.urn)
    if write.change == "DELETE":
        return "delete", kind, record_kind(write.urn)
    if kind == "assertion":
        return ("assert",)
    # The server validates a whole batch before it stores any of it, so definitions go in their own.
    return ("define",) if kind == "structuredProperty" else ("write", record_kind(write.urn))


def _batches(writes: Iterable[Write]) -> list[list[Write]]:
    """An entity's writes stay together and in order, so that no two requests compete for it."""
    by_urn = defaultdict(list)
    for write in writes:
        by_urn[write.urn].append(write)
    batches: list[list[Write]] = []
    for group in by_urn.values():
        if not batches or len(batches[-1]) >= _BATCH:
            batches.append([])
        batches[-1] += group
    return batches


def _path(urn: str) -> str:
    return f"{entity_type(urn).lower()}/{quote(urn, safe='')}"


class Catalog:
    """A server as one run sees it. Without a server it reads as empty."""

    def __init__(self, graph: DataHubGraph | None) -> None:
        self._connection = Connection(graph) if graph else None
        self._tables: dict[str, Aspects] = {}
        self.deleted: set[str] = set()
        """The URNs that have been hard-deleted so far."""

    @property
    def online(self) -> bool:
        return self._connection is not None

    @property
    def _server(self) -> Connection:
        assert self._connection is not None
        return self._connection

    @property
    def graph(self) -> DataHubGraph:
        return self._server.graph

    def read(self, urns: Iterable[str], aspects: Iterable[str] = ()) -> dict[str, Aspects]:
        """The named aspects of the entities that have any. Unlike search, this never lags.

        With none named it reads all, which costs the server a search for each of a dataset's time series.
        """
        names = tuple(aspects)
        return self.read_each(dict.fromkeys(urns, names))

    def read_each(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, Aspects]:
        """As `read`, with the aspects named for each entity."""
        if not self.online:
            return {}
        batches = []
        for _, group in groupby(sorted(wanted), entity_type):
            requested = [{"urn": urn, **{name: {} for name in wanted[urn]}} for urn in group]
            batches += [requested[at : at + _BATCH] for at in range(0, len(requested), _BATCH)]
        found = {}
        for entities in self._server.at_once(self._batch_get, batches, BATCHES_AT_ONCE):
            for entity in entities:
                urn = entity.pop("urn")
                if entity:
                    found[urn] = {name: aspect["value"] for name, aspect in entity.items()}
        return found

    def _batch_get(self, batch: list[Aspects], **parameters: str) -> list[Aspects]:
        path = f"entity/{entity_type(batch[0]['urn']).lower()}/batchGet"
        return self._server.request("POST", path, json=batch, params=parameters).json()

    def versioned(self, urn: str, name: str) -> tuple[Any, str | None]:
        """An aspect as it is now, and the version that a conditional write must name."""
        entities = self._batch_get([{"urn": urn, name: {}}], systemMetadata="true")
        aspect = entities[0].get(name, {}) if entities else {}
        return aspect.get("value"), aspect.get("systemMetadata", {}).get("version")

    def existing(self, urns: Iterable[str]) -> set[str]:
        """The URNs that are in the catalog, even as soft-deleted."""
        return set(self.read_each({urn: [KEY_ASPECTS[entity_type(urn)].ASPECT_NAME] for urn in urns}))

    def tables(self, urns: Iterable[str]) -> dict[str, Aspects]:
        """What we need of each table, read once a run; empty for one that is not there."""
        wanted = set(urns)
        if fresh := [urn for urn in wanted if urn not in self._tables]:
            self._tables |= {urn: {} for urn in fresh} | self.read(fresh, _TABLE_ASPECTS)
        return {urn: self._tables[urn] for urn in wanted}

    def assume(self, urn: str, aspects: Aspects) -> None:
        """Let later reads see aspects that this run is about to write."""
        self._tables[urn] = self.tables([urn])[urn] | aspects

    def known(self, urns: Iterable[str]) -> set[str]:
        """The tables that have a page to put a suggestion on. Without a server we cannot tell, so all."""
        return {
            urn
            for urn, aspects in self.tables(urns).items()
            if not self.online
            or (aspects.keys() & {"datasetProperties", "schemaMetadata"} and not is_removed(aspects))
        }

    def with_edges(self, urns: Iterable[str], direction: str, counts: Callable[[str, str], bool]) -> set[str]:
        """Those with an INCOMING or OUTGOING edge that counts, given its source and destination."""
        parameters = {"direction": direction, "count": _PAGE_SIZE, "includeSoftDelete": "true"}

        def has_one(urn: str) -> bool:
            edges = self._server.scroll(f"relationship/{_path(urn)}", "results", parameters)
            try:
                return any(counts(edge["source"]["urn"], edge["destination"]["urn"]) for edge in edges)
            except Forbidden:  # An edge leads to an entity that this token may not see.
                return True

        asked = sorted(urns)
        found = self._server.at_once(has_one, asked, ENTITIES_AT_ONCE) if asked else []
        return {urn for urn, has in zip(asked, found, strict=True) if has}

    def search_records(self, *, removed_too: bool = False) -> set[str]:
        """The URNs of our records, as far as search has caught up."""
        parameters = {
            "query": f'resourceType:"{RESOURCE_TYPE}"',
            "aspects": "platformResourceKey",
            "count": _PAGE_SIZE,
            "skipCache": "true",
            "includeSoftDelete": str(removed_too).lower(),
        }
        found = self._server.scroll("entity/platformresource", "entities", parameters) if self.online else ()
        return {entity["urn"] for entity in found}

    def search_datasets(self, *, platform: str | None = None, query: str | None = None) -> Iterator[str]:
        """This finds soft-deleted datasets too."""
        return self._search("dataset", platform=platform, query=query)

    def search_assertions(self, platform: str) -> Iterator[str]:
        """This finds soft-deleted assertions too."""
        return self._search("assertion", platform=platform)

    def search_holders(self, property_: str, kind: str) -> Iterator[str]:
        """The entities of this type that search shows with a value of the structured property."""
        field = f"structuredProperties.{property_.rpartition(':')[2]}"
        return self._search(kind, extraFilters=[{"field": field, "condition": "EXISTS", "values": []}])

    def search_live(self, kind: str, field: str, values: Collection[str], **filters: str) -> Iterator[str]:
        """The entities of this type, each once. With a `field`, those that have one of the values in it."""
        ordered = sorted(values)
        rules = [
            [{"field": field, "condition": "EQUAL", "values": ordered[at : at + _VALUES_A_SEARCH]}]
            for at in range(0, len(ordered), _VALUES_A_SEARCH)
        ]
        seen = set()
        for rule in rules if field else [[]]:
            for urn in self._search(kind, RemovedStatusFilter.NOT_SOFT_DELETED, extraFilters=rule, **filters):
                if urn not in seen and entity_type(urn) == kind:  # One that the token may not see is masked.
                    seen.add(urn)
                    yield urn

    def _search(
        self, kind: str, status: RemovedStatusFilter = RemovedStatusFilter.ALL, **filters: Any
    ) -> Iterator[str]:
        if self.online:
            with self._server.talking():
                yield from self.graph.get_urns_by_filter(
                    entity_types=[kind],
                    status=status,
                    batch_size=_PAGE_SIZE,
                    skip_cache=True,
                    **filters,
                )

    def ask(self, query: str, **variables: object) -> dict:
        with self._server.talking():
            return self.graph.execute_graphql(query, variables)

    def apply(self, writes: Sequence[Write], run_id: str = COMMAND_RUN) -> None:
        """Send the writes past the server's queue, each stage stored and checked before the next starts."""
        for stage, group in groupby(writes, _stage):
            if stage[0] == "delete":  # The server has no batch of hard deletes.
                self._server.at_once(self._delete, (write.urn for write in group), ENTITIES_AT_ONCE)
            # A write also goes missing when another publisher's overtakes it, so it gets a second chance.
            elif (missing := self._send(list(group), run_id)) and (dropped := self._send(missing, run_id)):
                raise JoinsError(
                    f"DataHub accepted {len(dropped):,} of our writes and did not store them, such as "
                    f"{dropped[0].aspect} of {dropped[0].urn}. The server's log gives the reason, under "
                    "'Invalid proposal'."
                )

    def _delete(self, urn: str) -> None:
        self.graph.hard_delete_entity(urn)
        self.deleted.add(urn)

    def _send(self, writes: Sequence[Write], run_id: str) -> list[Write]:
        """Returns the writes that were not stored: the server drops an invalid one, and answers 200."""

        def emit(batch: list[Write]) -> None:
            self._server.propose([proposal_fields(write, run_id) for write in batch])

        try:
            self._server.at_once(emit, _batches(writes), BATCHES_AT_ONCE)
        except Forbidden:
            if entity_type(writes[0].urn) != "assertion":
                raise
            raise Forbidden(
                "The joins are published, but the token may not write their assertions. Apply the policies of "
                "docs/privileges.md again."
            ) from None
        last = {(write.urn, write.aspect): write for write in writes if write.aspect != RUN_EVENT}
        return self.lacking(last.values())

    def lacking(self, writes: Collection[Write]) -> list[Write]:
        """Those whose effect the server does not show."""
        aspects = defaultdict(list)
        for write in writes:
            aspects[write.urn].append(write.aspect)
        there = self.read_each(aspects)
        return [write for write in writes if not is_stored(write, there.get(write.urn, {}))]

    def delete_emptied_properties(self, urns: Iterable[str]) -> None:
        """A patch that removes the last property leaves an empty aspect, where there may have been none."""

        def emptied(urns: Iterable[str]) -> list[str]:
            there = self.read(urns, ["structuredProperties"])
            return [urn for urn in there if not there[urn]["structuredProperties"]["properties"]]

        def delete(urn: str) -> None:
            if emptied([urn]):  # Read again, since another writer may have come meanwhile.
                self._server.request("DELETE", f"entity/{_path(urn)}/structuredProperties")

        self._server.at_once(delete, emptied(urns), ENTITIES_AT_ONCE)
