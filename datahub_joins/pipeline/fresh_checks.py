"""`check`: read the tables of the accepted and declared joins as they are now, and leave the last scan as it is."""

import time
from collections.abc import Collection, Iterable
from functools import partial

from msgspec.structs import replace

from datahub_joins.databases.listing_again import list_again
from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.measure.again import Obstacle, Remeasurer
from datahub_joins.pipeline.checking import blocked, check_joins, known_levels, settled
from datahub_joins.pipeline.planning import limit_if_metered
from datahub_joins.profile.profiler import profile_table
from datahub_joins.records.joins import Decision
from datahub_joins.records.levels import Baseline, Check, Flaw
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec
from datahub_joins.records.tables import Skipped, Table
from datahub_joins.sql.culprits import culprits_sql
from datahub_joins.store.baselines import current_baselines, remembered_tables
from datahub_joins.workspace import Workspace


class NotWatched(JoinsError):
    def __init__(self, id_: str) -> None:
        super().__init__(
            f"No accepted or declared join has the id {id_}. `datahub-joins check` shows the ids."
        )


class NoLevel(JoinsError):
    def __init__(self, id_: str, cause: str, *, is_gone: bool = True) -> None:
        advice = f" To give it up, run `datahub-joins review reject {id_}`." * is_gone
        super().__init__(f"The join {id_} has no level to accept. {cause}{advice}")


def accepted_now(baseline: Baseline) -> Baseline:
    """As a level that a person has set. One without a match is refused, since no check could fail it."""
    if not baseline.level.left_matched:
        cause = (
            "No row matches. If its key is written in a new way, scan first, or give `review add` the steps."
        )
        raise NoLevel(baseline.id, cause)
    return replace(baseline, accepted_at=time.time())


def check_store(
    workspace: Workspace, ids: Collection[str], *, accept: bool, tolerance: float, dialect: str | None
) -> list[Check]:
    """These joins, or all, with the broken ones first. `accept` makes today's figures their level."""
    store = workspace.store
    with store.locked():
        baselines = current_baselines(store)
        decisions = {each.id: each for each in store.decisions() if each.verdict != "rejected"}
        specs = {id_: each.subject for id_, each in decisions.items()}
        specs |= {id_: each.spec for id_, each in baselines.items()}
        if unknown := [id_ for id_ in ids if id_ not in specs]:
            raise NotWatched(unknown[0])
        specs = {id_: specs[id_] for id_ in ids or specs}
        tables, unchanged = _tables_now(workspace, specs.values())
        # A database's version may lag behind its rows, so only the figures of unchanged files are taken on trust.
        found = {
            join.id: Baseline.of(join)
            for join in store.joins()
            if join.id in specs and join.measured and {join.left.table, join.right.table} <= unchanged
        }

        due = [spec for id_, spec in specs.items() if accept or id_ not in baselines]
        checks = []
        for spec, now in _new_levels(tables, due, found).items():
            origin = baselines[spec.id].origin if spec.id in baselines else decisions[spec.id].verdict
            if isinstance(now, Baseline):
                now = replace(now, origin=origin)
                found[spec.id] = baselines[spec.id] = accepted_now(now) if accept else now
            elif accept:
                raise NoLevel(spec.id, now.cause, is_gone=now.is_gone)
            else:
                checks.append(replace(blocked(spec, now), origin=origin))

        own = [baselines[id_] for id_ in specs if id_ in baselines]
        write_sql = partial(_sql, tables, dialect)
        checks += check_joins(tables, own, known_levels(own, found), write_sql, tolerance=tolerance)
        store.put_baselines(settled(baselines[check.id], check) for check in checks if check.id in baselines)
        if accept:  # A scan may have followed the key to a new form, which is now the accepted one.
            store.put_decisions(
                Decision.on(each.spec, "accepted", each.accepted_at)
                for each in own
                if each.origin == "accepted" and not each.is_about(decisions[each.id].subject)
            )
    return sorted(checks, key=lambda c: (c.status == "holds", c.status, c.left, c.right))


def _new_levels(
    tables: Remeasurer, specs: Collection[JoinSpec], found: dict[str, Baseline]
) -> dict[JoinSpec, Baseline | Obstacle]:
    """Each join as a scan would list it now. A fuzzy one keeps its crosswalk."""
    due = [spec for spec in specs if spec.id not in found]
    listed = {spec: found[spec.id] for spec in specs if spec.id in found}
    fuzzy = tables.as_written([spec for spec in due if spec.via])
    return {**listed, **fuzzy, **tables.at_best([spec for spec in due if not spec.via])}


def _sql(tables: Remeasurer, dialect: str | None, spec: JoinSpec, flaw: Flaw) -> str:
    return culprits_sql(
        spec, flaw, (tables.profiles[spec.left.table], tables.profiles[spec.right.table]), dialect
    )


def _tables_now(workspace: Workspace, specs: Iterable[JoinSpec]) -> tuple[Remeasurer, set[str]]:
    """The joins' tables, and the names of the files among them that are as the last scan saw them."""
    columns: dict[str, set[str]] = {}
    for side in (side for spec in specs for side in (spec.left, spec.right)):
        columns.setdefault(side.table, set()).update(side.columns)
    stored = remembered_tables(workspace.store, columns)
    listed = list_again(stored.values(), workspace.access)
    limit_if_metered(workspace.budget, stored.values())
    tables: dict[str, TableProfile | Obstacle] = {}
    unchanged = set()
    for done, (name, new) in enumerate(listed.items(), 1):
        old = workspace.store.profile(name)
        if new is None:
            tables[name] = Obstacle(f"{name} is gone from {stored[name].uri}.", is_gone=True)
        elif isinstance(new, Skipped):
            tables[name] = Obstacle(f"{name} cannot be read: {new.cause}.")
        elif old and new.fingerprint == old.table.fingerprint and workspace.source.can_query(old):
            tables[name] = replace(old, table=new)
            unchanged.update([] if new.database else [name])
        else:
            tables[name] = _profile(workspace, old, new, columns[name])
        workspace.progress("Profiling", done, len(stored))
    return Remeasurer(workspace, tables), unchanged


def _profile(
    workspace: Workspace, old: TableProfile | None, new: Table, keys: set[str]
) -> TableProfile | Obstacle:
    def keep(_: str, column: str) -> bool:
        """The SQL of a table that needs a clean copy shows only the columns that were profiled."""
        return column not in old.excluded if old and old.repair else column in keys

    source, budget = workspace.source, workspace.budget
    try:
        if not budget.take(min(source.cost(new), budget.largest_table)):
            raise UnreadableTable("it is past the run's byte budget")
        return profile_table(source, new, keep, budget.largest_table)[0]
    except UnreadableTable as error:
        return Obstacle(f"{new.name} cannot be read: {error}.")
