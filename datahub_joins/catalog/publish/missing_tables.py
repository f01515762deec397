"""Pages for tables that no other source has put in the catalog."""

from collections.abc import Collection, Iterable
from typing import get_args

from datahub.metadata.urns import DatasetUrn

from datahub_joins.catalog.publish.assertions import ASSERTION_PREFIX
from datahub_joins.catalog.publish.definitions import PROPERTIES
from datahub_joins.catalog.publish.pages import compared_fields, is_ours
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import Fields, schema
from datahub_joins.catalog.server.writes import Aspects, Write, creations, hard_delete, holds
from datahub_joins.catalog.state.catalog_records import JoinRecord
from datahub_joins.records.profiles import Kind, TableProfile

_MARK = {"created_by": "datahub-joins"}
_CREATED = {"datasetProperties", "schemaMetadata"}
# The aspects that the server gives a new dataset. Its settings decide which of the browse paths.
_DEFAULTS = {"datasetKey", "dataPlatformInstance", "browsePaths", "browsePathsV2"}


def create_table(catalog: Catalog, urn: str, profile: TableProfile) -> list[Write]:
    """Create the table, or keep the schema that we gave it equal to the profile's columns.

    The writes are conditional, so they lose to any source that has written the table meanwhile.
    """
    there = catalog.tables([urn])[urn]
    if there.keys() & _CREATED and not created_by_us(there):
        return []
    columns = [(column.name, column.kind) for column in profile.columns]
    wanted: Aspects = {
        "datasetProperties": {"name": profile.name.rpartition("/")[2], "customProperties": _MARK},
        "schemaMetadata": schema(profile.name, DatasetUrn.from_string(urn).platform, columns),
    }
    writes = creations(urn, wanted, there)
    if has_our_schema(there) and not holds(there["schemaMetadata"], wanted["schemaMetadata"]):
        current, version = catalog.versioned(urn, "schemaMetadata")
        if current == there["schemaMetadata"]:
            writes.append(Write(urn, "schemaMetadata", wanted["schemaMetadata"], version=version))
    catalog.assume(urn, {write.aspect: write.value for write in writes})
    return writes


def created_by_us(table: Aspects) -> bool:
    return table.get("datasetProperties", {}).get("customProperties") == _MARK


def has_our_schema(table: Aspects) -> bool:
    """Whether we created the table, and its schema has our form and nothing that another source would add."""
    stored = table.get("schemaMetadata")
    if not stored or not created_by_us(table) or stored.get("foreignKeys") or stored.get("primaryKeys"):
        return False
    columns = [(field["fieldPath"], field["nativeDataType"]) for field in stored["fields"]]
    ours = schema(stored["schemaName"], stored["platform"], columns)
    return holds(stored, ours) and all(
        own["nativeDataType"] in get_args(Kind) and not any(field[name] for name in field.keys() - own.keys())
        for field, own in zip(stored["fields"], ours["fields"], strict=True)
    )


def delete_created(catalog: Catalog, urns: Iterable[str], joins: Collection[JoinRecord]) -> list[Write]:
    """Delete the tables that we created, unless anybody has added to them or refers to them.

    `joins` are the published joins, whose edges do not count.
    """
    # A patch of ours that waited in a queue brings a deleted table back with nothing but our properties.
    candidates = [
        urn
        for urn, table in catalog.tables(urns).items()
        if created_by_us(table) or (_assigned(table) and not table.keys() & _CREATED)
    ]
    untouched = {urn: table for urn, table in catalog.read(candidates).items() if _is_untouched(table)}
    return [hard_delete(urn) for urn in sorted(untouched.keys() - _referred_to(catalog, untouched, joins))]


def _assigned(table: Aspects) -> set[str]:
    return {entry["propertyUrn"] for entry in table.get("structuredProperties", {}).get("properties", ())}


def _is_untouched(table: Aspects) -> bool:
    return (
        table.keys() <= {*_CREATED, *_DEFAULTS, "structuredProperties"}
        and _assigned(table) <= set(PROPERTIES)
        and ("datasetProperties" not in table or created_by_us(table))
        and ("schemaMetadata" not in table or has_our_schema(table))
    )


def _referred_to(catalog: Catalog, tables: dict[str, Aspects], joins: Collection[JoinRecord]) -> set[str]:
    """The tables with another source's edge at them or at a column. Deleting a table drops all of its edges."""
    # Version 0.1.0 drew direct lineage from column to column, so neither end of those edges is ours.
    direct = [j for j in joins if j.display.lineage == "direct" and not j.tables.isdisjoint(tables)]
    there = catalog.tables(table for join in direct for table in join.tables)
    fields = {urn: Fields(urn, aspects) for urn, aspects in (there | tables).items()}
    drawn = {pair for join in direct for pair in compared_fields(join, fields)}

    def is_foreign(source: str, destination: str) -> bool:
        return not (is_ours(source) or source.startswith(ASSERTION_PREFIX) or (source, destination) in drawn)

    # A table's outgoing edges come from its own aspects, but a job can store lineage into a column.
    referred = catalog.with_edges(tables, "INCOMING", is_foreign)
    for direction in ("INCOMING", "OUTGOING"):
        owners = {column: urn for urn in tables.keys() - referred for column in fields[urn].urns()}
        referred |= {owners[column] for column in catalog.with_edges(owners, direction, is_foreign)}
    return referred
