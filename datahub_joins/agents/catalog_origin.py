"""Snapshots of our records in a catalog. Nothing is written there, and no table is read."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from datahub.ingestion.graph.client import DataHubGraph
from msgspec.structs import replace

from datahub_joins.agents.known_tables import KnownTables
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.catalog.publish.decisions import Decisions, catalog_decisions
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import field_names
from datahub_joins.catalog.state.catalog_records import End, JoinRecord, TableRecord, environment_of
from datahub_joins.catalog.state.sealing import Content, Sealer
from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.discover.index.kinship import Kinship
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Decision, Join
from datahub_joins.records.profiles import ColumnProfile, Spelling, TableProfile
from datahub_joins.records.renaming import renamed
from datahub_joins.records.tables import Column, Table
from datahub_joins.store.database import apply_decisions

_PATIENCE = 10
"""A snapshot that has outlived this many refreshes is too old to answer from while the next one is read."""


class CatalogOrigin:
    """A question starts a new reading once the last one is `refresh` seconds old, so an idle server costs nothing."""

    def __init__(self, graph: DataHubGraph, secret: str, refresh: float) -> None:
        self._graph, self._sealer, self._refresh = graph, Sealer(secret), refresh
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._started = 0.0
        self._snapshot: Snapshot | None = None
        self._basis: object = None
        self._failure = ""

    def current(self) -> tuple[Snapshot, list[str]]:
        with self._lock:
            age = time.monotonic() - self._started
            if not (self._reader and self._reader.is_alive()) and (
                age >= self._refresh or not self._snapshot
            ):
                self._started, self._reader = (
                    time.monotonic(),
                    threading.Thread(target=self._read, daemon=True),
                )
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
            decisions = catalog_decisions(
                catalog, stored, {t for join in stored.joins.values() for t in join.tables}
            )
            # The tables' records are large. A joined table that changes also changes the records of its joins.
            basis = stored.urns, stored.joins, {id_: each.verdict for id_, each in decisions.items()}
            if basis != self._basis:
                self._snapshot, self._basis = (
                    _snapshot(catalog, stored, decisions, self._sealer).warm(),
                    basis,
                )
            self._failure = ""
        except JoinsError as error:
            self._failure = str(error)
        except Exception:
            self._failure = "The catalog's records could not be read. The server's log has the cause."
            logging.getLogger("datahub_joins").exception(self._failure)


def _snapshot(catalog: Catalog, stored: StoredRecords, decisions: Decisions, sealer: Sealer) -> Snapshot:
    if not (all_records := stored.tables()):
        raise JoinsError("The catalog holds no table records. Run a recipe with the lake-joins source first.")
    known = catalog.known(record.table for record in all_records)
    records = {record.table: record for record in all_records if record.table in known}
    opened = [
        (r.table, sealer.open(r)) for r in all_records if r.secret == sealer.fingerprint and r.table in known
    ]
    contents: dict[str, Content] = dict(sorted(opened, key=lambda pair: pair[1].profile.profiled_at))
    published = [join for join in stored.joins.values() if join.tables <= records.keys()]
    ends = defaultdict(list)
    for join in published:
        for end, count in zip((join.left, join.right), join.cardinality.split("-to-"), strict=True):
            ends[end.table].append((end, count == "one" and not join.spec))

    names, tables, sealed = _names(records), {}, set()
    for urn, record in records.items():
        profile = contents[urn].profile if urn in contents else None
        joined = {column.name for end, _ in ends[urn] for column in end.columns}
        if not profile or not joined <= {column.name for column in profile.columns}:
            profile = _outline(record, field_names(catalog.tables([urn])[urn]), ends[urn])
            sealed.add(names[urn])
        table = replace(profile.table, name=names[urn], environment=environment_of(urn))
        tables[names[urn]] = replace(profile, table=table)

    # The joins keep the catalog's ids, so the decisions apply before they are renamed.
    joins = apply_decisions((_join(join, names, tables) for join in published), decisions.values())
    decided = [
        Decision.on(renamed(each.subject, names), each.verdict, each.decided_at)
        for each in decisions.values()
        if each.left.table in names and each.right.table in names
    ]
    urns = {name: urn for urn, name in names.items()}
    sql_names = {names[urn]: content.sql_name for urn, content in contents.items() if content.sql_name}
    whole = [profile for name, profile in tables.items() if name not in sealed]
    placements = Kinship(ColumnIndex(whole)).placements() if whole else {}
    return Snapshot(KnownTables(tables, urns, sql_names, frozenset(sealed)), joins, decided, (), placements)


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
