"""Our structured properties on tables and columns: the only thing we write on another source's entities."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from datahub_joins.catalog.publish import wording
from datahub_joins.catalog.publish.comparisons import key_comparisons
from datahub_joins.catalog.publish.definitions import (
    COLUMN_PROPERTY,
    JOINS_PROPERTY,
    PROPERTIES,
    TABLES_PROPERTY,
)
from datahub_joins.catalog.publish.pages import page_urn, search_address
from datahub_joins.catalog.publish.publisher import BACKFILL
from datahub_joins.catalog.server.schema_fields import Fields
from datahub_joins.catalog.server.writes import Aspects, Write
from datahub_joins.catalog.state.catalog_records import JoinRecord
from datahub_joins.records.joins import ORIGIN_ORDER
from datahub_joins.wording import count_of

LISTED = 10
_MOST_PARTNERS = 1000
Values = dict[str, list[str]]
"""Values by the URN of their property."""


def best_first(table: str, joins: Sequence[JoinRecord]) -> list[JoinRecord]:
    """A table's own references come before those to it, so that a hub's children do not bury them."""
    return sorted(
        joins,
        key=lambda j: (
            ORIGIN_ORDER[j.origin],
            j.publisher == BACKFILL,
            -j.evidence.standing,
            j.repeated,
            j.relation == "reference" and j.left.table != table,
            -j.confidence,
            -j.match_rate,
            j.id,
        ),
    )


def places(joins: Sequence[JoinRecord]) -> Iterator[tuple[int, JoinRecord]]:
    """Each join with its place under a cap. A recipe's join never loses its place to one of `backfill`."""
    by_recipes = itertools.count()
    for place, join in enumerate(joins):
        yield place if join.publisher == BACKFILL else next(by_recipes), join


def table_values(table: str, joins: Sequence[JoinRecord], paged: Mapping[str, JoinRecord]) -> Values:
    """From all the live joins of the table, best first. `paged` has those with a page, as they are drawn."""
    listed = [join for place, join in places(joins) if place < LISTED]
    entries = [wording.entry(join, table, page_urn(join) if join.id in paged else None) for join in listed]
    if more := len(joins) - len(listed):
        entries.append(_more(table, more, [paged.get(join.id) for join in joins]))
    partners = (join.right.table if join.left.table == table else join.left.table for join in joins)
    return {JOINS_PROPERTY: entries, TABLES_PROPERTY: list(dict.fromkeys(partners))[:_MOST_PARTNERS]}


def _more(table: str, count: int, pages: Sequence[JoinRecord | None]) -> str:
    """Impact analysis lists the pages that have edges, and search lists any."""
    label = f"and {count_of(count, 'more join')}"
    if all(join and join.display.lineage == "join" for join in pages):
        return wording.link(label, table, "/Lineage?lineageView=impact")
    return f"[{label}]({search_address(table)})" if any(pages) else label


def column_values(joins: Sequence[JoinRecord], fields: Mapping[str, Fields]) -> dict[str, Values]:
    """By field URN, what the left columns of these joins point to."""
    by_field: dict[str, list[str]] = defaultdict(list)
    for join in joins:
        for comparison in key_comparisons(join):
            label = wording.column_label(join, comparison.right)
            for column in comparison.left:
                labels = by_field[fields[join.left.table].urn(column)]
                if label not in labels and len(labels) < LISTED:
                    labels.append(label)
    return {urn: {COLUMN_PROPERTY: labels} for urn, labels in by_field.items()}


def patch(urn: str, wanted: Values, there: Aspects) -> list[Write]:
    """The patch that leaves the entity with just these values of our properties, if it needs one."""
    assignments = there.get("structuredProperties", {}).get("properties", ())
    stored = {assignment["propertyUrn"]: assignment["values"] for assignment in assignments}
    # A plain JSON Patch: servers up to 1.5 cannot apply the one that the SDK's builder makes.
    operations: list[dict] = []
    for property_ in PROPERTIES:
        path = f"/properties/{property_}"
        values = [{"string": value} for value in wanted.get(property_, ())]
        if values and values != stored.get(property_):
            operations.append(
                {"op": "add", "path": path, "value": {"propertyUrn": property_, "values": values}}
            )
        elif not values and property_ in stored:
            operations.append({"op": "remove", "path": path})
    return [Write(urn, "structuredProperties", operations, "PATCH")] if operations else []
