"""A person's verdict on a join, put in the store, in the catalog, or in both."""

import os
import time
from collections import ChainMap, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import Decisions, catalog_decisions, overrule
from datahub_joins.catalog.publish.reconcile import Wanted, reconcile
from datahub_joins.catalog.publish.stored_records import StoredRecords, urns_by_name
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import field_names
from datahub_joins.catalog.state.catalog_records import DecisionRecord, TableRecord, environment_of
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.verdicts import (
    UnknownJoin,
    Verdict,
    checked_spec,
    distinct_sides,
    record_verdict,
    specs_by_id,
)
from datahub_joins.records.joins import Decision, as_decided
from datahub_joins.records.levels import Baseline
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.storage.access import Access
from datahub_joins.store import Store
from datahub_joins.store.baselines import current_baselines
from datahub_joins.store.join_patterns import JoinPattern, PatternDecision, in_force, latest, rejects


@dataclass(frozen=True)
class Subject:
    """A join as the store names it, and as the catalog does. Either may not know it."""

    local: JoinSpec | None
    published: list[JoinSpec]
    """One for each environment that has both tables."""

    @property
    def spec(self) -> JoinSpec:
        return self.local or self.published[0]


class Review:
    def __init__(self, store: Store | None, catalog: Catalog, access: Access = Access()) -> None:
        self.store, self._catalog, self._access = store, catalog, access

    @cached_property
    def _stored_records(self) -> StoredRecords:
        return StoredRecords(self._catalog)

    @cached_property
    def _records(self) -> list[TableRecord]:
        return self._stored_records.tables()

    @cached_property
    def _urns(self) -> list[dict[str, str]]:
        """For each environment, the URNs of the store's tables that the catalog has a record of."""
        if not self.store or not self._records:
            return []
        by_environment = defaultdict(list)
        for record in self._records:
            by_environment[environment_of(record.table)].append(record)
        tables = [profile.table for profile in self.store.profiles()]
        # A recipe's store has the joins of tables that the run knew from their records alone.
        joined = {
            key.table for join in self.store.joins(rejected_too=True) for key in (join.left, join.right)
        }
        unprofiled = joined - {table.name for table in tables}
        return [_only_urns(unprofiled, own) | urns_by_name(tables, own) for own in by_environment.values()]

    @cached_property
    def _stored(self) -> dict[str, JoinSpec]:
        return specs_by_id(self.store) if self.store else {}

    @cached_property
    def _names(self) -> dict[str, str]:
        return {urn: name for urns in self._urns for name, urn in urns.items()}

    @cached_property
    def _local_decisions(self) -> dict[str, Decision]:
        return {each.id: each for each in self.store.decisions()} if self.store else {}

    @cached_property
    def _published_decisions(self) -> Decisions:
        tables = {record.table for record in self._records}
        return catalog_decisions(self._catalog, self._stored_records, tables)

    def _from_store(self, spec: JoinSpec) -> Subject:
        within = [published for urns in self._urns if (published := _translated(spec, urns))]
        across = _translated(spec, ChainMap(*self._urns))
        return Subject(spec, within or ([across] if across else []))

    def _from_catalog(self, spec: JoinSpec) -> Subject:
        return Subject(_translated(spec, self._names), [spec])

    def decisions(self) -> list[Decision]:
        """The latest on each join, in either place. A table that the store lacks is named by its URN."""
        published = (
            Decision.on(self._from_catalog(each.subject).spec, each.verdict, each.decided_at)
            for each in self._published_decisions.values()
        )
        by_date = sorted([*published, *self._local_decisions.values()], key=lambda each: each.decided_at)
        return list({each.id: each for each in by_date}.values())

    def holds(self, subject: Subject, verdict: Verdict) -> bool:
        """Whether each place that knows the join has this verdict on it already."""
        held = [(self._local_decisions.get(subject.local.id), subject.local)] if subject.local else []
        held += [(self._published_decisions.get(spec.id), spec) for spec in subject.published]
        return all(each and (each.verdict, each.spec) == (verdict, as_decided(spec)) for each, spec in held)

    def baselines(self) -> dict[str, Baseline]:
        """The latest level of each accepted join, by the ids of `decisions`."""
        checks = self._stored_records.checks.values()
        published = [
            replace(each.baseline, spec=self._from_catalog(each.baseline.spec).spec) for each in checks
        ]
        local = current_baselines(self.store).values() if self.store else ()
        return {each.id: each for each in sorted([*local, *published], key=lambda each: each.accepted_at)}

    def published_levels(self) -> dict[str, Baseline]:
        return self._stored_records.levels()

    def publish_levels(self, baselines: Iterable[Baseline]) -> None:
        """Each replaces one of `published_levels`, and the next run checks its join."""
        from datahub_joins.catalog.publish.watching import with_level

        stored = self._stored_records
        if new := {each.id: with_level(stored, each, is_todays=False) for each in baselines}:
            self._publish(Wanted((), stored.joins, stored.decisions, checks=stored.checks | new))

    def patterns(self) -> list[PatternDecision]:
        return latest([*self._stored_records.patterns, *(self.store.patterns() if self.store else ())])

    def suggestions_that_fit(self, pattern: JoinPattern) -> list[JoinSpec]:
        local = [j.spec for j in self.store.joins() if rejects([pattern], j)] if self.store else []
        published = (j for j in self._stored_records.joins.values() if j.is_rejected_by([pattern]))
        specs = [*local, *(self._from_catalog(join.subject).spec for join in published)]
        return list({spec.id: spec for spec in specs}.values())

    def by_id(self, id_: str) -> Subject:
        if spec := self._stored.get(id_):
            return self._from_store(spec)
        id_ = self._stored_records.page_id(id_)
        if record := self._stored_records.joins.get(id_) or self._stored_records.decisions.get(id_):
            return self._from_catalog(record.subject)
        if check := self._stored_records.checks.get(id_):
            return self._from_catalog(check.baseline.spec)
        raise UnknownJoin(id_)

    def by_spec(self, spec: JoinSpec) -> Subject:
        """The tables are named as the store or their recipe names them, or by URN."""
        try:
            if not self.store:
                raise JoinsError("The catalog holds no table records, and there is no store.")
            return self._from_store(checked_spec(self.store, self._access, spec))
        except JoinsError:
            if not self._records:
                raise
            left, right = map(self._published_side, (spec.left, spec.right))
            return self._from_catalog(distinct_sides(JoinSpec(left, right)))

    def _published_side(self, side: KeyExpression) -> KeyExpression:
        urns = {each[side.table] for each in self._urns if side.table in each}
        records = {
            r.table: r
            for r in self._records
            if (r.table in urns if urns else side.table in (r.table, r.name))
        }
        if len(records) != 1:
            choice = (
                f"Give one of these URNs: {', '.join(sorted(records))}"
                if records
                else "Run its recipe first."
            )
            raise JoinsError(f"{len(records) or 'No'} profiled tables are named {side.table}. {choice}")
        (record,) = records.values()
        columns, advice = self._columns(record)
        if unknown := [name for name in side.columns if name not in columns]:
            raise JoinsError(
                f"{record.name} has no column {unknown[0]}. It has {', '.join(columns)}.{advice}"
            )
        return replace(side, table=record.table)

    def _columns(self, record: TableRecord) -> tuple[list[str], str]:
        """A record's columns are encrypted, so without its secret the table's schema has to serve."""
        sealer = Sealer(os.environ.get(SECRET_VARIABLE, ""))
        if sealer.fingerprint == record.secret:
            return [column.name for column in sealer.open(record).profile.columns], ""
        advice = f" To name a column that its schema lacks, such as a partition's, set {SECRET_VARIABLE}."
        return field_names(self._catalog.tables([record.table])[record.table]), advice

    def decide(self, subjects: Sequence[Subject], verdict: Verdict) -> None:
        catalog, stored = self._catalog, self._stored_records
        published = [spec for subject in subjects for spec in subject.published]
        tables = {side.table for spec in published for side in (spec.left, spec.right)}
        decisions = catalog_decisions(catalog, stored, tables)
        now = _after(decisions.values())
        if self.store:
            local = [subject.local for subject in subjects if subject.local]
            record_verdict(self.store, self._access, local, verdict, now)
        if published:
            decisions = overrule(decisions, [DecisionRecord.on(spec, verdict, now) for spec in published])
            self._publish(Wanted(tables, stored.joins, decisions))

    def decide_patterns(self, patterns: Sequence[JoinPattern], *, in_use: bool) -> int:
        """Put patterns in force, or lift them. Returns how many of them that changes."""
        stored, before = self._stored_records, self.patterns()
        changed = [each for each in dict.fromkeys(patterns) if (each in in_force(before)) != in_use]
        after = latest([*before, *(PatternDecision(each, in_use, _after(before)) for each in changed)])
        if self.store:
            self.store.put_patterns(after)
        if self._catalog.online and after != stored.patterns:
            tables = {table for join in stored.joins.values() for table in join.tables}
            decisions = catalog_decisions(self._catalog, stored, tables)
            self._publish(Wanted((), stored.joins, decisions, patterns=after))
        return len(changed)

    def _publish(self, wanted: Wanted) -> None:
        self._catalog.apply(reconcile(self._catalog, self._stored_records, wanted).writes)
        del self._stored_records  # The next decision must start from what was just written.


def _after(decisions: Iterable[Decision | PatternDecision]) -> float:
    """The time of a new decision. It is the latest, whatever the clocks of other machines said."""
    return max([time.time(), *(decision.decided_at + 1e-3 for decision in decisions)])


def _only_urns(names: Container[str], records: Iterable[TableRecord]) -> dict[str, str]:
    """The URN of each of these names that means one table."""
    urns = defaultdict(set)
    for record in records:
        urns[record.name].add(record.table)
    return {name: own.pop() for name, own in urns.items() if name in names and len(own) == 1}


def _translated(spec: JoinSpec, names: Mapping[str, str]) -> JoinSpec | None:
    return renamed(spec, names) if spec.left.table in names and spec.right.table in names else None
