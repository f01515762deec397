"""A person's verdict on a join, put in the store, in the catalog, or in both."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from datahub_joins.catalog.publish.decisions import catalog_decisions, overrule, renamed
from datahub_joins.catalog.publish.reconcile import Wanted, reconcile
from datahub_joins.catalog.publish.stored_records import StoredRecords, urns_by_name
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import field_names
from datahub_joins.catalog.state.catalog_records import DecisionRecord, TableRecord
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.verdicts import (
    Keys,
    UnknownJoin,
    Verdict,
    checked_keys,
    distinct_keys,
    keys_by_id,
    record_verdict,
)
from datahub_joins.records.specs import Key
from datahub_joins.storage.access import Access
from datahub_joins.store import Store


@dataclass(frozen=True)
class Subject:
    """A join as the store names it, and as the catalog does. Either may not know it."""

    local: Keys | None
    published: Keys | None


class Review:
    def __init__(self, store: Store | None, catalog: Catalog) -> None:
        self._store, self._catalog = store, catalog
        self._stored_records = StoredRecords(catalog)

    @cached_property
    def _records(self) -> list[TableRecord]:
        return self._stored_records.tables()

    @cached_property
    def _urns(self) -> dict[str, str]:
        """The URN of each table of the store that the catalog has a record of."""
        if not self._store or not self._records:
            return {}
        return urns_by_name((profile.table for profile in self._store.profiles()), self._records)

    @cached_property
    def _stored(self) -> dict[str, Keys]:
        """By id, the keys of the store's joins and decisions."""
        return keys_by_id(self._store) if self._store else {}

    def _from_store(self, keys: Keys) -> Subject:
        return Subject(keys, _translated(keys, self._urns))

    def _from_catalog(self, keys: Keys) -> Subject:
        return Subject(_translated(keys, {urn: name for name, urn in self._urns.items()}), keys)

    def by_id(self, id_: str) -> Subject:
        if keys := self._stored.get(id_):
            return self._from_store(keys)
        if join := self._stored_records.joins.get(id_):
            return self._from_catalog((join.left.key, join.right.key))
        if decision := self._stored_records.decisions.get(id_):
            return self._from_catalog((decision.left, decision.right))
        raise UnknownJoin(id_)

    def by_keys(self, left: Key, right: Key) -> Subject:
        """The tables are named as the store or their recipe names them, or by URN."""
        try:
            if not self._store:
                raise JoinsError("The catalog holds no table records, and there is no store.")
            return self._from_store(checked_keys(self._store, left, right))
        except JoinsError:
            if not self._records:
                raise
            return self._from_catalog(distinct_keys(self._published_key(left), self._published_key(right)))

    def _published_key(self, key: Key) -> Key:
        urn = self._urns.get(key.table)
        records = {
            r.table: r for r in self._records if (r.table == urn if urn else key.table in (r.table, r.name))
        }
        if len(records) != 1:
            choice = (
                f"Give one of these URNs: {', '.join(sorted(records))}"
                if records
                else "Run its recipe first."
            )
            raise JoinsError(f"{len(records) or 'No'} profiled tables are named {key.table}. {choice}")
        (record,) = records.values()
        columns, advice = self._columns(record)
        if unknown := [name for name in key.columns if name not in columns]:
            raise JoinsError(
                f"{record.name} has no column {unknown[0]}. It has {', '.join(columns)}.{advice}"
            )
        return Key(record.table, key.columns)

    def _columns(self, record: TableRecord) -> tuple[list[str], str]:
        """A record's columns are encrypted, so without its secret the table's schema has to serve."""
        sealer = Sealer(os.environ.get(SECRET_VARIABLE, ""))
        if sealer.fingerprint == record.secret:
            return [column.name for column in sealer.open(record).profile.columns], ""
        advice = f" To name a column that its schema lacks, such as a partition's, set {SECRET_VARIABLE}."
        return field_names(self._catalog.tables([record.table])[record.table]), advice

    def decide(self, subjects: Sequence[Subject], verdict: Verdict) -> None:
        catalog, stored = self._catalog, self._stored_records
        published = [subject.published for subject in subjects if subject.published]
        tables = {key.table for keys in published for key in keys}
        decisions = catalog_decisions(catalog, stored, tables)
        # This verdict is the latest, whatever the clocks of other machines said.
        now = max([time.time(), *(decision.decided_at + 1e-3 for decision in decisions.values())])
        if self._store:
            local = [subject.local for subject in subjects if subject.local]
            record_verdict(self._store, Access(), local, verdict, now)
        if published:
            decisions = overrule(decisions, [DecisionRecord(*keys, verdict, now) for keys in published])
            wanted = Wanted(tables, stored.joins, decisions)
            catalog.apply(reconcile(catalog, stored, wanted).writes)


def _translated(keys: Keys, names: dict[str, str]) -> Keys | None:
    left, right = keys
    return (
        (renamed(left, names), renamed(right, names)) if {left.table, right.table} <= names.keys() else None
    )
