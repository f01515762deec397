"""The entities that are written once: our platform, our properties and the review tags."""

import base64
import time

from datahub_joins.catalog.publish.wording import ACCEPT_TAG, REJECT_TAG
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Aspects, Write, creations, is_removed
from datahub_joins.errors import JoinsError

# The lineage graph shows four children, by URN. This name sorts after the platforms of real consumers.
PLATFORM = "virtual-join"
PLATFORM_URN = f"urn:li:dataPlatform:{PLATFORM}"
FLOW_URN = f"urn:li:dataFlow:({PLATFORM},joins,PROD)"
JOINS_PROPERTY = "urn:li:structuredProperty:datahub_joins_joinable_with"
TABLES_PROPERTY = "urn:li:structuredProperty:datahub_joins_joinable_tables"
COLUMN_PROPERTY = "urn:li:structuredProperty:datahub_joins_joins_to"
PROPERTIES = (JOINS_PROPERTY, TABLES_PROPERTY, COLUMN_PROPERTY)
TAGS = {"accepted": f"urn:li:tag:{ACCEPT_TAG}", "rejected": f"urn:li:tag:{REJECT_TAG}"}
TAG_MARK = "Read by datahub-joins."

_LOGO = (
    b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path d="M3 5v14L21 5v14z" fill="none" '
    b'stroke="#0d9488" stroke-width="2.4" stroke-linejoin="round"/></svg>'
)
_DATASET = "urn:li:entityType:datahub.dataset"


def _property(
    urn: str, name: str, description: str, value_type: str, settings: dict, **more: object
) -> Aspects:
    definition = {
        "qualifiedName": urn.rpartition(":")[2],
        "displayName": name,
        "description": description,
        "valueType": f"urn:li:dataType:datahub.{value_type}",
        "cardinality": "MULTIPLE",
        "entityTypes": [_DATASET],
        # A purged definition leaves its field in the search index, and only a new version gets past it.
        "version": time.strftime("%Y%m%d%H%M%S", time.gmtime()),
    }
    return {"propertyDefinition": definition | more, "structuredPropertySettings": settings}


def _definitions() -> dict[str, Aspects]:
    return {
        JOINS_PROPERTY: _property(
            JOINS_PROPERTY,
            "Joinable with",
            "The tables that this one joins with, best first, and how well.",
            "rich_text",
            {"showInAssetSummary": True, "hideInAssetSummaryWhenEmpty": True},
        ),
        TABLES_PROPERTY: _property(
            TABLES_PROPERTY,
            "Joinable tables",
            "The tables of 'Joinable with', for filters and API readers.",
            "urn",
            {"showInSearchFilters": True},
            typeQualifier={"allowedTypes": [_DATASET]},
        ),
        COLUMN_PROPERTY: _property(
            COLUMN_PROPERTY,
            "Joins to",
            "The columns that this one joins to.",
            "string",
            {"showInColumnsTable": True},
            entityTypes=["urn:li:entityType:datahub.schemaField"],
        ),
        PLATFORM_URN: {
            "dataPlatformInfo": {
                "name": PLATFORM,
                "displayName": "Joins",
                "type": "OTHERS",
                "datasetNameDelimiter": "/",
                "logoUrl": f"data:image/svg+xml;base64,{base64.b64encode(_LOGO).decode()}",
            }
        },
        FLOW_URN: {"dataFlowInfo": {"name": "Suggested joins", "customProperties": {}}},
        **{
            urn: {
                "tagProperties": {
                    "name": urn.rpartition(":")[2],
                    "description": f"Put this on a suggested join's page to mark it as {verdict}. {TAG_MARK}",
                }
            }
            for verdict, urn in TAGS.items()
        },
    }


def holders(catalog: Catalog) -> set[str]:
    """The tables and columns that have one of our properties, as far as search has caught up."""
    return {
        holder
        for urn in catalog.read(PROPERTIES, ["propertyDefinition"])
        for holder in catalog.search_holders(urn, "schemaField" if urn == COLUMN_PROPERTY else "dataset")
    }


def missing_definitions(catalog: Catalog, *, column_labels: bool, jobs: bool) -> list[Write]:
    """Create-only writes, so that an admin's changes to a name or a setting stay."""
    unneeded = {urn for urn, needed in ((COLUMN_PROPERTY, column_labels), (FLOW_URN, jobs)) if not needed}
    wanted = {urn: aspects for urn, aspects in _definitions().items() if urn not in unneeded}
    there = catalog.read(wanted)
    for urn in PROPERTIES:
        if is_removed(there.get(urn, {})):
            raise JoinsError(
                f"The property {urn} is soft-deleted, so DataHub refuses its values. "
                f"After `datahub delete --hard --urn {urn}`, the next run defines it again."
            )
    return [write for urn, aspects in wanted.items() for write in creations(urn, aspects, there.get(urn, {}))]
