"""One run of a recipe, which the source and the transformer share."""

from collections.abc import Iterator
from functools import partial

from datahub.configuration.common import AllowDenyPattern
from msgspec.structs import replace

from datahub_joins.catalog.config import LakeJoinsConfig
from datahub_joins.catalog.decisions import catalog_decisions, overrule, stored_decisions, untag, update_store
from datahub_joins.catalog.ledger import Ledger
from datahub_joins.catalog.locating import Located, is_gone, survey
from datahub_joins.catalog.missing_tables import create_table
from datahub_joins.catalog.publisher import Member, Publisher, Revision, check_retractions
from datahub_joins.catalog.reconcile import Plan, Wanted, reconcile
from datahub_joins.catalog.records import TableRecord
from datahub_joins.catalog.report import LakeJoinsReport
from datahub_joins.catalog.sealing import SECRET_VARIABLE, Content, Sealer
from datahub_joins.catalog.server import Catalog
from datahub_joins.catalog.writes import Write
from datahub_joins.errors import JoinsError
from datahub_joins.polyjoin.protocol import Encoder
from datahub_joins.progress import Progress
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing
from datahub_joins.scan.profiling import profile_lake
from datahub_joins.store import Store

_MASS_FLAG = "allow_mass_retraction: true"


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
        )
        self._sealer = Sealer(config.secret.get_secret_value() if config.secret else store.secret())
        self.ledger = Ledger(catalog)
        self.records = {record.table: record for record in self.ledger.tables(name)}
        if any(record.secret != self._sealer.fingerprint for record in self.records.values()):
            raise JoinsError(
                f"{SECRET_VARIABLE} is not the secret that this recipe's records were written with. Use that "
                f"one, or start again with `datahub-joins retract --publisher {name}`. Decisions stay."
            )
        self.survey = survey(config, self.publisher.access)
        self.tables = self._choose()
        self.gone = self._gone()
        self._contents = {
            urn: self._sealer.open(self.records[urn]) for urn in self.tables if urn in self.records
        }
        self._profiles: dict[str, TableProfile] = {}
        self._vectors: dict[str, bytes] = {}
        self._created: list[Write] = []

    def _choose(self) -> dict[str, Located]:
        report, listed = self._report, self.survey.tables
        for root in self.survey.empty_roots:
            report.warning(
                title="No tables found", message="Nothing under this path is retracted.", context=root
            )
        if not listed and not self.survey.skipped and not self._config.allow_mass_retraction:
            raise JoinsError(
                f"No table was found in {', '.join(self.survey.empty_roots)}, so nothing was written. "
                f"If the lake is meant to be empty, run once with {_MASS_FLAG}."
            )
        allowed = [located for located in listed if self._config.table_pattern.allowed(located.table.name)]
        report.tables_listed = len(listed) + len(self.survey.skipped)
        report.tables_filtered = len(listed) - len(allowed)
        known = self._catalog.known(located.urn for located in allowed)
        chosen = {}
        for located in allowed:
            # A table that is there but soft-deleted is not missing: somebody removed it.
            absent = "status" not in self._catalog.tables([located.urn])[located.urn]
            if located.urn in known or (absent and self._config.create_missing_tables):
                chosen[located.urn] = located
            else:
                report.tables_not_in_catalog.append(located.urn)
                report.warning(
                    title="Table not in the catalog",
                    message="It is skipped. Ingest it first, or check platform_instance, env, urn_mapping.",
                    context=located.urn,
                    log=False,
                )
        return chosen

    def _gone(self) -> set[str]:
        """Our tables whose files are no more. Being filtered out, unreadable or unlisted is not enough."""
        listed = {located.urn for located in self.survey.tables}
        empty = () if self._config.allow_mass_retraction else [f"{root}/" for root in self.survey.empty_roots]
        return {
            urn
            for urn, record in self.records.items()
            if urn not in listed
            and not f"{record.uri}/".startswith(tuple(empty))
            and is_gone(record.uri, self.publisher.access)
        }

    def _moved(self) -> set[str]:
        """Our URNs of files that are now listed under others, as after a change of urn_mapping."""
        uris = {located.table.uri for located in self.survey.tables}
        urns = {located.urn for located in self.survey.tables}
        skipped = {entry.table for entry in self.survey.skipped}
        return {
            urn
            for urn, r in self.records.items()
            if r.uri in uris and urn not in urns and r.name not in skipped
        }

    def changed(self) -> list[Located]:
        """The tables whose files are not those of their record."""
        return [
            located
            for urn, located in self.tables.items()
            if urn not in self.records or self.records[urn].version != self._sealer.version(located.table)
        ]

    def profile(self) -> None:
        self._profile(self._contents)
        if self._config.create_missing_tables:
            for urn, profile in self._profiles.items():
                self._created += create_table(self._catalog, urn, profile)

    def _profile(self, usable: dict[str, Content]) -> None:
        pattern, report = self._config.column_pattern, self._report
        skipped = tuple(
            entry for entry in self.survey.skipped if self._config.table_pattern.allowed(entry.table)
        )
        run = profile_lake(
            self.publisher.store,
            Listing(tuple(located.table for located in self.tables.values()), skipped),
            access=self.publisher.access,
            keep_column=None if pattern == AllowDenyPattern.allow_all() else partial(_keep_column, pattern),
            known={self.tables[urn].table.name: content.profile for urn, content in usable.items()},
            progress=self.publisher.progress,
        )
        urns = {located.table.name: urn for urn, located in self.tables.items()}
        self._profiles = {urns[profile.name]: profile for profile in run.profiles()}
        report.tables_profiled += len(run.profiled)
        report.tables_unchanged = max(len(self._profiles) - report.tables_profiled, 0)
        report.tables_skipped = len(run.skipped)
        for entry in run.skipped:
            report.warning(
                title="Table skipped",
                message="It could not be read. Its joins stay as they were published.",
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
        usable = {urn: c for urn, c in self._contents.items() if self.records[urn].encoder == encoder.version}
        changed = {located.urn for located in self.changed()} | (self.tables.keys() - usable.keys())
        fuzzy = [join.tables for join in self.ledger.joins.values() if join.matching == "fuzzy"]
        rematched = {urn for tables in fuzzy if tables & changed for urn in tables}
        # Records hold no samples, so an empty store reads the tables to embed or to match again.
        unread = {urn: content for urn, content in usable.items() if urn not in rematched}
        if len(unread) < len(self._contents):
            self._profile(unread)
        restored = [urn for urn in usable.keys() & self._profiles.keys() if self._is_current(urn)]
        store.put("vectors", {self._profiles[urn].name: usable[urn].vectors for urn in restored})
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

    def plan(self, encoder: Encoder | None = None, *, encoder_failed: bool = False) -> Plan:
        config, catalog, ledger, publisher = self._config, self._catalog, self.ledger, self.publisher
        profiles, moved = self._profiles, self._moved()
        decisions = catalog_decisions(catalog, ledger, profiles.keys() | self.gone)
        urns = {profile.name: urn for urn, profile in profiles.items()}
        decisions = overrule(decisions, stored_decisions(publisher.store, urns))
        update_store(publisher.store, catalog, decisions, profiles)

        basis = publisher.basis if config.discover else ""
        records = [self._table_record(urn, basis, encoder.version if encoder else "") for urn in profiles]
        unsettled = {record.table for record in records if record != self.records.get(record.table)}
        if unsettled:
            records[:0] = self._awaiting(self.gone | moved)
        joins = {
            id_: join
            for id_, join in ledger.joins.items()
            if join.tables.isdisjoint(self.gone)
            and not (join.publisher == publisher.name and join.tables & moved)
        }
        if config.discover:
            members = {
                urn: Member(
                    profile, profile.name, self._sealer.version(profile.table), self.tables[urn].sql_name
                )
                for urn, profile in profiles.items()
            }
            revision = Revision(
                publisher,
                joins,
                members,
                is_open=lambda left, right: left in unsettled or right in unsettled,
                encoder=encoder,
                encoder_failed=encoder_failed,
            )
            joins = revision.merge(revision.discover() if unsettled or revision.has_doubts else {})
        if not config.allow_mass_retraction:
            at_stake = [
                join
                for id_, join in ledger.joins.items()
                if id_ not in decisions and (join.publisher == publisher.name or join.tables & self.gone)
            ]
            check_retractions(at_stake, joins, _MASS_FLAG)

        forgotten = [*ledger.records_of(self.gone), *(self.records[urn].urn for urn in sorted(moved))]
        first = [*self._created, *untag(catalog, ledger, decisions)]
        scope = self.tables.keys() | self.records.keys()
        plan = reconcile(
            catalog, ledger, Wanted(scope, joins, decisions, records, forgotten, self.gone | moved, first)
        )
        report = self._report
        report.tables_gone, report.writes = len(self.gone), len(plan.writes)
        report.joins_added, report.joins_updated = len(plan.added), len(plan.updated)
        report.joins_retracted = len(plan.retracted)
        return plan
