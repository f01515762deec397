"""One run of a recipe, which the source and the transformer share."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import (
    Decisions,
    catalog_decisions,
    moved_decisions,
    overrule,
    stored_decisions,
    untag,
    update_store,
)
from datahub_joins.catalog.publish.missing_tables import create_table
from datahub_joins.catalog.publish.pages import remove_pages
from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher, check_retractions
from datahub_joins.catalog.publish.reconcile import Plan, Wanted, reconcile
from datahub_joins.catalog.publish.revision import Revision
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.inventory import MASS_FLAG, Inventory
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.recipe.table_records import Profiling
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Write
from datahub_joins.catalog.state.catalog_records import JoinRecord, TableRecord, table_record_urn
from datahub_joins.catalog.state.ledger import Ledger
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError
from datahub_joins.progress import Progress
from datahub_joins.store import Store

Joins = dict[str, JoinRecord]


class Run:
    """Once made, it has listed the lake and read our records. Then come `profile` and `plan`."""

    def __init__(
        self,
        config: LakeJoinsConfig,
        name: str,
        catalog: Catalog,
        store: Store,
        report: LakeJoinsReport,
        progress: Progress,
        *,
        dry_run: bool,
    ) -> None:
        if name == BACKFILL:
            raise JoinsError(
                f"`{BACKFILL}` publishes under that name. Give the recipe another pipeline_name."
            )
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
            dry_run=dry_run,
        )
        sealer = Sealer(config.secret.get_secret_value() if config.secret else store.secret())
        self.ledger = Ledger(catalog)
        self.records = {record.table: record for record in self.ledger.tables(name)}
        if any(record.secret != sealer.fingerprint for record in self.records.values()):
            raise JoinsError(
                f"{SECRET_VARIABLE} is not the secret that this recipe's records were written with. Use that "
                f"one, or start again with `datahub-joins retract --publisher {shlex.quote(name)}`. "
                "Decisions stay."
            )
        self.inventory = Inventory(config, self.publisher.access, catalog, self.records, report)
        self.tables = self.inventory.tables
        self.profiling = Profiling(config, self.publisher, sealer, self.inventory, self.records, report)
        self._dropped = self.inventory.gone | self.inventory.moved.keys()
        self._created: list[Write] = []

    def profile(self) -> None:
        self.profiling.profile(self.ledger.joins.values())
        # A table that we created earlier is kept up to date, whatever the setting is now.
        if self._config.create_missing_tables or self._catalog.online:
            for urn, profile in self.profiling.profiles.items():
                self._created += create_table(self._catalog, urn, profile)

    def plan(self, encoder: Encoder | None = None, *, encoder_failed: bool = False) -> Plan:
        config, catalog, ledger, publisher = self._config, self._catalog, self.ledger, self.publisher
        gone, moved = self.inventory.gone, self.inventory.moved
        decisions = self._decisions()
        rejected = {id_ for id_, decision in decisions.items() if decision.verdict == "rejected"}
        allowed = {
            id_: join
            for id_, join in ledger.joins.items()
            if id_ not in rejected and not self._is_denied(join)
        }
        at_stake = {
            id_: join
            for id_, join in allowed.items()
            if join.publisher == publisher.name or join.tables & gone
        }
        joins = {
            id_: join
            for id_, join in allowed.items()
            if not (id_ in at_stake and join.tables & self._dropped)
        }
        basis, model = publisher.basis if config.discover else "", encoder.version if encoder else ""
        records = {urn: self.profiling.record(urn, basis, model) for urn in self.profiling.profiles}
        unsettled = {urn for urn, record in records.items() if record != self.records.get(urn)}
        changes = [records[urn] for urn in unsettled]
        # Deleted by hand, retracted with another publisher, or gone with a partner that may have a rival.
        vanished = {
            id_: (urn, partner)
            for urn, record in self.records.items()
            for id_, partner in record.joins.items()
            if id_ not in joins and id_ not in rejected
        }
        if config.discover:
            absent = self.records.keys() - records.keys() - self._dropped
            due = {id_: pair for id_, pair in vanished.items() if absent.isdisjoint(pair)}
            self.profiling.read_in_full(
                urn for pair in due.values() if self._dropped.isdisjoint(pair) for urn in pair
            )
            unsettled |= {pair[0] for pair in due.values()}
            joins, found = self._revise(joins, unsettled, encoder, encoder_failed)
            # Without its partner or the encoder, not finding a vanished join means nothing.
            kept = joins.keys() | rejected | (vanished.keys() - (set() if encoder_failed else due.keys()))
            own = (join for join in joins.values() if join.publisher == publisher.name)
            records = _noting(records, [*found.values(), *own], kept)
        else:  # Or nobody would ever retract them.
            joins |= {id_: replace(joins[id_], publisher=BACKFILL) for id_ in at_stake.keys() & joins.keys()}
            records = _noting(records, (), ())
        if not config.allow_mass_retraction:
            check_retractions(at_stake.values(), joins, MASS_FLAG)

        stray = {id_: pair for id_, pair in vanished.items() if id_ not in joins and id_ not in ledger.joins}
        wanted = Wanted(
            scope=self.tables.keys() | self.records.keys(),
            joins=joins,
            decisions=decisions,
            tables=[
                *self._awaiting(changes),
                *(r for urn, r in records.items() if urn in self.profiling.profiles),
            ],
            forgotten=[
                *chain(*ledger.records_of(gone).values()),
                *(self.records[urn].urn for urn in sorted(moved)),
            ],
            gone=self._dropped,
            first=[*self._created, *untag(catalog, ledger, decisions), *remove_pages(catalog, stray)],
        )
        plan, report = reconcile(catalog, ledger, wanted), self._report
        report.tables_gone, report.writes = len(gone), len(plan.writes)
        report.joins_added, report.joins_updated = len(plan.added), len(plan.updated)
        report.joins_retracted = len(plan.retracted)
        return plan

    def _is_denied(self, join: JoinRecord) -> bool:
        """A denied column takes its joins with it. Another recipe that reads the same table keeps its own."""
        denying = [
            end.table
            for end in (join.left, join.right)
            if any(self.profiling.denies(end.table, column.name) for column in end.columns)
        ]
        return any(
            join.publisher == self.publisher.name
            or self.ledger.records_of([table])[table] == [table_record_urn(table, self.publisher.name)]
            for table in denying
        )

    def _decisions(self) -> Decisions:
        """Those of the catalog and of the store, which gets the ones that it lacks."""
        store, profiling = self.publisher.store, self.profiling
        decisions = catalog_decisions(
            self._catalog, self.ledger, self.records.keys() | profiling.profiles.keys()
        )
        decisions = overrule(decisions, moved_decisions(decisions, self.inventory.moved))
        urns = {located.table.name: urn for urn, located in self.tables.items()}
        decisions = overrule(decisions, stored_decisions(store, urns))
        update_store(store, self._catalog, decisions, profiling.profiles | profiling.waiting)
        return decisions

    def _awaiting(self, unsettled: Iterable[TableRecord]) -> list[TableRecord]:
        """The records of the tables that sit this run out. They have not met its changes, so they become unsettled."""
        absent = self.records.keys() - self.profiling.profiles.keys() - self._dropped
        records = [self.profiling.redacted.get(urn, self.records[urn]) for urn in sorted(absent)]
        # A return is no change, or two sets of tables that take turns would never come to rest.
        if all(_marked(record) == self.records.get(record.table) for record in unsettled):
            return records
        return list(map(_marked, records))

    def _revise(
        self, published: Joins, unsettled: set[str], encoder: Encoder | None, encoder_failed: bool
    ) -> tuple[Joins, Joins]:
        """The joins that should be live, and those that discovery found."""
        revision = Revision(
            self.publisher,
            published,
            self.profiling.members(),
            is_open=lambda left, right: left in unsettled or right in unsettled,
            encoder=encoder,
            encoder_failed=encoder_failed,
        )
        found = revision.discover() if unsettled or revision.has_doubts else {}
        joins = revision.merge(found)
        # Records tell less than full profiles do, so no join is given up on their word alone.
        lost = [
            old
            for id_, old in published.items()
            if id_ not in joins or old.matching == "fuzzy" != joins[id_].matching
        ]
        if self.profiling.read_in_full(table for join in lost for table in join.tables):
            return self._revise(published, unsettled, encoder, encoder_failed)
        return joins, found


def _marked(record: TableRecord) -> TableRecord:
    return replace(record, basis=f"{record.basis.removesuffix('?')}?") if record.basis else record


def _noting(
    records: Mapping[str, TableRecord], found: Iterable[JoinRecord], kept: Collection[str]
) -> dict[str, TableRecord]:
    """The records with the joins that were found from their tables, now or before, and are to be kept."""
    partners = {urn: dict(record.joins) for urn, record in records.items()}
    for join in found:
        partners.get(join.left.table, {})[join.id] = join.right.table
    return {
        urn: replace(
            record, joins={id_: table for id_, table in sorted(partners[urn].items()) if id_ in kept}
        )
        for urn, record in records.items()
    }
