"""What a run needs of DataHub's policies, and which of it the token lacks. Asking writes nothing."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from datahub.emitter.mce_builder import datahub_guid, make_schema_field_urn
from datahub.ingestion.reporting.datahub_ingestion_run_summary_provider import (
    DatahubIngestionRunSummaryProvider,
)
from datahub.ingestion.run.pipeline_config import PipelineConfig

from datahub_joins.catalog.publish.assertions import assertion_urn
from datahub_joins.catalog.publish.definitions import COLUMN_PROPERTY, PLATFORM_URN
from datahub_joins.catalog.publish.missing_tables import created_by_us
from datahub_joins.catalog.publish.pages import query_and_job_urns
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Write, entity_type
from datahub_joins.catalog.state.catalog_records import JOURNAL_URN

_ME = "query { me { corpUser { urn } platformPrivileges { manageStructuredProperties } } }"
_GRANTED = """query ($actor: String!, $type: EntityType!, $urn: String!) {
  getGrantedPrivileges(input: {actorUrn: $actor, resourceSpec: {resourceType: $type, resourceUrn: $urn}}) {
    privileges
  }
}"""
_QUESTIONS_AT_ONCE = 8
_GRAPHQL_TYPES = {
    "dataset": "DATASET",
    "schemaField": "SCHEMA_FIELD",
    "query": "QUERY",
    "assertion": "ASSERTION",
    "dataJob": "DATA_JOB",
    "dataFlow": "DATA_FLOW",
    "dataPlatform": "DATA_PLATFORM",
    "tag": "TAG",
    "structuredProperty": "STRUCTURED_PROPERTY",
    "dataHubIngestionSource": "INGESTION_SOURCE",
    "dataHubExecutionRequest": "EXECUTION_REQUEST",
    # GraphQL has no type for platform resources. Asked under a type that no policy names, the server answers from
    # the policies on a URN or on all resources.
    "platformResource": "RESTRICTED",
}
# For each privilege as the UI names it, those of which any one will do.
_ACCEPTED = {
    "View Entity Page": {"VIEW_ENTITY_PAGE", "GET_ENTITY_PRIVILEGE", "EDIT_ENTITY", "DELETE_ENTITY"},
    "Edit Entity": {"EDIT_ENTITY"},
    "Delete": {"DELETE_ENTITY"},
    "Execute": {"EXECUTE_ENTITY"},
}
# The platform privilege that allows anything on a type.
_MANAGES = {
    "structuredProperty": "MANAGE_STRUCTURED_PROPERTIES",
    "dataHubIngestionSource": "MANAGE_INGESTION",
}


class Need(NamedTuple):
    privilege: str
    on: str
    """The kind of entity, in words."""
    urn: str


def run_needs(
    config: LakeJoinsConfig, catalog: Catalog, tables: Iterable[str], undefined: Iterable[Write]
) -> Iterator[Need]:
    """The privileges that this run needs, and a later one in which a join or a table is gone.

    Reading the records and the definitions is left out: the caller has done it, as a run does.
    """
    drawn, direct = config.max_drawn_joins > 0, config.lineage == "direct"
    for write in undefined:
        yield Need("Edit Entity", "our definitions", write.urn)
    yield Need("Edit Entity", "our records", JOURNAL_URN)
    yield Need("Delete", "our records", JOURNAL_URN)
    yield Need("Edit Entity", "our assertions", assertion_urn("any"))
    yield Need("Delete", "our assertions", assertion_urn("any"))
    query, job = query_and_job_urns("any")
    for on, urn, written in (
        ("join pages", f"urn:li:dataset:({PLATFORM_URN},any,{config.env})", drawn),
        ("join queries", query, drawn and config.lineage == "join"),
        ("join jobs", job, drawn and direct),
    ):
        yield Need("Edit Entity" if written else "View Entity Page", on, urn)

    # Once any recipe has labelled columns, every run reads them to take off the labels that are out of date.
    has_labels = catalog.read([COLUMN_PROPERTY], ["propertyDefinition"]) or config.label_columns
    for table, aspects in catalog.tables(tables).items():
        yield Need("Edit Entity", "the tables", table)
        if config.create_missing_tables or created_by_us(aspects):
            yield Need("Delete", "the tables that create_missing_tables makes", table)
        if has_labels:
            privilege = "Edit Entity" if config.label_columns else "View Entity Page"
            yield Need(privilege, "the tables' columns", make_schema_field_urn(table, "any"))


def usage_needs(config: LakeJoinsConfig) -> Iterator[Need]:
    """The privileges for the joins that people have written, which may be in anybody's entities."""
    for on, urn in (
        ("queries", "urn:li:query:any"),
        ("views and siblings", f"urn:li:dataset:(urn:li:dataPlatform:any,any,{config.env})"),
        ("dbt's tests", "urn:li:assertion:any"),
    ):
        yield Need("View Entity Page", on, urn)


def report_needs(pipeline: PipelineConfig) -> Iterator[Need]:
    """The privileges for the report that the SDK sends about a run from the shell."""
    key = DatahubIngestionRunSummaryProvider.generate_unique_key(pipeline)
    source_urn = f"urn:li:dataHubIngestionSource:cli-{datahub_guid(key)}"
    yield Need("Edit Entity", "the run's ingestion source", source_urn)
    yield Need("Execute", "the run's ingestion source", source_urn)
    yield Need("Edit Entity", "the run's report", f"urn:li:dataHubExecutionRequest:{pipeline.run_id}")


def unmet(catalog: Catalog, needs: Iterable[Need]) -> tuple[str, list[Need]]:
    """The token's actor, and the needs that its policies do not meet."""
    needs = list(needs)
    me = catalog.ask(_ME)["me"]
    actor = me["corpUser"]["urn"]

    def granted_on(urn: str) -> set[str]:
        answer = catalog.ask(_GRANTED, actor=actor, type=_GRAPHQL_TYPES[entity_type(urn)], urn=urn)
        return set(answer["getGrantedPrivileges"]["privileges"])

    # With authentication off, the server claims this privilege although no policy grants it.
    manages = me["platformPrivileges"]["manageStructuredProperties"]
    if manages and _MANAGES["structuredProperty"] not in granted_on(COLUMN_PROPERTY):
        return actor, []
    urns = list({need.urn for need in needs})
    with ThreadPoolExecutor(_QUESTIONS_AT_ONCE) as pool:
        granted = dict(zip(urns, pool.map(granted_on, urns), strict=True))
    return actor, [
        need
        for need in needs
        if granted[need.urn].isdisjoint({*_ACCEPTED[need.privilege], _MANAGES.get(entity_type(need.urn))})
    ]
