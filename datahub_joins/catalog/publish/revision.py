"""Discovery on behalf of one publisher, and what it changes among the published joins."""

import time
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from datahub_joins.catalog.publish.pages import is_ours
from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher
from datahub_joins.catalog.server.catalog_knowledge import CatalogKnowledge
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.state.catalog_records import End, JoinRecord, KeyColumn, environment_of
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.records.joins import Join, as_decided
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import Condition, JoinSpec, Key, Operand
from datahub_joins.sql.dialects import catalog_sql

Child = tuple[str, frozenset[Operand], Condition | None]
"""A child table and its key, however that is spelled. Each type label or JSON field makes a key of its own."""
_OTHER_KEY = ("field", "items", "split", "with-prefix", "month")
"""The transforms that give a column a second key, which may have another parent."""


@dataclass(frozen=True)
class LakeTable:
    """A table that takes part in a run."""

    profile: TableProfile
    name: str
    """As its recipe names it. In `backfill` the profile's name also says which lake it is in."""
    version: str
    sql_name: str
    recipes: Sequence[str] = ()
    """In `backfill`, the recipes that find this table's joins themselves."""
    stale: bool = False
    """The table is unreadable or waits for a later run, so the profile is its last one."""


def known_of(catalog: Catalog, tables: Mapping[str, LakeTable]) -> CatalogKnowledge:
    return CatalogKnowledge(catalog, {urn: table.profile.name for urn, table in tables.items()}, is_ours)


class Revision:
    """The joins that one publisher finds among its tables, which are given by URN."""

    def __init__(
        self,
        publisher: Publisher,
        tables: Mapping[str, LakeTable],
        known: CatalogKnowledge,
        fuzzy: Iterable[JoinSpec],
        encoder: Encoder | None = None,
        *,
        encoder_failed: bool = False,
    ) -> None:
        self._publisher, self._tables, self._encoder_failed = publisher, tables, encoder_failed
        self._has_encoder = encoder is not None
        self._urns = {table.profile.name: urn for urn, table in tables.items()}
        names = {urn: name for name, urn in self._urns.items()}
        discovery = find_joins(
            publisher.workspace,
            [_in_environment(table.profile, urn) for urn, table in tables.items()],
            min_confidence=publisher.min_confidence,
            encoder=encoder,
            groups={table.profile.name: table.recipes for table in tables.values() if table.recipes},
            knowledge=known.knowledge,
            published_fuzzy=[
                renamed(s, names) for s in fuzzy if {s.left.table, s.right.table} <= names.keys()
            ],
        )
        self.query_counts, self._knows_all = discovery.query_counts, not known.warnings
        self._found = {record.id: record for record in map(self._record, discovery.joins)}
        self.unread = {self._urns[name] for name in discovery.unread}

    def merge(self, published: Mapping[str, JoinRecord]) -> dict[str, JoinRecord]:
        """The joins that should be live. This publisher's own are those of a first run, unless a table is unread."""
        own = {id_ for id_, join in published.items() if join.publisher == self._publisher.name}
        found_parent = {_child(join) for join in self._found.values() if join.relation == "reference"}
        held = {
            id_: replace(join, display=self._publisher.display)
            for id_, join in published.items()
            if id_ in own and self._cannot_judge(join) and not self._gives_way(join, found_parent)
        }
        merged = {id_: join for id_, join in published.items() if id_ not in own} | held
        # A key gets no second parent beside one that is held, nor from `backfill` beside its own recipe's.
        standing = merged if self._publisher.name == BACKFILL else held
        taken = {_child(join) for join in standing.values() if join.relation == "reference"}
        for id_, new in self._found.items():
            old = published.get(id_)
            if (
                id_ not in merged
                and (new.relation, new.origin) == ("reference", "inferred")
                and _child(new) in taken
            ):
                continue
            if old is None:
                if new.origin != "inferred" or not self._has_a_recipe(new):
                    merged[id_] = new
            elif id_ in own:
                merged.setdefault(id_, old if _undated(old) == _undated(new) else new)
            # Another publisher's join is taken over only with a newer measurement, so two never alternate.
            elif new.measured and not (old.measured and self._same_data(old)) and not self._has_a_recipe(new):
                merged[id_] = new
        return merged

    def _gives_way(self, join: JoinRecord, found_parent: Container[Child]) -> bool:
        """A parent that the recipe filters out, or that has left the catalog, yields to one that the run finds."""
        suggested = (join.relation, join.origin) == ("reference", "inferred")
        left_out = join.right.table not in self._tables and join.publisher != BACKFILL
        return suggested and left_out and _child(join) in found_parent

    def _has_a_recipe(self, join: JoinRecord) -> bool:
        left, right = self._tables[join.left.table], self._tables[join.right.table]
        return not set(left.recipes).isdisjoint(right.recipes)

    def _same_data(self, join: JoinRecord) -> bool:
        return all(self._tables[end.table].version == end.version for end in (join.left, join.right))

    def _cannot_judge(self, join: JoinRecord) -> bool:
        """Whether this run lacks a table, the data, the queries or the encoder that finding the join again takes."""
        present = [end for end in (join.left, join.right) if end.table in self._tables]
        if not all(has_columns(self._tables[end.table].profile, end.key) for end in present):
            return False
        if len(present) < 2 or any(self._tables[urn].stale for urn in join.tables):
            return True
        was_known = join.evidence.queries or join.origin == "declared"
        if was_known and not self._knows_all and join.id not in self._found:
            return True
        unread, found = not self.unread.isdisjoint(join.tables), self._found.get(join.id)
        faults = self._publisher.workspace.databases.faults
        if any(self._tables[urn].profile.name in faults for urn in join.tables):
            # A database's fault retracts nothing, even if the tables have changed.
            return not found or (join.measured and not found.measured)
        if join.matching == "fuzzy":
            # A recipe without the transformer wants no fuzzy joins, but `backfill` may only be skipping them.
            skipped = not self._has_encoder and join.publisher == BACKFILL and self._same_data(join)
            sampled = any(self._tables[urn].profile.share_read < 1 for urn in join.tables)
            return self._encoder_failed or skipped or unread or sampled
        # An estimate neither replaces nor retracts a measurement of the same data.
        if not (unread and join.measured and self._same_data(join)) or (found and found.measured):
            return False
        no_longer_declared = join.origin == "declared" and not found
        return join.confidence >= self._publisher.min_confidence and not no_longer_declared

    def _end(self, key: Key) -> End:
        urn = self._urns[key.table]
        table = self._tables[urn]
        columns = [table.profile.column(name) for name in key.columns]
        return End(
            urn, table.name, table.version, tuple(KeyColumn(c.name, c.column.path, c.kind) for c in columns)
        )

    def _record(self, join: Join) -> JoinRecord:
        ends = self._end(join.left), self._end(join.right)
        left, right = (self._tables[end.table] for end in ends)
        spec = renamed(join.spec, self._urns)
        return JoinRecord(
            id=spec.id,
            publisher=self._publisher.name,
            display=self._publisher.display,
            left=ends[0],
            right=ends[1],
            relation=join.relation,
            matching=join.matching,
            origin=join.origin,
            repeated=join.repeated,
            confidence=round(float(join.confidence), 4),
            match_rate=float(join.match_rate),
            measured=join.measured,
            cardinality=join.cardinality,
            row_growth=float(join.row_growth),
            evidence=join.evidence,
            sql=catalog_sql(
                join,
                left.profile,
                right.profile,
                (left.sql_name, right.sql_name),
                self._publisher.dialect,
                outer=bool(join.evidence.left_keyless),
            ),
            published_at=float(int(time.time())),
            crosswalk=join.crosswalk,
            spec=as_decided(spec),
            steps=(spec.left.steps, spec.right.steps),
        )


def has_columns(profile: TableProfile, key: Key) -> bool:
    return set(key.columns) <= {column.name for column in profile.columns}


def _in_environment(profile: TableProfile, urn: str) -> TableProfile:
    return replace(profile, table=replace(profile.table, environment=environment_of(urn)))


def _child(join: JoinRecord) -> Child:
    side = join.subject.left
    key = (
        Operand(o.column, (), tuple(t for t in o.transforms if t.name in _OTHER_KEY)) for o in side.operands
    )
    return side.table, frozenset(key), side.condition


def _undated(join: JoinRecord) -> JoinRecord:
    return replace(join, published_at=0, evidence=replace(join.evidence, measured_at=None))
