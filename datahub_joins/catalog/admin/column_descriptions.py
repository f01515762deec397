"""What the catalog says of each column, for training the encoder."""

from collections import defaultdict
from collections.abc import Sequence

from datahub.ingestion.graph.client import DataHubGraph

from datahub_joins.catalog.publish.stored_records import StoredRecords, urns_by_name
from datahub_joins.catalog.recipe.urns import default_urn
from datahub_joins.catalog.server.graph_client import Catalog, find_server
from datahub_joins.catalog.server.schema_fields import column_named
from datahub_joins.records.profiles import TableProfile


def column_descriptions(
    profiles: Sequence[TableProfile], graph: DataHubGraph | None = None
) -> dict[tuple[str, str], str]:
    """By table and column name: the edited description, else the source's; then each glossary term's.

    A table is looked up under the URN of its record, or without one under the stock source's default.
    """
    catalog = Catalog(graph or find_server())
    urns = {profile.name: default_urn(profile.table) for profile in profiles}
    urns |= urns_by_name((profile.table for profile in profiles), StoredRecords(catalog).tables())
    tables = catalog.read(urns.values(), ("schemaMetadata", "editableSchemaMetadata"))
    written: dict[tuple[str, str], str] = {}
    terms: dict[tuple[str, str], list[str]] = defaultdict(list)
    for profile in profiles:
        aspects = tables.get(urns[profile.name], {})
        named = column_named([column.column for column in profile.columns])
        for field in (
            *aspects.get("schemaMetadata", {}).get("fields", ()),
            *aspects.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", ()),
        ):
            if column := named(field["fieldPath"]):
                if description := field.get("description", "").strip():
                    written[profile.name, column] = description
                terms[profile.name, column] += [
                    term["urn"] for term in field.get("glossaryTerms", {}).get("terms", ())
                ]
    glossary = catalog.read((urn for used in terms.values() for urn in used), ["glossaryTermInfo"])
    descriptions = {}
    for key, used in terms.items():
        meanings = [
            _meaning(urn, glossary[urn]["glossaryTermInfo"]) for urn in dict.fromkeys(used) if urn in glossary
        ]
        if text := " ".join(filter(None, [written.get(key), *meanings])):
            descriptions[key] = text
    return descriptions


def _meaning(urn: str, term: dict) -> str:
    return ": ".join(filter(None, [term.get("name") or urn.rpartition(":")[2], term["definition"].strip()]))
