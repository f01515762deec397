"""Taking what we wrote out of a catalog."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from datahub.metadata.urns import DatasetUrn

from datahub_joins.catalog.publish import properties
from datahub_joins.catalog.publish.assertions import ASSERTION_PREFIX, assertion_urn
from datahub_joins.catalog.publish.decisions import catalog_decisions
from datahub_joins.catalog.publish.definitions import (
    COLUMN_PROPERTY,
    FLOW_URN,
    PLATFORM,
    PLATFORM_URN,
    PROPERTIES,
    TAG_MARK,
    TAGS,
    holders,
)
from datahub_joins.catalog.publish.missing_tables import delete_created
from datahub_joins.catalog.publish.pages import is_ours, page_urn, query_and_job_urns
from datahub_joins.catalog.publish.reconcile import Plan, Wanted, reconcile
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import Fields
from datahub_joins.catalog.server.writes import Write, entity_type, hard_delete
from datahub_joins.catalog.state.catalog_records import (
    FORMER_TABLES_URN,
    JOURNAL_URN,
    PATTERNS_URN,
    JoinRecord,
)
from datahub_joins.errors import JoinsError
from datahub_joins.store import Store

CREATED_TABLES = "Tables' pages that create_missing_tables made"
_KINDS = {
    "dataset": "Join pages",
    "query": "Join queries",
    "dataJob": "Join jobs",
    "assertion": "Join assertions",
    "platformResource": "Records",
}
_SEARCH_WAIT_SECONDS = 60


def retract_publisher(catalog: Catalog, publisher: str) -> Plan:
    """One recipe's records, joins and assertions, or those of `backfill`. Decisions stay."""
    stored = StoredRecords(catalog)
    records = stored.tables(publisher)
    joins = {id_: join for id_, join in stored.joins.items() if join.publisher != publisher}
    checks = {id_: check for id_, check in stored.checks.items() if check.publisher != publisher}
    if not records and (joins, checks) == (stored.joins, stored.checks):
        names = {r.publisher for r in stored.tables()} | {join.publisher for join in joins.values()}
        raise JoinsError(
            f"{publisher} has published nothing here. The publishers: {', '.join(sorted(names)) or 'none'}."
        )
    tables = {record.table for record in records}
    orphans = {table for table, urns in stored.records_of(tables).items() if len(urns) == 1}
    decisions = catalog_decisions(
        catalog, stored, {table for join in stored.joins.values() for table in join.tables}
    )
    forgotten = [record.urn for record in records]
    wanted = Wanted(tables, joins, decisions, forgotten=forgotten, gone=orphans, checks=checks)
    return reconcile(catalog, stored, wanted)


@dataclass(frozen=True)
class Removal:
    """Everything of ours. The records go last, so that a removal that is stopped can be run again."""

    holders: list[str]
    """The tables and columns that may hold our properties."""
    patches: list[Write]
    deletions: list[Write]
    joins: list[JoinRecord]

    def apply(self, catalog: Catalog) -> None:
        catalog.apply(self.patches)
        # A column's entity stays even if our patch made it: deleting it would drop everybody's lineage there.
        catalog.delete_emptied_properties(self.holders)
        catalog.apply(self.deletions)


def retract_all(catalog: Catalog) -> Removal:
    stored = StoredRecords(catalog)
    joins = stored.joins.values()
    # Search also finds the holders that no record leads to, as when a queued write outlived a retraction.
    found = holders(catalog)
    tables = {urn for urn in found if entity_type(urn) == "dataset"}.union(
        (record.table for record in stored.tables()),
        stored.former_tables(),
        (key.table for decision in stored.decisions.values() for key in (decision.left, decision.right)),
        *(join.tables for join in joins),
    )
    there = catalog.tables(tables)
    if catalog.read([COLUMN_PROPERTY], ["propertyDefinition"]):
        fields = {urn: Fields(urn, aspects) for urn, aspects in there.items()}
        columns = [fields[join.left.table].urn(column) for join in joins for column in join.left.columns]
        columns += [urn for table in fields.values() for urn in table.urns()]
        there |= catalog.read([*columns, *found - tables], ["structuredProperties"])
    created = delete_created(catalog, tables, joins)
    staying = sorted(there.keys() - {write.urn for write in created})
    patches = [write for urn in staying for write in properties.patch(urn, {}, there[urn])]

    pages = {
        *catalog.search_datasets(platform=PLATFORM),
        *map(page_urn, joins),
        *map(page_urn, stored.decisions.values()),
    }
    # A page leads to its query and job, so it goes after them.
    entities = sorted(urn for page in pages for urn in query_and_job_urns(DatasetUrn.from_string(page).name))
    entities += sorted(pages)
    assertions = (urn for urn in catalog.search_assertions(PLATFORM) if urn.startswith(ASSERTION_PREFIX))
    entities += sorted({*assertions, *map(assertion_urn, stored.checks)})
    tags = [
        urn
        for urn, aspects in catalog.read(TAGS.values(), ["tagProperties"]).items()
        if TAG_MARK in aspects["tagProperties"].get("description", "")
    ]
    records = sorted(
        {FORMER_TABLES_URN, PATTERNS_URN, *stored.urns, *catalog.search_records(removed_too=True)}
        - {JOURNAL_URN}
    )
    entities += [*tags, FLOW_URN, PLATFORM_URN, *records, JOURNAL_URN]
    existing = catalog.existing(entities)
    deletions = [*created, *(hard_delete(urn) for urn in entities if urn in existing)]
    return Removal(staying, patches, deletions, list(joins))


def deleted_by_kind(writes: Iterable[Write]) -> dict[str, list[str]]:
    """The URNs that these writes delete, under what people call them."""
    kinds = defaultdict(list)
    for urn in (write.urn for write in writes if write.change == "DELETE"):
        is_table = entity_type(urn) == "dataset" and not is_ours(urn)
        kinds[
            CREATED_TABLES if is_table else _KINDS.get(entity_type(urn), "Tags and other definitions")
        ].append(urn)
    return kinds


def purge_definitions(catalog: Catalog) -> None:
    """Delete our properties' definitions, once search shows that nothing holds them.

    The server patches each holder that search still shows, which would bring a deleted table back.
    """
    deadline = time.monotonic() + _SEARCH_WAIT_SECONDS
    while shown := holders(catalog):
        if time.monotonic() > deadline:
            raise JoinsError(
                f"DataHub's search still shows our properties on {len(shown):,} tables and columns, such as "
                f"{min(shown)}, so their definitions stay. All else is removed. Run `retract --purge` again "
                "once search has caught up."
            )
        time.sleep(1)
    catalog.apply([hard_delete(urn) for urn in sorted(catalog.existing(PROPERTIES))])


def published_crosswalks(joins: Iterable[JoinRecord]) -> dict[str, set[str]]:
    """By folder, the names of these joins' crosswalks. One in a store serves that store's own joins, and stays."""
    names = defaultdict(set)
    for join in joins:
        folder, _, name = (join.crosswalk or "").rpartition("/")
        if folder and not Store.exists(os.path.dirname(folder)):
            names[folder].add(name)
    return names
