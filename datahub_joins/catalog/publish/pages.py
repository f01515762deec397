"""A join's own entities: its page, its query, and in direct lineage its job."""

import re
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from urllib.parse import quote

from datahub.emitter.mce_builder import make_schema_field_urn
from msgspec.structs import replace

from datahub_joins.catalog.publish import wording
from datahub_joins.catalog.publish.comparisons import Comparison, comparisons
from datahub_joins.catalog.publish.definitions import FLOW_URN, PLATFORM, PLATFORM_URN
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import Fields, schema
from datahub_joins.catalog.server.writes import Aspects, Write, entity_type, is_removed, upserts
from datahub_joins.catalog.state.catalog_records import (
    DecisionRecord,
    JoinRecord,
    digest,
    env_in,
    join_record_urn,
)
from datahub_joins.records.joins import derivation_of
from datahub_joins.wording import confidence_in_words

_QUERY_PREFIX = "urn:li:query:datahub-joins-"
_PAGE = re.compile(rf"urn:li:dataset:\({PLATFORM_URN},([0-9a-f]{{20}}),\w+\)")
# DataHub soft-deletes a query whose date is 180 days old, and a time filter on lineage hides old edges.
_REFRESH_SECONDS = 30 * 24 * 3600
_ACTOR = "urn:li:corpuser:__datahub_system"
_LIVE = {"status": {"removed": False}, "dataPlatformInstance": {"platform": PLATFORM_URN}}
_NO_LINEAGE: dict = {"upstreams": [], "fineGrainedLineages": []}
_RETRACTED = "Retracted join"
_NO_TEXT = {"name": _RETRACTED, "description": ""}
_NO_STAMP = {"time": 0, "actor": _ACTOR}
# By entity type, what replaces each aspect that names tables or columns. A soft-deleted entity stays readable.
_BLANK: dict[str, Aspects] = {
    "dataset": {
        "datasetProperties": _NO_TEXT | {"customProperties": {}},
        "viewProperties": {"materialized": False, "viewLogic": "", "viewLanguage": "SQL"},
        "schemaMetadata": schema(_RETRACTED, PLATFORM_URN, []),
        "upstreamLineage": _NO_LINEAGE,
    },
    "query": {
        "queryProperties": _NO_TEXT
        | {"statement": {"value": "", "language": "SQL"}, "source": "SYSTEM"}
        | {"created": _NO_STAMP, "lastModified": _NO_STAMP},
        "querySubjects": {"subjects": []},
    },
    "dataJob": {
        "dataJobInfo": _NO_TEXT | {"type": {"string": "JOIN"}, "flowUrn": FLOW_URN, "customProperties": {}},
        "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": [], "fineGrainedLineages": []},
    },
}


def page_urn(join: JoinRecord | DecisionRecord) -> str:
    return f"urn:li:dataset:({PLATFORM_URN},{join.id},{env_in(min(join.left.table, join.right.table))})"


def query_and_job_urns(id_: str) -> tuple[str, str]:
    return f"{_QUERY_PREFIX}{id_}", f"urn:li:dataJob:({FLOW_URN},{id_})"


def entity_urns(join: JoinRecord) -> tuple[str, ...]:
    return page_urn(join), *query_and_job_urns(join.id)


def within_cap(join: JoinRecord, place: int) -> JoinRecord:
    """Past the cap a join loses its edges. It keeps its page, on which it can be reviewed."""
    if place < join.display.max_drawn:
        return join
    return replace(join, display=replace(join.display, lineage="off"))


def search_address(table: str) -> str:
    """Where DataHub lists the pages of all this table's joins. It indexes a custom property as `key=value`."""
    query = f'/q customProperties: ("left_table={digest(table)}" OR "right_table={digest(table)}")'
    return f"search?query={quote(query, safe='')}"


def drawn_urns(join: JoinRecord) -> tuple[str, ...]:
    """The entities that the join's lineage mode shows."""
    page, query, job = entity_urns(join)
    if join.display.lineage == "join":
        return page, query
    return (page, job) if join.display.lineage == "direct" and len(join.tables) == 2 else (page,)


def is_ours(urn: str) -> bool:
    """Whether this is a join's page, query or job, or a column of a page."""
    page = f"urn:li:dataset:({PLATFORM_URN},"
    return urn.startswith(
        (page, f"urn:li:schemaField:({page}", _QUERY_PREFIX, f"urn:li:dataJob:({FLOW_URN},")
    )


def page_writes(
    catalog: Catalog, drawn: Sequence[JoinRecord], hidden: Iterable[JoinRecord], fields: Mapping[str, Fields]
) -> dict[str, list[Write]]:
    """By join id, the writes that give the drawn joins their entities and take them from the hidden."""
    titles = wording.titles(drawn)
    wanted = {join.id: _entities(join, titles[join.id], fields) for join in drawn}
    wanted |= {join.id: {urn: {} for urn in entity_urns(join)} for join in hidden}
    there = _read(
        catalog, {urn: aspects for entities in wanted.values() for urn, aspects in entities.items()}
    )
    return {
        id_: [
            write for urn, aspects in entities.items() for write in _writes(urn, aspects, there.get(urn, {}))
        ]
        for id_, entities in wanted.items()
    }


def remove_strays(catalog: Catalog, known: Container[str], rejected: Iterable[DecisionRecord]) -> list[Write]:
    """Take down the entities of rejected joins and of joins without a record, except those with a known id.

    A write that waited in the server's queue can leave them live, and version 0.1.0 left their names in them.
    """
    matches = filter(None, map(_PAGE.fullmatch, catalog.search_datasets(platform=PLATFORM)))
    found = {match[0]: match[1] for match in matches if match[1] not in known}
    # Another publisher may have added the join since this run read the records.
    records = catalog.read(map(join_record_urn, found.values()), ["platformResourceInfo", "status"])
    recorded = {urn for urn, aspects in records.items() if not is_removed(aspects)}
    strays = {page: id_ for page, id_ in found.items() if join_record_urn(id_) not in recorded}
    strays |= {page_urn(decision): decision.id for decision in rejected if decision.id not in known}
    there = _read(
        catalog, {urn: {} for page, id_ in strays.items() for urn in (*query_and_job_urns(id_), page)}
    )
    return [write for urn, aspects in there.items() for write in _writes(urn, {}, aspects)]


def _read(catalog: Catalog, wanted: Mapping[str, Aspects]) -> dict[str, Aspects]:
    return catalog.read_each({urn: ["status", *_BLANK[entity_type(urn)], *wanted[urn]] for urn in wanted})


def _writes(urn: str, wanted: Aspects, there: Aspects) -> list[Write]:
    if not there:
        return upserts(urn, wanted, there)
    blanks = {name: blank for name, blank in _BLANK[entity_type(urn)].items() if name in there}
    return upserts(urn, blanks | (wanted or {"status": {"removed": True}}), there)


def compared_fields(join: JoinRecord, fields: Mapping[str, Fields]) -> list[tuple[str, ...]]:
    """For each comparison, the URNs of the child's columns and then of the parent's."""
    left, right = fields[join.left.table].urn, fields[join.right.table].urn
    return [(*map(left, each.left), *map(right, each.right)) for each in comparisons(join)]


def _stamp(seconds: float) -> dict:
    return {"time": int(seconds * 1000), "actor": _ACTOR}


def _refreshed(join: JoinRecord) -> dict:
    """A date that moves on in steps from the join's publishing, so that few runs have to write it."""
    steps = max(0, (time.time() - join.published_at) // _REFRESH_SECONDS)
    return _stamp(join.published_at + steps * _REFRESH_SECONDS)


def _column_names(pairs: Iterable[Comparison]) -> list[str]:
    """Commas and brackets would cost a column its edge, and a dot would nest it."""
    names: list[str] = []
    for comparison in pairs:
        name = " ".join(re.sub(r"[,().\[\]␟]", " ", comparison.name).split())
        names.append(name if name and name not in names else f"{name} #{len(names) + 1}".strip())
    return names


def _entities(join: JoinRecord, title: str, fields: Mapping[str, Fields]) -> dict[str, Aspects]:
    """The aspects of each entity; none for an entity that this join's lineage mode leaves out."""
    page, query, job = entity_urns(join)
    pairs, drawn = comparisons(join), drawn_urns(join)
    names = _column_names(pairs)
    kinds = [(pair.right if join.spec else pair.left)[0].kind for pair in pairs]
    entities: dict[str, Aspects] = {query: {}, job: {}}
    # Search weighs a dataset's name, its qualified name and its URN. A page names its tables only in the first.
    entities[page] = _LIVE | {
        "datasetProperties": {
            "name": title,
            "description": wording.documentation(join),
            "customProperties": _figures(join),
        },
        "subTypes": {"typeNames": ["Suggested Join"]},
        "viewProperties": {"materialized": False, "viewLogic": join.sql, "viewLanguage": "SQL"},
        "schemaMetadata": schema(title, PLATFORM_URN, list(zip(names, kinds, strict=True))),
        "browsePathsV2": {"path": [{"id": wording.badge(join)}]},
    }
    if query in drawn:
        compared = compared_fields(join, fields)
        entities[query] = _LIVE | _query(join, title, compared)
        entities[page]["upstreamLineage"] = {
            "upstreams": [
                {"dataset": table, "type": "VIEW", "query": query, "auditStamp": _refreshed(join)}
                for table in sorted(join.tables)
            ],
            # One entry with both upstreams, since documentation propagates only over single upstreams.
            "fineGrainedLineages": [
                _column_edge(urns, make_schema_field_urn(page, name)) | {"query": query}
                for urns, name in zip(compared, names, strict=True)
            ],
        }
    elif job in drawn:
        entities[job] = _LIVE | _job(join, title)
    return entities


def _figures(join: JoinRecord) -> dict[str, str]:
    seen = join.evidence
    counts = {
        "used_in_queries": seen.queries,
        "keyless_rows": seen.left_keyless,
        "guessed_rows": seen.left_guessed,
    }
    return {
        "join_id": join.id,
        "relation": join.relation,
        "matching": join.matching,
        "origin": join.origin,
        "confidence": confidence_in_words(join.confidence),
        "match_rate": f"{join.match_rate:.4f}",
        "measured": str(join.measured).lower(),
        "cardinality": join.cardinality,
        "row_growth": f"{join.row_growth:.4f}",
        "published_by": join.publisher,
        "left_table": digest(join.left.table),
        "right_table": digest(join.right.table),
        **{name: str(count) for name, count in counts.items() if count},
    } | ({"derivation": derivation_of(join.spec)} if join.spec else {})


def _column_edge(upstreams: Iterable[str], downstream: str) -> dict:
    return {
        "upstreamType": "FIELD_SET",
        "upstreams": list(dict.fromkeys(upstreams)),
        "downstreamType": "FIELD",
        "downstreams": [downstream],
    }


def _query(join: JoinRecord, title: str, compared: list[tuple[str, ...]]) -> Aspects:
    subjects = dict.fromkeys([join.left.table, join.right.table, *(urn for urns in compared for urn in urns)])
    return {
        "queryProperties": {
            "name": title,
            "description": "A suggested join, found in the data. Nobody need have run this query.",
            "statement": {"value": wording.statement(join), "language": "SQL"},
            "source": "SYSTEM",
            "created": _stamp(join.published_at),
            "lastModified": _refreshed(join),
        },
        "querySubjects": {"subjects": [{"entity": urn} for urn in subjects]},
    }


def _job(join: JoinRecord, title: str) -> Aspects:
    return {
        "dataJobInfo": {
            "name": title,
            "description": wording.documentation(join),
            "type": {"string": "JOIN"},
            "flowUrn": FLOW_URN,
            "customProperties": _figures(join),
        },
        "dataJobInputOutput": {
            "inputDatasets": [join.right.table],
            "outputDatasets": [join.left.table],
            "inputDatasetEdges": [{"destinationUrn": join.right.table, "lastModified": _refreshed(join)}],
            "outputDatasetEdges": [{"destinationUrn": join.left.table, "lastModified": _refreshed(join)}],
            # DataHub would copy the columns' descriptions along edges from one column to another.
            "fineGrainedLineages": [],
        },
    }
