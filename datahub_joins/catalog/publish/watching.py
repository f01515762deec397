"""A publisher's joins beside those that the catalog holds: what has changed, and whether the accepted ones hold."""

import time
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import Decisions
from datahub_joins.catalog.publish.publisher import Publisher
from datahub_joins.catalog.publish.revision import LakeTable
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.state.catalog_records import CheckRecord, End, JoinRecord, env_in, environment_of
from datahub_joins.measure.again import Obstacle, Remeasurer
from datahub_joins.pipeline.changes import changes_between, changes_in_store
from datahub_joins.pipeline.checking import check_joins, following, is_released, known_levels, settled
from datahub_joins.records.levels import Baseline, Change, Check, Flaw, Status
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.renaming import renamed
from datahub_joins.records.specs import JoinSpec
from datahub_joins.sql.culprits import culprits, titled
from datahub_joins.sql.dialects import catalog_sql
from datahub_joins.store.baselines import current_baselines, remember_tables


@dataclass
class Watch:
    """Tables are given by URN, and joins and checks by id."""

    publisher: Publisher
    tables: Mapping[str, LakeTable]
    unread: Collection[str]
    """The tables whose joins got estimates for want of their rows."""
    decisions: Decisions
    published: Mapping[str, JoinRecord]
    """Without those that show a name which must go, as in `checked`."""
    checked: Mapping[str, CheckRecord]
    live: Mapping[str, JoinRecord]
    gone: Container[str]
    moved: Mapping[str, str] = field(default_factory=dict)

    def changes(self) -> list[Change]:
        """With the tables under their names."""
        before, after = (
            {id_: join.baseline for id_, join in ours.items() if theirs.get(id_) != join}
            for ours, theirs in ((self.published, self.live), (self.live, self.published))
        )
        found = changes_between(before, after, self._remeasurer, self._why_lost)
        return [replace(change, spec=renamed(change.spec, self._names)) for change in found]

    def checks(self, in_store: Collection[Baseline] = ()) -> dict[str, CheckRecord]:
        """Every check that should be on record. Those of other publishers' joins stay as they are."""
        carried = {
            (moved := self._moved(record.baseline)).id: moved
            for record in self.checked.values()
            if not record.tables.isdisjoint(self.moved)
        }
        others = {baseline.id: baseline for baseline in in_store}
        records, baselines = {}, {}
        for id_, last in self._latest.items():
            if not self._is_watched(id_) or not last.tables.isdisjoint(self.moved):
                continue
            if id_ in self.checked:
                records[id_] = self.checked[id_]
            if last.publisher == self.publisher.name:
                baselines[id_] = self._baseline(id_, carried.get(id_), others.get(id_))

        known = {
            id_: old.check.now
            for id_, old in records.items()
            if id_ in baselines
            and old.check.now
            and old.baseline.spec == baselines[id_].spec
            and self._is_current(old)
        }
        known |= known_levels(baselines.values(), self._found(baselines))
        for check in check_joins(self._remeasurer, baselines.values(), known, self._sql, names=self._names):
            id_, last, old = check.id, self._latest[check.id], records.get(check.id)
            if is_released(check, id_ in self.live and self.live[id_].origin == "declared"):
                records.pop(id_, None)
            elif not old or check.status != "unchecked":
                ends = self._now(last.left), self._now(last.right)
                baseline, when = settled(baselines[id_], check), old.checked_at if old else 0
                if (new := CheckRecord(self.publisher.name, *ends, baseline, check, when)) != old:
                    records[id_] = replace(new, checked_at=_after(when))
        return records

    def with_store(self, *, online: bool) -> tuple[list[Change], dict[str, CheckRecord]]:
        """For a recipe, whose store shares the levels. Without a server, only the store knows the last run."""
        workspace = self.publisher.workspace
        names = {urn: table.profile.name for urn, table in self.tables.items()}
        urns = {name: urn for urn, name in names.items()}
        local = current_baselines(workspace.store).values()
        checks = self.checks([_renamed(each, urns) for each in local if _is_among(each, urns)])
        by_name = Remeasurer(workspace, {table.profile.name: table.profile for table in self.tables.values()})
        if online:
            changes = [replace(each, id=self._latest[each.id].local_id) for each in self.changes()]
        else:
            changes = changes_in_store(workspace, by_name)
        if not workspace.dry_run:
            shared = [
                _renamed(each.baseline, names) for each in checks.values() if _is_among(each.baseline, names)
            ]
            # Without a server, a level is all that is left of a join that has lost a column.
            own = [each for each in local if not (online and _is_among(each, urns))]
            remember_tables(workspace.store, shared, (table.profile.table for table in self.tables.values()))
            workspace.store.finish_scan(changes, [*own, *shared])
        return changes, checks

    @cached_property
    def _latest(self) -> dict[str, JoinRecord | CheckRecord]:
        return {**self.published, **self.checked, **self.live}

    @cached_property
    def _names(self) -> dict[str, str]:
        """Two environments hold the same names, so there each name says which it is in."""
        every = (*self.published.values(), *self._latest.values())
        names = {end.table: end.name for each in every for end in (each.left, each.right)}
        if len(set(map(environment_of, names))) > 1:
            return {urn: f"{name} in {env_in(urn)}" for urn, name in names.items()}
        return names

    @cached_property
    def _remeasurer(self) -> Remeasurer:
        def table(urn: str, name: str) -> TableProfile | Obstacle:
            if urn in self.tables and not self.tables[urn].stale:
                return self.tables[urn].profile
            return (
                Obstacle(f"{name} is gone.", True)
                if urn in self.gone
                else Obstacle(f"This run did not read {name}.")
            )

        return Remeasurer(
            self.publisher.workspace, {urn: table(urn, name) for urn, name in self._names.items()}
        )

    def _is_watched(self, id_: str) -> bool:
        if id_ in self.decisions:
            return self.decisions[id_].verdict == "accepted"
        origins = [joins[id_].origin for joins in (self.published, self.live) if id_ in joins]
        return "declared" in origins or (
            id_ in self.checked and self.checked[id_].baseline.origin == "declared"
        )

    def _baseline(self, id_: str, carried: Baseline | None, in_store: Baseline | None) -> Baseline:
        """The level that a person set last, or else the oldest that is known: the one that the reviewer saw."""
        now = self.live[id_].baseline if id_ in self.live else None
        seen = was.baseline if (was := self.published.get(id_)) else None
        # Release 0.1.0 stored no steps.
        if was and seen and now and not was.steps and was.matching != "exact":
            seen = replace(seen.facing(now.spec), spec=now.spec)
        recorded = self.checked[id_].baseline if id_ in self.checked else None
        known = [each for each in (recorded, carried, seen, in_store, now) if each]
        if decision := self.decisions.get(id_):
            known = [each for each in known if each.is_about(decision.subject)] or known
        chosen = max(known, key=lambda each: each.accepted_at)
        return replace(following(chosen, now), origin="accepted" if decision else "declared")

    def _found(self, ids: Collection[str]) -> dict[str, Baseline]:
        joins = (self.live[id_] for id_ in ids if id_ in self.live)
        return {
            join.id: join.baseline
            for join in joins
            if self._is_current(join) and (join.measured or join.tables.isdisjoint(self.unread))
        }

    def _is_current(self, record: JoinRecord | CheckRecord) -> bool:
        ends = record.left, record.right
        return all(end.table in self.tables and self.tables[end.table].version == end.version for end in ends)

    def _now(self, end: End) -> End:
        return replace(end, version=self.tables[end.table].version) if end.table in self.tables else end

    def _moved(self, baseline: Baseline) -> Baseline:
        tables = baseline.spec.left.table, baseline.spec.right.table
        return _renamed(baseline, {urn: self.moved.get(urn, urn) for urn in tables})

    def _why_lost(self, old: Baseline) -> str:
        join = self.published[old.id]
        if old.id in self.decisions and self.decisions[old.id].verdict == "rejected":
            return "It was rejected in review."
        if join.crosses_environments and join.origin == "inferred":
            return "Its tables are in different environments."
        if not join.tables.isdisjoint(self.moved):
            return "A table of it has a new URN."
        return "It is no longer suggested, though its tables are unchanged." if self._is_current(join) else ""

    def _sql(self, spec: JoinSpec, flaw: Flaw) -> str:
        left, right = self.tables[spec.left.table], self.tables[spec.right.table]
        local = renamed(spec, {spec.left.table: left.profile.name, spec.right.table: right.profile.name})
        sql_names, dialect = (left.sql_name, right.sql_name), self.publisher.dialect
        return titled(
            flaw, catalog_sql(local, left.profile, right.profile, sql_names, dialect, select=culprits(flaw))
        )


def with_level(stored: StoredRecords, baseline: Baseline, *, is_todays: bool) -> CheckRecord:
    """The record of a published or checked join whose level a person sets. An older level waits for the next run."""
    spec, level, old = baseline.spec, baseline.level, stored.checks.get(baseline.id)
    last = stored.joins.get(spec.id) or stored.checks[spec.id]
    status: Status = "holds" if is_todays else "unchecked"
    keys, now = (spec.left.key, spec.right.key), level if is_todays else None
    check = Check(spec.id, *keys, baseline.origin, status, (), level, now, "")
    return CheckRecord(
        last.publisher, last.left, last.right, baseline, check, _after(old.checked_at if old else 0)
    )


def _after(checked_at: float) -> float:
    """The time of a new check. It is the latest, whatever the clocks of other machines said."""
    return round(max(time.time(), checked_at + 1e-3), 3)


def _is_among(baseline: Baseline, tables: Container[str]) -> bool:
    return baseline.spec.left.table in tables and baseline.spec.right.table in tables


def _renamed(baseline: Baseline, tables: Mapping[str, str]) -> Baseline:
    return replace(baseline, spec=renamed(baseline.spec, tables))
