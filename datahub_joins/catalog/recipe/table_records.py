"""A recipe's profiles and vectors: from the records where those are current, else from the data."""

import time
from collections.abc import Iterable, Mapping
from functools import partial

from datahub.configuration.common import AllowDenyPattern
from msgspec.structs import replace

from datahub_joins.catalog.publish.publisher import Publisher
from datahub_joins.catalog.publish.revision import Member
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.inventory import Inventory
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.recipe.urns import Located
from datahub_joins.catalog.state.catalog_records import JoinRecord, TableRecord
from datahub_joins.catalog.state.sealing import Content, Sealer
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.pipeline.planning import Step, plan_reading
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing

_OVERDUE_SECONDS = 7 * 86_400


def _keep_column(pattern: AllowDenyPattern, table: str, column: str) -> bool:
    return pattern.allowed(f"{table}.{column}")


class Profiling:
    """Tables are given by URN."""

    def __init__(
        self,
        config: LakeJoinsConfig,
        publisher: Publisher,
        sealer: Sealer,
        inventory: Inventory,
        records: Mapping[str, TableRecord],
        report: LakeJoinsReport,
    ) -> None:
        self._config, self._publisher, self._sealer, self._report = config, publisher, sealer, report
        self._tables, self._records = inventory.tables, records
        self._contents = {urn: sealer.open(record) for urn, record in records.items()}
        self.redacted = {urn: record for urn in records if (record := self._redact(urn))}
        """The records that hold columns which `column_pattern` now denies, without those."""
        self._listing = Listing(tuple(located.table for located in self._tables.values()), inventory.skipped)
        pattern = config.column_pattern
        self._keep_column = (
            None if pattern == AllowDenyPattern.allow_all() else partial(_keep_column, pattern)
        )
        self.profiles: dict[str, TableProfile] = {}
        self.waiting: dict[str, TableProfile] = {}
        """The last profiles of changed tables that a later run will read."""
        self._vectors: dict[str, bytes] = {}

    def denies(self, urn: str, column: str) -> bool:
        """Whether `column_pattern` denies this column. It says nothing of another recipe's tables."""
        located, record = self._tables.get(urn), self._records.get(urn)
        name = located.table.name if located else record.name if record else None
        return name is not None and not _keep_column(self._config.column_pattern, name, column)

    def _redact(self, urn: str) -> TableRecord | None:
        """A table that this run cannot read must lose its denied columns too, or `backfill` would join on them."""
        profile = self._contents[urn].profile
        if not (denied := {column.name for column in profile.columns if self.denies(urn, column.name)}):
            return None
        profile = replace(
            profile,
            fingerprint="",  # It fits no version of the table, which is therefore read again.
            columns=tuple(column for column in profile.columns if column.name not in denied),
            keys=tuple(key for key in profile.keys if denied.isdisjoint(key)),
            excluded=(*profile.excluded, *sorted(denied)),
        )
        self._contents[urn] = content = replace(self._contents[urn], profile=profile, vectors=b"")
        sealed = self._sealer.seal(urn, content)
        return replace(self._records[urn], fingerprint="", encoder="", sealed=sealed)

    def changed(self) -> list[Located]:
        """The tables whose files are not those of their record."""
        return [
            located
            for urn, located in self._tables.items()
            if urn not in self._records or self._records[urn].version != self._sealer.version(located.table)
        ]

    def _known(self) -> dict[str, TableProfile]:
        return {
            located.table.name: self._contents[urn].profile
            for urn, located in self._tables.items()
            if urn in self._contents
        }

    def reading(self) -> list[Step]:
        """What `profile` would read."""
        stored = {profile.name: profile for profile in self._publisher.store.profiles()}
        return plan_reading(self._listing, stored, self._config.resources(), self._keep_column, self._known())

    def profile(self, published: Iterable[JoinRecord]) -> None:
        self._profile()
        # Two growing tables that waited in turn would never be measured against each other.
        changed = {located.urn for located in self.changed()} & self.profiles.keys()
        overdue = [
            join.tables
            for join in published
            if join.tables & changed and join.published_at < time.time() - _OVERDUE_SECONDS
        ]
        self._distrust({urn for tables in overdue for urn in tables if urn in self.waiting})

    def _distrust(self, urns: set[str]) -> None:
        """Profile again without these tables' records."""
        if urns:
            self._contents = {urn: content for urn, content in self._contents.items() if urn not in urns}
            self._profile()

    def read_in_full(self, urns: Iterable[str]) -> bool:
        """Profile those of these tables that are known from their records alone; true if there were any."""
        stored = self._publisher.store.fingerprints()
        thin = {urn for urn in urns if urn in self.profiles and self.profiles[urn].name not in stored}
        self._distrust(thin)
        return bool(thin)

    def _profile(self) -> None:
        publisher, report = self._publisher, self._report
        run = profile_lake(
            publisher.store,
            self._listing,
            access=publisher.access,
            keep_column=self._keep_column,
            known=self._known(),
            resources=publisher.resources,
            progress=publisher.progress,
        )
        urns = {located.table.name: urn for urn, located in self._tables.items()}
        self.profiles = {urns[profile.name]: profile for profile in run.profiles()}
        waiting = {urns[name]: self.profiles.pop(urns[name]) for name in run.waiting}
        # From the record, since the store's relation may name partitions.
        self.waiting = {
            urn: replace(self._contents[urn].profile, table=profile.table)
            for urn, profile in waiting.items()
            if urn in self._contents
        }
        report.tables_waiting = len(waiting)
        report.tables_profiled += len(run.profiled)
        report.tables_unchanged = max(len(self.profiles) - report.tables_profiled, 0)
        report.tables_skipped = len(run.skipped)
        for entry in run.skipped:
            report.warning(
                title="Table skipped",
                message="It was not read. Its joins stay as they were published.",
                context=f"{entry.table}: {entry.cause}",
            )
        for name in run.profiled:
            for note in self.profiles[urns[name]].notes:
                report.reader_notes.append(f"{name}: {note}")

    def _is_current(self, urn: str) -> bool:
        record, profile = self._records.get(urn), self.profiles[urn]
        return record is not None and record.fingerprint == self._sealer.profile_fingerprint(profile)

    def embed(self, encoder: Encoder) -> None:
        """Give each table this encoder's vectors: from its record, or else from its samples."""
        from datahub_joins.discover.index.key_vectors import embed_tables

        store = self._publisher.store
        restored = {
            urn: profile.name
            for urn, profile in self.profiles.items()
            if self._is_current(urn) and self._records[urn].encoder == encoder.version
        }
        store.put("vectors", {name: self._contents[urn].vectors for urn, name in restored.items()})
        self.read_in_full(self.profiles.keys() - restored.keys())  # Records hold no samples.
        names = embed_tables(store, list(self.profiles.values()), encoder, progress=self._publisher.progress)
        stored = store.get("vectors", names)
        self._vectors = {urn: stored[profile.name] for urn, profile in self.profiles.items()}
        self._report.tables_with_vectors = len(stored)

    def record(self, urn: str, basis: str, encoder: str) -> TableRecord:
        """Without an encoder, an unchanged table keeps the vectors that it has."""
        profile, old = self.profiles[urn], self._records.get(urn)
        if old and self._is_current(urn) and encoder in ("", old.encoder):
            return replace(old, name=profile.name, basis=basis)
        content = Content(profile, self._tables[urn].sql_name, self._vectors[urn] if encoder else b"")
        return TableRecord(
            table=urn,
            publisher=self._publisher.name,
            name=profile.name,
            uri=profile.table.uri,
            secret=self._sealer.fingerprint,
            version=self._sealer.version(profile.table),
            fingerprint=self._sealer.profile_fingerprint(profile),
            basis=basis,
            encoder=encoder,
            sealed=self._sealer.seal(urn, content),
            joins=old.joins if old else {},
        )

    def members(self) -> dict[str, Member]:
        versions = {urn: self._sealer.version(profile.table) for urn, profile in self.profiles.items()}
        versions |= {urn: self._records[urn].version for urn in self.waiting}
        return {
            urn: Member(profile, profile.name, versions[urn], self._tables[urn].sql_name, urn in self.waiting)
            for urn, profile in (self.profiles | self.waiting).items()
        }
