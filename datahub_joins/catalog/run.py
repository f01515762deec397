"""One run of a recipe, which the source and the transformer share."""

import time
from collections.abc import Iterable, Iterator
from functools import partial

from datahub.configuration.common import AllowDenyPattern
from msgspec.structs import replace

from datahub_joins.catalog.config import LakeJoinsConfig
from datahub_joins.catalog.decisions import catalog_decisions, overrule, stored_decisions, untag, update_store
from datahub_joins.catalog.inventory import MASS_FLAG, Inventory
from datahub_joins.catalog.ledger import Ledger
from datahub_joins.catalog.locating import Located
from datahub_joins.catalog.missing_tables import create_table
from datahub_joins.catalog.publisher import Member, Publisher, Revision, check_retractions
from datahub_joins.catalog.reconcile import Plan, Wanted, reconcile
from datahub_joins.catalog.records import JoinRecord, TableRecord
from datahub_joins.catalog.report import LakeJoinsReport
from datahub_joins.catalog.sealing import SECRET_VARIABLE, Content, Sealer
from datahub_joins.catalog.server import Catalog
from datahub_joins.catalog.writes import Write
from datahub_joins.errors import JoinsError
from datahub_joins.polyjoin.protocol import Encoder
from datahub_joins.progress import Progress
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing
from datahub_joins.scan.planning import Step, plan_reading
from datahub_joins.scan.profiling import profile_lake
from datahub_joins.store import Store

_OVERDUE_SECONDS = 7 * 86_400


def _keep_column(pattern: AllowDenyPattern, table: str, column: str) -> bool:
    return pattern.allowed(f"{table}.{column}")


class Run:
    """Made, it has listed the lake and read our records. Then: `profile`, perhaps `embed`, and `plan`."""

    def __init__(
        self,
        config: LakeJoinsConfig,
        name: str,
        catalog: Catalog,
        store: Store,
        report: LakeJoinsReport,
        progress: Progress,
    ) -> None:
        self._config, self._catalog, self._report = config, catalog, report
        self.publisher = Publisher(
            name=name,
            store=store,
            access=config.access(),
            models=config.models,
            crosswalks=config.crosswalks,
            min_confidence=config.min_confidence,
            display=config.display,
            dialect=config.sql_dialect,
            progress=progress,
            resources=config.resources(),
        )
        self._sealer = Sealer(config.secret.get_secret_value() if config.secret else store.secret())
        self.ledger = Ledger(catalog)
        self.records = {record.table: record for record in self.ledger.tables(name)}
        if any(record.secret != self._sealer.fingerprint for record in self.records.values()):
            raise JoinsError(
                f"{SECRET_VARIABLE} is not the secret that this recipe's records were written with. Use that "
                f"one, or start again with `datahub-joins retract --publisher {name}`. Decisions stay."
            )
        self.inventory = Inventory(config, self.publisher.access, catalog, self.records, report)
        self.tables = self.inventory.tables
        self._contents = {
            urn: self._sealer.open(self.records[urn]) for urn in self.tables if urn in self.records
        }
        self._listing = Listing(
            tuple(located.table for located in self.tables.values()), self.inventory.skipped
        )
        pattern = config.column_pattern
        self._keep_column = (
            None if pattern == AllowDenyPattern.allow_all() else partial(_keep_column, pattern)
        )
        self._profiles: dict[str, TableProfile] = {}
        self._waiting: dict[str, TableProfile] = {}
        self._vectors: dict[str, bytes] = {}
        self._created: list[Write] = []

    def changed(self) -> list[Located]:
        """The tables whose files are not those of their record."""
        return [
            located
            for urn, located in self.tables.items()
            if urn not in self.records or self.records[urn].version != self._sealer.version(located.table)
        ]

    def _known(self) -> dict[str, TableProfile]:
        return {self.tables[urn].table.name: content.profile for urn, content in self._contents.items()}

    def reading(self) -> list[Step]:
        """What `profile` would read."""
        stored = {profile.name: profile for profile in self.publisher.store.profiles()}
        return plan_reading(self._listing, stored, self._config.resources(), self._keep_column, self._known())

    def profile(self) -> None:
        self._profile()
        # Two growing tables that waited in turn would never be measured against each other.
        changed = {located.urn for located in self.changed()} & self._profiles.keys()
        overdue = [
            join.tables
            for join in self.ledger.joins.values()
            if join.tables & changed and join.published_at < time.time() - _OVERDUE_SECONDS
        ]
        self._distrust({urn for tables in overdue for urn in tables if urn in self._waiting})
        if self._config.create_missing_tables:
            for urn, profile in self._profiles.items():
                self._created += create_table(self._catalog, urn, profile)

    def _distrust(self, urns: set[str]) -> None:
        """Profile again without these tables' records."""
        if urns:
            self._contents = {urn: content for urn, content in self._contents.items() if urn not in urns}
            self._profile()

    def _read_in_full(self, urns: Iterable[str]) -> bool:
        """Profile those of these tables that are known from their records alone; true if there were any."""
        stored = self.publisher.store.fingerprints()
        thin = {urn for urn in urns if urn in self._profiles and self._profiles[urn].name not in stored}
        self._distrust(thin)
        return bool(thin)

    def _profile(self) -> None:
        publisher, report = self.publisher, self._report
        run = profile_lake(
            publisher.store,
            self._listing,
            access=publisher.access,
            keep_column=self._keep_column,
            known=self._known(),
            resources=publisher.resources,
            progress=publisher.progress,
        )
        urns = {located.table.name: urn for urn, located in self.tables.items()}
        self._profiles = {urns[profile.name]: profile for profile in run.profiles()}
        waiting = {urns[name]: self._profiles.pop(urns[name]) for name in run.waiting}
        # From the record, since the store's relation may name partitions; but not with a column now excluded.
        self._waiting = {
            urn: replace(self._contents[urn].profile, table=profile.table)
            for urn, profile in waiting.items()
            if urn in self._contents
            and all(
                _keep_column(self._config.column_pattern, profile.name, c) for c in self.records[urn].columns
            )
        }
        report.tables_waiting = len(waiting)
        report.tables_profiled += len(run.profiled)
        report.tables_unchanged = max(len(self._profiles) - report.tables_profiled, 0)
        report.tables_skipped = len(run.skipped)
        for entry in run.skipped:
            report.warning(
                title="Table skipped",
                message="It was not read. Its joins stay as they were published.",
                context=f"{entry.table}: {entry.cause}",
            )
        for name in run.profiled:
            for note in self._profiles[urns[name]].notes:
                report.reader_notes.append(f"{name}: {note}")

    def _is_current(self, urn: str) -> bool:
        record, profile = self.records.get(urn), self._profiles[urn]
        return record is not None and record.fingerprint == self._sealer.profile_fingerprint(profile)

    def embed(self, encoder: Encoder) -> None:
        """Give each table this encoder's vectors: from its record, or else from its samples."""
        from datahub_joins.fuzzy.vectors import embed_tables

        store = self.publisher.store
        restored = {
            urn: profile.name
            for urn, profile in self._profiles.items()
            if self._is_current(urn) and self.records[urn].encoder == encoder.version
        }
        store.put("vectors", {name: self._contents[urn].vectors for urn, name in restored.items()})
        self._read_in_full(self._profiles.keys() - restored.keys())  # Records hold no samples.
        names = embed_tables(store, list(self._profiles.values()), encoder, progress=self.publisher.progress)
        stored = store.get("vectors", names)
        self._vectors = {urn: stored[profile.name] for urn, profile in self._profiles.items()}
        self._report.tables_with_vectors = len(stored)

    def _table_record(self, urn: str, basis: str, encoder: str) -> TableRecord:
        """Without an encoder, an unchanged table keeps the vectors that it has."""
        profile, old = self._profiles[urn], self.records.get(urn)
        if old and self._is_current(urn) and encoder in ("", old.encoder):
            return replace(old, name=profile.name, basis=basis)
        content = Content(profile, self.tables[urn].sql_name, self._vectors[urn] if encoder else b"")
        return TableRecord(
            table=urn,
            publisher=self.publisher.name,
            name=profile.name,
            uri=profile.table.uri,
            columns=tuple(column.name for column in profile.columns),
            secret=self._sealer.fingerprint,
            version=self._sealer.version(profile.table),
            fingerprint=self._sealer.profile_fingerprint(profile),
            basis=basis,
            encoder=encoder,
            sealed=self._sealer.seal(urn, content),
        )

    def _awaiting(self, dropped: set[str]) -> Iterator[TableRecord]:
        """Tables that sit this run out have not met its changes, so they are unsettled when they return."""
        for urn, record in self.records.items():
            if urn not in self._profiles and urn not in dropped:
                yield replace(record, basis=f"{record.basis.removesuffix('?')}?") if record.basis else record

    def _table_records(self, encoder: Encoder | None) -> list[TableRecord]:
        """Those that differ from the catalog's."""
        basis = self.publisher.basis if self._config.discover else ""
        records = (
            self._table_record(urn, basis, encoder.version if encoder else "") for urn in self._profiles
        )
        return [record for record in records if record != self.records.get(record.table)]

    def _revise(
        self,
        published: dict[str, JoinRecord],
        unsettled: set[str],
        encoder: Encoder | None,
        encoder_failed: bool,
    ) -> dict[str, JoinRecord]:
        members = {
            urn: Member(profile, profile.name, self._sealer.version(profile.table), self.tables[urn].sql_name)
            for urn, profile in self._profiles.items()
        }
        members |= {
            urn: Member(
                profile, profile.name, self.records[urn].version, self.tables[urn].sql_name, waiting=True
            )
            for urn, profile in self._waiting.items()
        }
        revision = Revision(
            self.publisher,
            published,
            members,
            is_open=lambda left, right: left in unsettled or right in unsettled,
            encoder=encoder,
            encoder_failed=encoder_failed,
        )
        joins = revision.merge(revision.discover() if unsettled or revision.has_doubts else {})
        # Records tell less than full profiles do, so no join is given up on their word alone.
        lost = [
            old
            for id_, old in published.items()
            if id_ not in joins or old.matching == "fuzzy" != joins[id_].matching
        ]
        if self._read_in_full(table for join in lost for table in join.tables):
            return self._revise(published, unsettled, encoder, encoder_failed)
        return joins

    def plan(self, encoder: Encoder | None = None, *, encoder_failed: bool = False) -> Plan:
        config, catalog, ledger, publisher = self._config, self._catalog, self.ledger, self.publisher
        gone, moved = self.inventory.gone, self.inventory.moved
        decisions = catalog_decisions(catalog, ledger, self.records.keys() | self._profiles.keys())
        urns = {located.table.name: urn for urn, located in self.tables.items()}
        decisions = overrule(decisions, stored_decisions(publisher.store, urns))
        update_store(publisher.store, catalog, decisions, self._profiles | self._waiting)

        records = self._table_records(encoder)
        rejected = {id_ for id_, decision in decisions.items() if decision.verdict == "rejected"}
        joins = {
            id_: join
            for id_, join in ledger.joins.items()
            if id_ not in rejected
            and join.tables.isdisjoint(gone)
            and (join.publisher != publisher.name or join.tables.isdisjoint(moved))
        }
        if config.discover:
            joins = self._revise(joins, {record.table for record in records}, encoder, encoder_failed)
        if not config.allow_mass_retraction:
            at_stake = [
                join
                for id_, join in ledger.joins.items()
                if id_ not in rejected and (join.publisher == publisher.name or join.tables & gone)
            ]
            check_retractions(at_stake, joins, MASS_FLAG)

        wanted = Wanted(
            scope=self.tables.keys() | self.records.keys(),
            joins=joins,
            decisions=decisions,
            tables=[*self._awaiting(gone | moved), *(r for r in records if r.table in self._profiles)]
            if records
            else [],
            forgotten=[*ledger.records_of(gone), *(self.records[urn].urn for urn in sorted(moved))],
            gone=gone | moved,
            first=[*self._created, *untag(catalog, ledger, decisions)],
        )
        plan, report = reconcile(catalog, ledger, wanted), self._report
        report.tables_gone, report.writes = len(gone), len(plan.writes)
        report.joins_added, report.joins_updated = len(plan.added), len(plan.updated)
        report.joins_retracted = len(plan.retracted)
        return plan
