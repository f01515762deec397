"""Pages for tables that no other source has put in the catalog."""

from collections.abc import Iterable

from datahub.metadata.urns import DatasetUrn

from datahub_joins.catalog.publish.definitions import PROPERTIES
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import schema
from datahub_joins.catalog.server.writes import Aspects, Write, creations, hard_delete
from datahub_joins.records.profiles import TableProfile

_MARK = {"created_by": "datahub-joins"}
# Beside what we create, the aspects that the server gives every new dataset.
_NOBODY_ELSES = {"datasetProperties", "schemaMetadata", "datasetKey", "dataPlatformInstance", "browsePathsV2"}


def create_table(catalog: Catalog, urn: str, profile: TableProfile) -> list[Write]:
    """Create-only writes, which lose to any source that has written the table meanwhile."""
    there = catalog.tables([urn])[urn]
    if there.keys() & {"datasetProperties", "schemaMetadata"} and not _marked(there):
        return []
    columns = [(column.name, column.kind) for column in profile.columns]
    wanted = {
        "datasetProperties": {"name": profile.name.rpartition("/")[2], "customProperties": _MARK},
        "schemaMetadata": schema(profile.name, DatasetUrn.from_string(urn).platform, columns),
    }
    catalog.assume(urn, wanted)
    return creations(urn, wanted, there)


def _marked(aspects: Aspects) -> bool:
    return aspects.get("datasetProperties", {}).get("customProperties") == _MARK


def delete_created(catalog: Catalog, urns: Iterable[str]) -> list[Write]:
    """Delete the tables that we created, unless a person or a source has added anything to them since."""
    marked = [urn for urn, aspects in catalog.tables(urns).items() if _marked(aspects)]
    deletions = []
    for urn, aspects in catalog.read(marked).items():
        assigned = {
            entry["propertyUrn"] for entry in aspects.pop("structuredProperties", {}).get("properties", ())
        }
        if aspects.keys() <= _NOBODY_ELSES and assigned <= set(PROPERTIES):
            deletions.append(hard_delete(urn))
    return deletions
