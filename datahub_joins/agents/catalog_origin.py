"""Snapshots of our records in a catalog. Nothing is written there, and no table is read."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from datahub.ingestion.graph.client import DataHubGraph
from msgspec.structs import replace

from datahub_joins.agents.known_tables import KnownTables
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.catalog.publish.decisions import Decisions, catalog_decisions
from datahub_joins.catalog.publish.reconcile import decided
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import field_names
from datahub_joins.catalog.state.catalog_records import End, JoinRecord, TableRecord, environment_of
from datahub_joins.catalog.state.sealing import Sealer
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Decision, Join
from datahub_joins.records.profiles import ColumnProfile, Spelling, TableProfile
from datahub_joins.records.renaming import renamed
from datahub_joins.records.tables import Column, Table
from datahub_joins.store.decided_joins import apply_decisions
from datahub_joins.store.join_patterns import in_force

_PATIENCE = 10
"""After this many refreshes a snapshot is too old to answer from, or to keep because the joins are as they were."""


class CatalogOrigin:
    """A question starts a new reading once the last one is `refresh` seconds old, so an idle server costs nothing."""

    def __init__(self, graph: DataHubGraph, secret: str, refresh: float) -> None:
        self._graph, self._sealer, self._refresh = graph, Sealer(secret), refresh
        self._lock = threading.Lock()
        self._reader = threading.Thread()
        self._read_at = self._built_at = 0.0
        self._snapshot: Snapshot | None = None
        self._basis: object = None
        self._failure = ""

    def current(self) -> tuple[Snapshot, list[str]]:
        with self._lock:
            age = time.monotonic() - self._read_at
            if not self._reader.is_alive() and (age >= self._refresh or not self._snapshot):
                self._read_at = time.monotonic()
                self._reader = threading.Thread(target=self._read, daemon=True)
                self._reader.start()
                if not self._snapshot or (age >= _PATIENCE * self._refresh and not self._failure):
                    self._reader.join()
            if not self._snapshot:
                raise JoinsError(self._failure)
            stale = [f"This answer may be out of date. {self._failure}"] if self._failure else []
            return self._snapshot, stale

    def _read(self) -> None:
        try:
            catalog = Catalog(self._graph)
            stored = StoredRecords(catalog)
            joined = {table for join in stored.joins.values() for table in join.tables}
            decisions = catalog_decisions(catalog, stored, joined)
            # The tables' records are large, and a joined table that changes also changes those of its joins.
            verdicts = {id_: each.verdict for id_, each in decisions.items()}
            basis = stored.urns, stored.joins, stored.patterns, verdicts
            if basis != self._basis or self._read_at - self._built_at >= _PATIENCE * self._refresh:
                self._snapshot = _snapshot(catalog, stored, decisions, self._sealer).warm()
                self._basis, self._built_at = basis, self._read_at
            self._failure = ""
        except JoinsError as error:
            self._failure = str(error)
        except Exception:
            self._failure = "The catalog's records could not be read. The server's log has the cause."
            logging.getLogger("datahub_joins").exception(self._failure)


def _snapshot(catalog: Catalog, stored: StoredRecords, decisions: Decisions, sealer: Sealer) -> Snapshot:
    records, patterns = stored.tables(), in_force(stored.patterns)
    if not (known := catalog.known(record.table for record in records)):
        raise JoinsError("The catalog holds no table records. Run a recipe with the lake-joins source first.")
    published = [join for join in decided(stored.joins, decisions, patterns).values() if join.tables <= known]
    tables = _tables(catalog, [record for record in records if record.table in known], published, sealer)
    names = {urn: name for name, urn in tables.urns.items()}
    # The joins keep the catalog's ids, so the decisions apply before they are renamed.
    joins = apply_decisions((_join(join, names, tables.profiles) for join in published), decisions.values())
    verdicts = [
        Decision.on(renamed(each.subject, names), each.verdict, each.decided_at)
        for each in decisions.values()
        if each.left.table in names and each.right.table in names
    ]
    return Snapshot(tables, joins, verdicts, (), tables.places.placements(), patterns)


def _tables(
    catalog: Catalog, records: Sequence[TableRecord], joins: Iterable[JoinRecord], sealer: Sealer
) -> KnownTables:
    """Each table has its latest profile that the secret opens, or else an outline."""
    opened = [
        (record.table, sealer.open(record)) for record in records if record.secret == sealer.fingerprint
    ]
    contents = dict(sorted(opened, key=lambda pair: pair[1].profile.profiled_at))
    ends = defaultdict(list)
    for join in joins:
        for end, count in zip((join.left, join.right), join.cardinality.split("-to-"), strict=True):
            ends[end.table].append((end, count == "one" and not join.spec))

    by_urn = {record.table: record for record in records}
    names, profiles, sealed = _names(by_urn), {}, set()
    for urn, name in names.items():
        profile = contents[urn].profile if urn in contents else None
        joined = {column.name for end, _ in ends[urn] for column in end.columns}
        if not profile or not joined <= {column.name for column in profile.columns}:
            profile = _outline(by_urn[urn], field_names(catalog.tables([urn])[urn]), ends[urn])
            sealed.add(name)
        profiles[name] = replace(
            profile, table=replace(profile.table, name=name, environment=environment_of(urn))
        )
    sql_names = {names[urn]: content.sql_name for urn, content in contents.items() if content.sql_name}
    return KnownTables(profiles, {name: urn for urn, name in names.items()}, sql_names, frozenset(sealed))


def _names(records: Mapping[str, TableRecord]) -> dict[str, str]:
    """By URN. Where recipes give two tables one name, it gets their location, and then their environment too."""

    def spellings(record: TableRecord) -> tuple[str, ...]:
        place = record.uri.rpartition("://")[2].strip("/")
        folder = place.rpartition(record.name)[0] or f"{PurePosixPath(place).parent}/"
        located = folder + record.name
        return record.name, located, f"{environment_of(record.table)}/{located}"

    choices = {urn: spellings(record) for urn, record in records.items()}
    uses = Counter(name for own in choices.values() for name in set(own))
    return {urn: next((name for name in own if uses[name] == 1), urn) for urn, own in choices.items()}


def _outline(record: TableRecord, fields: Iterable[str], ends: list[tuple[End, bool]]) -> TableProfile:
    """What the catalog says in the clear. Each of the table's `ends` comes with whether it is unique."""
    joined = {column.name: column for end, _ in ends for column in end.columns}
    names = {name.casefold(): name for name in (*fields, *joined)}.values()
    columns = tuple(
        ColumnProfile(
            Column(name, (name,)), joined[name].kind if name in joined else "text", Spelling(), 0, 0, b"", b""
        )
        for name in names
    )
    keys = tuple(dict.fromkeys(end.key.columns for end, is_unique in ends if is_unique))
    return TableProfile(Table(record.name, record.uri, "", ()), "", "", 0, columns, keys, "", 0)


def _join(record: JoinRecord, names: Mapping[str, str], tables: Mapping[str, TableProfile]) -> Join:
    spec = replace(renamed(record.subject, names), via=record.crosswalk)
    if record.steps:
        spec = spec.with_steps(record.steps)
    elif record.matching != "exact":  # A record of release 0.1.0, whose joins took every step.
        left, right = (tables[side.table].canonical(side) for side in (spec.left, spec.right))
        spec = replace(spec, left=left, right=right)
    shared: dict[str, Any] = {
        name: getattr(record, name) for name in Join.__struct_fields__ if hasattr(record, name)
    }
    shared.update(left=spec.left.key, right=spec.right.key, spec=spec)
    return Join(**shared)
