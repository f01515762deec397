"""Compare the wanted state with the catalog, and plan the writes that make up the difference.

Pages and properties follow from the join records and decisions alone, so every publisher draws them alike.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from datahub_joins.catalog.publish import properties
from datahub_joins.catalog.publish.assertions import assertion_writes
from datahub_joins.catalog.publish.decisions import Decisions, untag
from datahub_joins.catalog.publish.definitions import COLUMN_PROPERTY, missing_definitions
from datahub_joins.catalog.publish.missing_tables import delete_created
from datahub_joins.catalog.publish.pages import (
    drawn_urns,
    entity_urns,
    is_ours,
    page_writes,
    remove_strays,
    within_cap,
)
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import Fields
from datahub_joins.catalog.server.writes import RUN_EVENT, Write, entity_type, hard_delete
from datahub_joins.catalog.state.catalog_records import CheckRecord, JoinRecord, Patterns, Record, TableRecord
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision, in_force, latest


@dataclass(frozen=True)
class Wanted:
    scope: Collection[str]
    """The tables whose properties and pages are checked, whether or not a join of theirs changes."""
    joins: Mapping[str, JoinRecord]
    """Every join that should be live, whoever published it."""
    decisions: Decisions
    """Every decision that should be on record."""
    tables: Sequence[TableRecord] = ()
    forgotten: Sequence[str] = ()
    """The URNs of table records to delete."""
    gone: Collection[str] = ()
    """Tables whose page goes too, if we created it."""
    created: Sequence[Write] = ()
    """The writes that give missing tables their pages."""
    checks: Mapping[str, CheckRecord] | None = None
    """Every check that should be on record. By default they stay, but for those of rejected joins."""
    patterns: Sequence[PatternDecision] = ()
    """These join the ones on record."""


@dataclass
class Plan:
    ordered: list[Write] = field(default_factory=list)
    """If a run stops after any one of these, the next can tell from the records what is left to do."""
    rest: list[Write] = field(default_factory=list)
    """These follow from the records, so a later run restores any that are missing."""
    drawn: set[str] = field(default_factory=set)
    """The URNs of the pages, queries and jobs that are shown."""
    added: list[JoinRecord] = field(default_factory=list)
    updated: list[JoinRecord] = field(default_factory=list)
    retracted: list[JoinRecord] = field(default_factory=list)

    @property
    def writes(self) -> list[Write]:
        return self.ordered + self.rest

    def hidden(self) -> set[str]:
        """The URNs of the pages that are taken down although no join of theirs is retracted."""
        down = {
            w.urn for w in self.writes if entity_type(w.urn) == "dataset" and w.value == {"removed": True}
        }
        return set(filter(is_ours, down)) - {urn for join in self.retracted for urn in entity_urns(join)}

    def repairs(self) -> dict[str, list[str]]:
        """By URN, the aspects to write that no changed join and no hidden page accounts for."""
        joins = [*self.added, *self.updated, *self.retracted]
        explained = {urn for join in joins for urn in (*join.tables, *entity_urns(join))}
        explained |= {write.urn for write in self.rest if write.value == {"removed": True}}
        repairs = defaultdict(list)
        for write in self.rest:
            if write.urn not in explained and write.aspect != RUN_EVENT:
                repairs[write.urn].append(write.aspect)
        return repairs


def reconcile(catalog: Catalog, stored: StoredRecords, wanted: Wanted) -> Plan:
    patterns = latest([*stored.patterns, *wanted.patterns])
    live = decided(wanted.joins, wanted.decisions, in_force(patterns))
    plan = Plan(
        added=[join for id_, join in live.items() if id_ not in stored.joins],
        updated=[join for id_, join in live.items() if stored.joins.get(id_, join) != join],
        retracted=[join for id_, join in stored.joins.items() if id_ not in live],
    )
    changed = [*plan.added, *plan.updated]
    scope = set(wanted.scope).union(*(join.tables for join in changed + plan.retracted))
    drawing = _Drawing(catalog, live.values(), plan.retracted, scope)
    # Once a retracted join's record is gone, nothing would lead a later run back to its tables.
    urgent = drawing.around(table for join in plan.retracted for table in join.tables)
    retraction: list[Write] = []
    for table, writes in drawing.writes():
        (retraction if table in urgent else plan.rest).extend(writes)
    plan.drawn = drawing.entities
    rejected = (decision for decision in wanted.decisions.values() if decision.verdict == "rejected")
    known = live.keys() | stored.joins.keys()
    plan.rest += remove_strays(catalog, known, rejected)

    checks = {
        id_: check
        for id_, check in sorted((stored.checks if wanted.checks is None else wanted.checks).items())
        if id_ not in wanted.decisions or wanted.decisions[id_].verdict == "accepted"
    }
    rechecked = [check for id_, check in checks.items() if stored.checks.get(id_) != check]
    unchecked = [check for id_, check in stored.checks.items() if id_ not in checks]
    records: list[Record] = [*wanted.decisions.values(), *rechecked, *changed]
    if drawing.shown:
        plan.ordered += missing_definitions(
            catalog,
            column_labels=any(join.display.label_columns for join in drawing.shown),
            jobs=any(join.display.lineage == "direct" for join in drawing.shown),
        )
    deletions = delete_created(catalog, wanted.gone, stored.joins.values())
    left_behind = catalog.tables(set(wanted.gone) - {write.urn for write in deletions})
    scope = scope.union(*(check.tables for check in rechecked))
    in_scope = [check for check in checks.values() if not check.tables.isdisjoint(scope)]
    pages = catalog.known(check.check.left.table for check in in_scope) - {write.urn for write in deletions}
    asserted, withdrawn = assertion_writes(
        catalog,
        [check for check in in_scope if check.check.left.table in pages],
        [*unchecked, *(check for check in in_scope if check.check.left.table not in pages)],
    )
    plan.rest += asserted
    plan.ordered += [
        *stored.journal([*wanted.tables, *records]),
        *wanted.created,
        *untag(catalog, stored, wanted.decisions),
        *stored.writes([Patterns(tuple(patterns))] if patterns else ()),
        *stored.writes(records),
        *retraction,
        *withdrawn,
        *(hard_delete(join.urn) for join in plan.retracted),
        *(hard_delete(check.urn) for check in unchecked),
        *(hard_delete(old.urn) for id_, old in stored.decisions.items() if id_ not in wanted.decisions),
        *stored.writes(wanted.tables),
        *stored.remember(table for table in left_behind if "structuredProperties" in left_behind[table]),
        *deletions,
        *map(hard_delete, wanted.forgotten),
    ]
    deleted = {write.urn for write in plan.ordered if write.change == "DELETE"}
    plan.rest = [write for write in plan.rest if write.urn not in deleted]
    return plan


def decided(
    joins: Mapping[str, JoinRecord], decisions: Decisions, patterns: Sequence[JoinPattern]
) -> dict[str, JoinRecord]:
    """The joins that people's decisions leave."""
    return {
        id_: replace(join, origin="accepted") if id_ in decisions else join
        for id_, join in sorted(joins.items())
        if (decisions[id_].verdict == "accepted" if id_ in decisions else not join.is_rejected_by(patterns))
    }


class _Drawing:
    """The pages and properties of the tables in scope and of their partners."""

    def __init__(
        self, catalog: Catalog, live: Iterable[JoinRecord], retracted: Sequence[JoinRecord], scope: set[str]
    ) -> None:
        self._catalog = catalog
        self._retracted = retracted
        self._joins_of: dict[str, list[JoinRecord]] = defaultdict(list)
        for join in live:
            for table in join.tables:
                self._joins_of[table].append(join)
        self._tables = self.around(scope)
        # A page has edges if its child ranks it high enough among the joins that are shown.
        children = self.around(self._tables)
        self._there = catalog.tables(self.around(children))
        known = catalog.known(self._there)
        self._shown_on = {
            table: properties.best_first(
                table, [join for join in self._joins_of[table] if join.tables <= known]
            )
            for table in children
        }
        self._drawn = {
            join.id: within_cap(join, place)
            for table in children
            for place, join in properties.places(self._own(table))
            if join.display.max_drawn
        }
        self.shown = [join for table in self._tables for join in self._shown_on[table]]
        paged = (self._drawn[join.id] for join in self.shown if join.id in self._drawn)
        self.entities = {urn for join in paged for urn in drawn_urns(join)}

    def around(self, tables: Iterable[str]) -> set[str]:
        """These tables and their partners."""
        middle = set(tables)
        return middle.union(*(join.tables for table in middle for join in self._joins_of[table]))

    def _own(self, table: str) -> list[JoinRecord]:
        return [join for join in self._shown_on[table] if join.left.table == table]

    def writes(self) -> Iterable[tuple[str, list[Write]]]:
        """Groups of writes, each with the table that it is for."""
        tables = sorted(self._tables)
        fields = {urn: Fields(urn, aspects) for urn, aspects in self._there.items()}
        joins = [join for table in tables for join in self._joins_of[table] if join.left.table == table]
        joins += self._retracted
        drawn = [self._drawn[join.id] for join in joins if join.id in self._drawn]
        hidden = [join for join in joins if join.id not in self._drawn]
        pages = page_writes(self._catalog, drawn, hidden, fields)
        for join in joins:
            yield join.left.table, pages[join.id]
        for table in tables:
            values = properties.table_values(table, self._shown_on[table], self._drawn)
            yield table, properties.patch(table, values, self._there[table])

        labelled = [join for table in tables for join in self._own(table) if join.display.label_columns]
        if labelled or self._catalog.read([COLUMN_PROPERTY], ["propertyDefinition"]):
            labels = properties.column_values(labelled, fields)
            owners = {
                fields[j.left.table].urn(column): j.left.table for j in joins for column in j.left.columns
            }
            there = self._catalog.read(owners, ["structuredProperties"])
            for urn, table in owners.items():
                yield table, properties.patch(urn, labels.get(urn, {}), there.get(urn, {}))
