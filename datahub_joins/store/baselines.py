"""The level of each accepted or declared join in a store, and where its tables are."""

from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from datahub_joins.records.levels import Baseline
from datahub_joins.records.tables import Table
from datahub_joins.store.database import Store

_TABLES = "checked-tables"


def current_baselines(store: Store) -> dict[str, Baseline]:
    """By id. A join that was accepted since the last scan has the figures that its reviewer saw."""
    decisions = {decision.id: decision for decision in store.decisions()}
    seen = map(Baseline.of, store.last_watched_joins())
    current = {}
    for baseline in (*seen, *store.baselines().values()):
        if (decision := decisions.get(baseline.id)) is None:
            if baseline.origin == "declared":
                current[baseline.id] = baseline
        elif decision.verdict != "rejected" and baseline.is_about(decision.subject):
            current[baseline.id] = replace(baseline, origin=decision.verdict)
    return current


def remember_tables(store: Store, baselines: Iterable[Baseline], tables: Iterable[Table]) -> None:
    """Keep where these joins' tables are. A recipe's store may have no profile of one, and a scan may forget it."""
    names = {side.table for each in baselines for side in (each.spec.left, each.spec.right)}
    store.put(_TABLES, {t.name: msgspec.msgpack.encode(t.out_of_reach()) for t in tables if t.name in names})


def remembered_tables(store: Store, names: Collection[str]) -> dict[str, Table]:
    """By name, each table as a run last saw it. One that none has seen is left out."""
    tables = {
        name: msgspec.msgpack.decode(blob, type=Table) for name, blob in store.get(_TABLES, names).items()
    }
    return tables | {name: profile.table for name in sorted(names) if (profile := store.profile(name))}
