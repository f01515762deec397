"""One run of a recipe, which the source and the transformer share."""

import shlex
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
from datahub_joins.catalog.publish.ledger import Ledger
from datahub_joins.catalog.publish.missing_tables import create_table
from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher, check_retractions
from datahub_joins.catalog.publish.reconcile import Plan, Wanted, reconcile
from datahub_joins.catalog.publish.revision import Revision
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.inventory import MASS_FLAG, Inventory
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.recipe.table_records import TableRecords
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Write
from datahub_joins.catalog.state.catalog_records import JoinRecord, table_record_urn
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError
from datahub_joins.progress import Progress
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace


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
        self.workspace = Workspace(
            store,
            config.access(),
            retrained_models=config.models,
            budget=config.budget(),
            scheduler=config.dask_scheduler,
            progress=progress,
            crosswalks=config.crosswalks,
            dry_run=dry_run,
        )
        self.publisher = Publisher(
            name, self.workspace, config.min_confidence, config.display, config.sql_dialect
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
        self.inventory = Inventory(config, self.workspace.access, catalog, self.records, report)
        self.tables = self.inventory.tables
        self.profiling = TableRecords(config, self.publisher, sealer, self.inventory, self.records)
        self._dropped = self.inventory.dropped
        self._created: list[Write] = []

    def profile(self) -> None:
        self.profiling.profile(self._report)
        # A table that we created earlier is kept up to date, whatever the setting is now.
        if self._config.create_missing_tables or self._catalog.online:
            for urn, profile in self.profiling.profiles.items():
                self._created += create_table(self._catalog, urn, profile)

    def embed(self, encoder: Encoder) -> None:
        """Put each table's key vectors in the cache, from where they go to its record."""
        from datahub_joins.discover.index.key_vectors import embed_tables
        from datahub_joins.discover.table_values import TableValues

        values = TableValues(self.workspace, self.profiling.profiles.values())
        self._report.tables_with_vectors = len(embed_tables(self.workspace, values, encoder))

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
        if config.discover:
            revision = Revision(publisher, self.profiling.members(), encoder, encoder_failed=encoder_failed)
            joins = revision.merge(joins)
        else:  # Or nobody would ever retract them.
            joins |= {id_: replace(joins[id_], publisher=BACKFILL) for id_ in at_stake.keys() & joins.keys()}
        if not config.allow_mass_retraction:
            check_retractions(at_stake.values(), joins, MASS_FLAG)

        records = self.profiling.wanted(encoder.version if encoder else "")
        wanted = Wanted(
            scope=self.tables.keys() | self.records.keys(),
            joins=joins,
            decisions=decisions,
            tables=[record for urn, record in records.items() if urn not in self._dropped],
            forgotten=[
                *chain(*ledger.records_of(gone).values()),
                *(self.records[urn].urn for urn in sorted(moved)),
            ],
            gone=self._dropped,
            first=[*self._created, *untag(catalog, ledger, decisions)],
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
        store, profiling = self.workspace.store, self.profiling
        decisions = catalog_decisions(
            self._catalog, self.ledger, self.records.keys() | profiling.profiles.keys()
        )
        decisions = overrule(decisions, moved_decisions(decisions, self.inventory.moved))
        urns = {located.table.name: urn for urn, located in self.tables.items()}
        decisions = overrule(decisions, stored_decisions(store, urns))
        update_store(store, self._catalog, decisions, profiling.profiles | profiling.stale)
        return decisions
