"""What a run has added, weakened and lost: the one comparison behind `scan`, `ingest` and `backfill`."""

from collections.abc import Callable, Iterable, Mapping

from datahub_joins.measure.again import Obstacle, Remeasurer
from datahub_joins.pipeline.checking import check_joins, following, is_released, known_levels, settled
from datahub_joins.records.joins import ORIGIN_ORDER, Discovery
from datahub_joins.records.levels import Baseline, Change, Check, flaws_of
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Skipped
from datahub_joins.store.baselines import current_baselines, remember_tables
from datahub_joins.workspace import Workspace

_NOT_SUGGESTED = "It is no longer suggested."


def changes_between(
    before: Mapping[str, Baseline],
    after: Mapping[str, Baseline],
    tables: Remeasurer,
    why_lost: Callable[[Baseline], str],
) -> list[Change]:
    """Both are by id. A lost join is measured once more, unless `why_lost` has a cause that is not the data."""
    changes = []
    for id_, new in after.items():
        if id_ not in before:
            changes.append(Change("added", id_, new.spec, new.origin, None, new.level))
        elif new.level != before[id_].level:
            old = before[id_].facing(new.spec)
            if flaws_of(old.level, new.level, new.spec):
                changes.append(Change("weakened", id_, new.spec, new.origin, old.level, new.level))
    lost = {old: why_lost(old) for id_, old in before.items() if id_ not in after}
    due = [old.spec for old, cause in lost.items() if not cause]
    now = tables.at_best([spec for spec in due if not spec.via]) | tables.as_written(
        [s for s in due if s.via]
    )
    for old, cause in lost.items():
        result = now.get(old.spec) or Obstacle(cause)
        level, cause = (
            (None, result.cause) if isinstance(result, Obstacle) else (result.level, _NOT_SUGGESTED)
        )
        changes.append(Change("lost", old.id, old.spec, old.origin, old.level, level, cause))
    return sorted(changes, key=_worst_first)


def _worst_first(change: Change) -> tuple:
    before, after = (level.match_rate if level else 0 for level in (change.before, change.after))
    kind = ("lost", "weakened", "added").index(change.change)
    keys = change.spec.left.key, change.spec.right.key
    return kind, ORIGIN_ORDER[change.origin], after - before, keys, change.id


def changes_in_store(workspace: Workspace, tables: Remeasurer) -> list[Change]:
    """Between the last scan that finished and the joins that have just been stored."""
    before, after = (
        {join.id: Baseline.of(join) for join in joins} for joins in workspace.store.changed_joins()
    )
    return changes_between(before, after, tables, lambda _: "")


def finish_scan(
    workspace: Workspace, profiles: Iterable[TableProfile], skipped: Iterable[Skipped], found: Discovery
) -> list[Check]:
    """Store what a scan has changed, and the level of each newly declared join. Gives the checks that fail."""
    store = workspace.store
    unread = {entry.table: Obstacle(f"{entry.table} was skipped: {entry.cause}.") for entry in skipped}
    tables = Remeasurer(workspace, {**unread, **{profile.name: profile for profile in profiles}})
    watched = {join.id: Baseline.of(join) for join in found.joins if join.origin != "inferred"}
    baselines = watched | {
        id_: following(old, watched.get(id_)) for id_, old in current_baselines(store).items()
    }
    read = {
        join.id: Baseline.of(join)
        for join in found.joins
        if join.id in baselines
        and (join.measured or found.unread.isdisjoint((join.left.table, join.right.table)))
    }
    checks = check_joins(tables, baselines.values(), known_levels(baselines.values(), read))
    kept = [settled(baselines[c.id], c) for c in checks if not is_released(c, c.id in watched)]
    remember_tables(store, kept, (profile.table for profile in tables.profiles.values()))
    store.finish_scan(changes_in_store(workspace, tables), kept)
    return [check for check in checks if check.status == "broken"]
