"""A join's own entities: its page, its query, and in direct lineage its job."""

import re
from collections.abc import Iterable, Mapping

from datahub.emitter.mce_builder import make_schema_field_urn

from datahub_joins.catalog.publish import wording
from datahub_joins.catalog.publish.definitions import FLOW_URN, PLATFORM_URN
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import Fields, schema
from datahub_joins.catalog.server.writes import Aspects, Write, is_removed, soft_delete, upserts
from datahub_joins.catalog.state.catalog_records import DecisionRecord, JoinRecord
from datahub_joins.records.joins import percent

_LIVE = {"status": {"removed": False}, "dataPlatformInstance": {"platform": PLATFORM_URN}}
_NO_LINEAGE: dict = {"upstreams": [], "fineGrainedLineages": []}


def page_urn(join: JoinRecord | DecisionRecord) -> str:
    return _page_urn(join.id, (join.left.table, join.right.table))


def _page_urn(id_: str, tables: Iterable[str]) -> str:
    env = min(tables).rpartition(",")[2].removesuffix(")")
    return f"urn:li:dataset:({PLATFORM_URN},{id_},{env})"


def satellite_urns(id_: str) -> tuple[str, str]:
    """A join's query and job."""
    return f"urn:li:query:datahub-joins-{id_}", f"urn:li:dataJob:({FLOW_URN},{id_})"


def page_writes(
    catalog: Catalog, drawn: Iterable[JoinRecord], hidden: Iterable[JoinRecord], fields: Mapping[str, Fields]
) -> dict[str, list[Write]]:
    """By join id, the writes that give the drawn joins their entities and take them from the hidden."""
    wanted = {join.id: _entities(join, fields) for join in drawn}
    wanted |= {join.id: {urn: {} for urn in (*satellite_urns(join.id), page_urn(join))} for join in hidden}
    there = catalog.read(urn for entities in wanted.values() for urn in entities)
    return {
        id_: [
            write for urn, aspects in entities.items() for write in _writes(urn, aspects, there.get(urn, {}))
        ]
        for id_, entities in wanted.items()
    }


def remove_pages(catalog: Catalog, joins: Mapping[str, Iterable[str]]) -> list[Write]:
    """For joins that have no record, each given by its id with its tables."""
    urns = (urn for id_, tables in joins.items() for urn in (*satellite_urns(id_), _page_urn(id_, tables)))
    return [
        write for urn, there in catalog.read(urns, ["status"]).items() for write in _writes(urn, {}, there)
    ]


def _writes(urn: str, wanted: Aspects, there: Aspects) -> list[Write]:
    if not wanted:
        return [soft_delete(urn)] if there and not is_removed(there) else []
    if "upstreamLineage" in there:
        wanted = {"upstreamLineage": _NO_LINEAGE} | wanted
    return upserts(urn, wanted, there)


def _column_names(join: JoinRecord) -> list[str]:
    """Commas and brackets would cost a column its edge, and a dot would nest it."""
    names: list[str] = []
    for left, right in zip(join.left.key.columns, join.right.key.columns, strict=True):
        name = " ".join(re.sub(r"[,().\[\]␟]", " ", left if left == right else f"{left} = {right}").split())
        names.append(name if name and name not in names else f"{name} #{len(names) + 1}".strip())
    return names


def _entities(join: JoinRecord, fields: Mapping[str, Fields]) -> dict[str, Aspects]:
    """The aspects of each entity; none for an entity that this join's lineage mode leaves out."""
    page, (query, job) = page_urn(join), satellite_urns(join.id)
    title, names = wording.title(join), _column_names(join)
    pairs = [
        (fields[join.left.table].urn(left), fields[join.right.table].urn(right))
        for left, right in zip(join.left.columns, join.right.columns, strict=True)
    ]
    match = f"{'' if join.measured else '~'}{percent(join.match_rate)} match"
    entities: dict[str, Aspects] = {query: {}, job: {}}
    entities[page] = _LIVE | {
        "datasetProperties": {
            "name": title,
            "description": wording.documentation(join),
            "customProperties": _figures(join),
        },
        "subTypes": {"typeNames": ["Suggested Join"]},
        "viewProperties": {"materialized": False, "viewLogic": join.sql, "viewLanguage": "SQL"},
        "schemaMetadata": schema(
            title, PLATFORM_URN, [(name, c.kind) for name, c in zip(names, join.left.columns, strict=True)]
        ),
        "browsePathsV2": {"path": [{"id": match}]},
    }
    if join.display.lineage == "join":
        entities[query] = _LIVE | _query(join, pairs)
        entities[page]["upstreamLineage"] = {
            "upstreams": [
                {"dataset": table, "type": "VIEW", "query": query} for table in sorted(join.tables)
            ],
            # One entry with both upstreams, since documentation propagates only over single upstreams.
            "fineGrainedLineages": [
                _column_edge(pair, make_schema_field_urn(page, name)) | {"query": query}
                for pair, name in zip(pairs, names, strict=True)
            ],
        }
    elif join.display.lineage == "direct" and len(join.tables) == 2:
        entities[job] = _LIVE | _job(join, pairs)
    return entities


def _figures(join: JoinRecord) -> dict[str, str]:
    return {
        "join_id": join.id,
        "relation": join.relation,
        "matching": join.matching,
        "origin": join.origin,
        "confidence": f"{join.confidence:.2f}",
        "match_rate": f"{join.match_rate:.4f}",
        "measured": str(join.measured).lower(),
        "cardinality": join.cardinality,
        "row_growth": f"{join.row_growth:.4f}",
        "published_by": join.publisher,
    }


def _column_edge(upstreams: Iterable[str], downstream: str) -> dict:
    return {
        "upstreamType": "FIELD_SET",
        "upstreams": list(dict.fromkeys(upstreams)),
        "downstreamType": "FIELD",
        "downstreams": [downstream],
    }


def _query(join: JoinRecord, pairs: list[tuple[str, str]]) -> Aspects:
    stamp = {"time": int(join.published_at * 1000), "actor": "urn:li:corpuser:__datahub_system"}
    subjects = dict.fromkeys([join.left.table, join.right.table, *(urn for pair in pairs for urn in pair)])
    return {
        "queryProperties": {
            "name": wording.title(join),
            "description": "A suggested join, found in the data. Nobody need have run this query.",
            "statement": {"value": wording.statement(join), "language": "SQL"},
            "source": "SYSTEM",
            "created": stamp,
            "lastModified": stamp,
        },
        "querySubjects": {"subjects": [{"entity": urn} for urn in subjects]},
    }


def _job(join: JoinRecord, pairs: list[tuple[str, str]]) -> Aspects:
    return {
        "dataJobInfo": {
            "name": wording.title(join),
            "description": wording.documentation(join),
            "type": {"string": "JOIN"},
            "flowUrn": FLOW_URN,
            "customProperties": _figures(join),
        },
        "dataJobInputOutput": {
            "inputDatasets": [join.right.table],
            "outputDatasets": [join.left.table],
            "fineGrainedLineages": [_column_edge([parent], child) for child, parent in pairs],
        },
    }
