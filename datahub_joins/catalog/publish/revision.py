"""Discovery on behalf of one publisher, and what it may change among the published joins."""

import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import renamed
from datahub_joins.catalog.publish.publisher import Publisher
from datahub_joins.catalog.state.catalog_records import End, JoinRecord, KeyColumn, digest
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.records.joins import Join, Key, Origin, join_id
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.dialects import catalog_sql


@dataclass(frozen=True)
class Member:
    """A table that takes part in a run."""

    profile: TableProfile
    name: str
    """As its recipe names it. In `backfill` the profile's name also says which lake it is in."""
    version: str
    sql_name: str
    waiting: bool = False
    """It has changed, but this run knows only its last profile."""


class Revision:
    """One publisher's look at the published joins of its member tables, which are given by URN."""

    def __init__(
        self,
        publisher: Publisher,
        published: Mapping[str, JoinRecord],
        members: Mapping[str, Member],
        *,
        is_open: Callable[[str, str], bool],
        encoder: Encoder | None = None,
        encoder_failed: bool = False,
    ) -> None:
        """Joins may be added between `is_open` pairs."""
        self._publisher, self._members = publisher, members
        self._published = published = {
            id_: join
            for id_, join in published.items()
            if not self._is_mine(join) or self._has_its_columns(join)
        }
        self._is_open = is_open
        self._encoder, self._encoder_failed = encoder, encoder_failed
        self._urns = {member.profile.name: urn for urn, member in members.items()}
        self._origins: dict[str, Origin] = {}
        # Joins that need another look although their tables may be settled.
        self._reopened: dict[str, frozenset[str]] = {}
        for decision in publisher.store.decisions():
            if (
                decision.verdict != "rejected"
                and {decision.left.table, decision.right.table} <= self._urns.keys()
            ):
                left, right = renamed(decision.left, self._urns), renamed(decision.right, self._urns)
                self._origins[id_ := join_id(left, right)] = decision.verdict
                if id_ not in published:
                    self._reopened[id_] = frozenset((left.table, right.table))
        for join in published.values():
            if self._is_mine(join) and not self._is_held(join) and not self._is_final(join):
                self._reopened[join.id] = join.tables

    def _is_mine(self, join: JoinRecord) -> bool:
        return join.publisher == self._publisher.name and join.tables <= self._members.keys()

    def _same_data(self, join: JoinRecord) -> bool:
        return all(self._members[end.table].version == end.version for end in (join.left, join.right))

    def _basis(self, fuzzy: bool) -> str:
        publisher = self._publisher
        if fuzzy and self._encoder:
            return digest(publisher.basis, self._encoder.version, publisher.crosswalks)
        return publisher.basis

    def _is_held(self, join: JoinRecord) -> bool:
        """This run could not have found the join, so not finding it means nothing."""
        if join.matching == "fuzzy" and not self._encoder and (self._encoder_failed or self._same_data(join)):
            return True
        return any(self._members[table].waiting for table in join.tables)

    def _has_its_columns(self, join: JoinRecord) -> bool:
        """False once a column is dropped, excluded or named by its position. Its old name may have been a value."""
        return all(
            {column.name for column in self._members[end.table].profile.columns} >= set(end.key.columns)
            for end in (join.left, join.right)
        )

    def _was_in_reach(self, join: JoinRecord) -> bool:
        """Whether this run could read both tables. Fuzzy discovery needs them whole, within the budget."""
        profiles = [self._members[table].profile for table in join.tables]
        if not self._publisher.measure or not all(profile.table.files for profile in profiles):
            return False
        resources = self._publisher.resources
        return join.matching != "fuzzy" or all(
            profile.share_read == 1 and copy(resources).take(profile.table.size) for profile in profiles
        )

    def _stands(self, join: JoinRecord) -> bool:
        return (
            self._same_data(join)
            and join.basis == self._basis(join.matching == "fuzzy")
            and all(self._members[end.table].name == end.name for end in (join.left, join.right))
            and (join.origin != "declared" or join.id in self._origins)
        )

    def _is_final(self, join: JoinRecord) -> bool:
        """An estimate is tried again, unless it is of a table that is only ever sampled."""
        sampled = any(self._members[table].profile.share_read < 1 for table in join.tables)
        return self._stands(join) and (join.measured or sampled)

    @property
    def has_doubts(self) -> bool:
        return bool(self._reopened)

    def discover(self) -> dict[str, JoinRecord]:
        publisher, urns = self._publisher, self._urns
        doubted = set(self._reopened.values())

        def asked(left: str, right: str) -> bool:
            return self._is_open(urns[left], urns[right]) or frozenset((urns[left], urns[right])) in doubted

        settled = [
            join
            for join in publisher.store.joins()
            if {join.left.table, join.right.table} <= urns.keys()
            and not asked(join.left.table, join.right.table)
        ]
        found = find_joins(
            publisher.store,
            [member.profile for member in self._members.values()],
            access=publisher.access,
            models=publisher.models,
            measure=publisher.measure,
            min_confidence=publisher.min_confidence,
            encoder=self._encoder,
            crosswalks=publisher.crosswalks_written,
            only_pairs=asked,
            resources=publisher.resources,
            progress=publisher.progress,
        )
        if settled:
            publisher.store.replace_joins([*settled, *found])
        return {record.id: record for record in map(self._record, found)}

    def _end(self, key: Key) -> End:
        urn = self._urns[key.table]
        member = self._members[urn]
        columns = [member.profile.column(name) for name in key.columns]
        return End(
            urn, member.name, member.version, tuple(KeyColumn(c.name, c.column.path, c.kind) for c in columns)
        )

    def _record(self, join: Join) -> JoinRecord:
        ends = self._end(join.left), self._end(join.right)
        left, right = (self._members[end.table] for end in ends)
        return JoinRecord(
            id=join_id(ends[0].key, ends[1].key),
            publisher=self._publisher.name,
            basis=self._basis(join.matching == "fuzzy"),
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
                join, left.profile, right.profile, (left.sql_name, right.sql_name), self._publisher.dialect
            ),
            published_at=float(int(time.time())),
            crosswalk=join.crosswalk,
        )

    def merge(self, found: Mapping[str, JoinRecord]) -> dict[str, JoinRecord]:
        """The published joins as what was found leaves them."""
        merged = {
            id_: join
            for id_, join in found.items()
            if id_ not in self._published
            and (id_ in self._reopened or self._is_open(join.left.table, join.right.table))
        }
        for id_, old in self._published.items():
            if join := self._successor(old, found.get(id_)):
                merged[id_] = join
        return merged

    def _successor(self, old: JoinRecord, new: JoinRecord | None) -> JoinRecord | None:
        if not self._is_mine(old):
            # Another's join is taken over only with a measurement that it lacks, so two never alternate.
            return new if new and new.measured and not (old.measured and self._same_data(old)) else old
        kept = replace(old, display=self._publisher.display, origin=self._origins.get(old.id, old.origin))
        better = new and new.measured and (not old.measured or new.matching == "fuzzy" != old.matching)
        if self._is_held(old) or (self._stands(old) and not better):
            return kept
        missed = new is None or old.matching == "fuzzy" != new.matching
        if missed and self._outweighs_a_miss(old):
            return kept
        if new and old.measured and not new.measured and self._same_data(old):
            return replace(kept, basis=new.basis, confidence=new.confidence, origin=new.origin)
        return new

    def _outweighs_a_miss(self, join: JoinRecord) -> bool:
        """A run that could not read the data does not overturn what was measured on it."""
        return (
            join.measured
            and (join.matching == "fuzzy" or self._same_data(join))
            and join.confidence >= self._publisher.min_confidence
            and (join.origin != "declared" or join.id in self._origins)
            and not self._was_in_reach(join)
        )
