"""A person's verdict on a join, put in the store, in the catalog, or in both."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from datahub_joins.catalog.publish.decisions import catalog_decisions, overrule, renamed, untag
from datahub_joins.catalog.publish.reconcile import Wanted, reconcile
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.schema_fields import field_names
from datahub_joins.catalog.state.catalog_records import DecisionRecord, TableRecord
from datahub_joins.catalog.state.ledger import Ledger, urns_by_name
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Decision, Join, Key, join_id
from datahub_joins.store import Store
from datahub_joins.store.lookup import checked_key

if TYPE_CHECKING:
    from datahub_joins.lake import Access

Verdict = Literal["accepted", "rejected"]
Keys = tuple[Key, Key]


@dataclass(frozen=True)
class Subject:
    """A join as the store names it, and as the catalog does. Either may not know it."""

    local: Keys | None
    published: Keys | None


class Review:
    def __init__(self, store: Store | None, catalog: Catalog, access: "Access | None" = None) -> None:
        self._store, self._catalog, self._access = store, catalog, access
        self._ledger = Ledger(catalog)

    @cached_property
    def _records(self) -> list[TableRecord]:
        return self._ledger.tables()

    @cached_property
    def _urns(self) -> dict[str, str]:
        """The URN of each table of the store that the catalog has a record of."""
        if not self._store or not self._records:
            return {}
        return urns_by_name((profile.table for profile in self._store.profiles()), self._records)

    @cached_property
    def _stored(self) -> dict[str, Keys]:
        """By id, the keys of the store's joins and decisions."""
        known: list[Join | Decision] = [*self._store.decisions(), *self._store.joins()] if self._store else []
        return {each.id: (each.left, each.right) for each in known}

    def _from_store(self, keys: Keys) -> Subject:
        return Subject(keys, _translated(keys, self._urns))

    def _from_catalog(self, keys: Keys) -> Subject:
        return Subject(_translated(keys, {urn: name for name, urn in self._urns.items()}), keys)

    def by_id(self, id_: str) -> Subject:
        if keys := self._stored.get(id_):
            return self._from_store(keys)
        if join := self._ledger.joins.get(id_):
            return self._from_catalog((join.left.key, join.right.key))
        if decision := self._ledger.decisions.get(id_):
            return self._from_catalog((decision.left, decision.right))
        raise JoinsError(
            f"No join has the id {id_}. `datahub-joins joins` and each join's page show the ids."
        )

    def by_keys(self, left: Key, right: Key) -> Subject:
        """The tables are named as the store or their recipe names them, or by URN."""
        try:
            if not self._store:
                raise JoinsError("The catalog holds no table records, and there is no store.")
            subject = self._from_store(
                (checked_key(self._store, left)[1], checked_key(self._store, right)[1])
            )
        except JoinsError:
            if not self._records:
                raise
            subject = self._from_catalog((self._published_key(left), self._published_key(right)))
        if any(keys and keys[0] == keys[1] for keys in (subject.local, subject.published)):
            raise JoinsError("A key cannot be joined to itself.")
        return subject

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
        from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer  # Its imports are slow.

        sealer = Sealer(os.environ.get(SECRET_VARIABLE, ""))
        if sealer.fingerprint == record.secret:
            return [column.name for column in sealer.open(record).profile.columns], ""
        advice = f" To name a column that its schema lacks, such as a partition's, set {SECRET_VARIABLE}."
        return field_names(self._catalog.tables([record.table])[record.table]), advice

    def decide(self, subjects: Sequence[Subject], verdict: Verdict) -> None:
        catalog, ledger = self._catalog, self._ledger
        published = [subject.published for subject in subjects if subject.published]
        tables = {key.table for keys in published for key in keys}
        decisions = catalog_decisions(catalog, ledger, tables)
        # This verdict is the latest, whatever the clocks of other machines said.
        now = max([time.time(), *(decision.decided_at + 1e-3 for decision in decisions.values())])
        if self._store:
            self._store.put_decisions(
                Decision(*subject.local, verdict, now) for subject in subjects if subject.local
            )
        if published:
            decisions = overrule(decisions, [DecisionRecord(*keys, verdict, now) for keys in published])
            wanted = Wanted(tables, ledger.joins, decisions, first=untag(catalog, ledger, decisions))
            catalog.apply(reconcile(catalog, ledger, wanted).writes)
        if self._store and verdict == "accepted":
            self._list(self._store, [subject.local for subject in subjects if subject.local])

    def _list(self, store: Store, accepted: Sequence[Keys]) -> None:
        """Measure those that no scan suggested, or that one dropped while they were rejected."""
        listed, tables = {join.id for join in store.joins()}, store.fingerprints()
        for left, right in accepted:
            if join_id(left, right) not in listed and left.table in tables and right.table in tables:
                from datahub_joins.lake import Access
                from datahub_joins.pipeline.given_joins import measure_join

                store.put_join(measure_join(store, left, right, self._access or Access()))


def _translated(keys: Keys, names: dict[str, str]) -> Keys | None:
    left, right = keys
    return (
        (renamed(left, names), renamed(right, names)) if {left.table, right.table} <= names.keys() else None
    )
