"""One run of a recipe, from the listing to the plan of its writes."""

import shlex
from collections.abc import Container, Iterable
from itertools import chain

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import (
    Decisions,
    catalog_decisions,
    local_decisions,
    overrule,
    update_store,
)
from datahub_joins.catalog.publish.missing_tables import create_table
from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher, check_retractions
from datahub_joins.catalog.publish.reconcile import Plan, Wanted, decided, reconcile
from datahub_joins.catalog.publish.revision import Revision, has_columns, known_of
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.publish.watching import Watch
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.inventory import MASS_FLAG, Inventory
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.recipe.table_records import TableRecords
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Write
from datahub_joins.catalog.state.catalog_records import (
    CheckRecord,
    DecisionRecord,
    JoinRecord,
    table_record_urn,
)
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Sealer
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError
from datahub_joins.progress import Progress
from datahub_joins.records.renaming import renamed_side
from datahub_joins.records.specs import JoinSpec, Key, KeyExpression
from datahub_joins.store import Store
from datahub_joins.store.join_patterns import PatternDecision, in_force, latest
from datahub_joins.workspace import Workspace


class RecipeRun:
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
        count_rows: bool = True,
    ) -> None:
        """Without `count_rows`, a table whose size its server does not tell is listed as empty."""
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
        self.sealer = sealer = Sealer(config.secret.get_secret_value() if config.secret else store.secret())
        self.stored = StoredRecords(catalog)
        self.records = {record.table: record for record in self.stored.tables(name)}
        if any(record.secret != sealer.fingerprint for record in self.records.values()):
            raise JoinsError(
                f"{SECRET_VARIABLE} is not the secret that this recipe's records were written with. Use that "
                f"one, or start again with `datahub-joins retract --publisher {shlex.quote(name)}`. "
                "Decisions stay."
            )
        contents = {urn: sealer.open(record) for urn, record in self.records.items()}
        earlier = {urn: content.profile.table for urn, content in contents.items()}
        self.inventory = Inventory(
            config, self.workspace.access, catalog, self.records, earlier, report, count_rows=count_rows
        )
        self.tables = self.inventory.tables
        self.table_records = TableRecords(
            config, self.publisher, sealer, self.inventory, self.records, contents
        )
        self._created: list[Write] = []

    def profile(self) -> None:
        self.table_records.profile(self._report)
        # A table that we created earlier is kept up to date, whatever the setting is now.
        if self._config.create_missing_tables or self._catalog.online:
            for urn, profile in self.table_records.profiles.items():
                self._created += create_table(self._catalog, urn, profile)

    def plan(self, encoder: Encoder | None = None, *, encoder_failed: bool = False) -> Plan:
        catalog, stored, inventory = self._catalog, self.stored, self.inventory
        decisions, patterns = self._decisions(), self._patterns()
        self.workspace.store.put_patterns(patterns)
        joins, retractable = self.published_joins(decisions)
        tables, unread = self.table_records.lake_tables(), set()
        if self._config.discover:
            known = known_of(catalog if self._config.read_usage else Catalog(None), tables)
            fuzzy = stored.fuzzy_specs()
            revision = Revision(self.publisher, tables, known, fuzzy, encoder, encoder_failed=encoder_failed)
            joins, unread = revision.merge(joins), revision.unread
            self._report.note_usage(revision.query_counts, known.warnings)
        else:  # This recipe no longer checks its joins, so `backfill` takes them over.
            own = [join for join in joins.values() if join.publisher == self.publisher.name]
            joins |= {join.id: replace(join, publisher=BACKFILL) for join in own}
        self.check_retractions(retractable, joins)
        watch = Watch(
            *(self.publisher, tables, unread, decisions),
            published={id_: join for id_, join in stored.joins.items() if not self._is_withdrawn(join)},
            checked={id_: check for id_, check in stored.checks.items() if not self._is_withdrawn(check)},
            live=joins,
            gone=inventory.gone,
            moved=inventory.moved,
        )
        changes, checks = watch.with_store(online=catalog.online)
        own_checks = [each for each in checks.values() if each.publisher == self.publisher.name]
        self._report.note_changes(changes, own_checks, self.table_records.stale)
        self._warn_of_faults()

        records = self.table_records.wanted()
        wanted = Wanted(
            scope=self.tables.keys() | self.records.keys(),
            joins=joins,
            decisions=decisions,
            tables=[record for urn, record in records.items() if urn not in inventory.dropped],
            forgotten=[
                *chain(*stored.records_of(inventory.gone).values()),
                *(self.records[urn].urn for urn in sorted(inventory.moved)),
            ],
            gone=inventory.dropped,
            created=self._created,
            checks=checks,
            patterns=patterns,
        )
        plan, report = reconcile(catalog, stored, wanted), self._report
        report.tables_gone, report.writes = len(inventory.gone), len(plan.writes)
        report.joins_added, report.joins_updated = len(plan.added), len(plan.updated)
        report.joins_retracted = len(plan.retracted)
        return plan

    def _warn_of_faults(self) -> None:
        profiled = {profile.name for profile in self.table_records.profiles.values()}
        for name, cause in sorted(self.workspace.databases.faults.items()):
            if name in profiled:  # The others have been reported as skipped.
                self._report.warning(
                    title="Joins not measured",
                    message="The table's published joins stay, and its new ones are estimates.",
                    context=f"{name}: {cause}",
                )

    def published_joins(self, decisions: Decisions) -> tuple[dict[str, JoinRecord], list[JoinRecord]]:
        """The published joins that may stay, and those whose loss would count towards a mass retraction."""
        allowed = decided(self.stored.joins, decisions, in_force(self._patterns()))
        staying, retractable = {}, []
        for id_, join in self.stored.joins.items():
            if id_ not in allowed or self._is_withdrawn(join):
                continue
            # The joins among a recipe's tables are its own, though `backfill` had them while discovery was off.
            if self._config.discover and join.publisher == BACKFILL and join.tables <= self.tables.keys():
                join = replace(join, publisher=self.publisher.name)
            if join.publisher == self.publisher.name or join.tables & self.inventory.gone:
                retractable.append(join)
                if join.tables & self.inventory.dropped:
                    continue
            staying[id_] = join
        return staying, retractable

    def check_retractions(self, retractable: list[JoinRecord], staying: Container[str]) -> None:
        if not self._config.allow_mass_retraction:
            check_retractions(retractable, staying, MASS_FLAG)

    def _is_withdrawn(self, join: JoinRecord | CheckRecord) -> bool:
        """Whether the join shows a name that must go: a denied or renamed column's, or a merged table's."""
        for key in (join.left.key, join.right.key):
            if key.table in self.inventory.merged or self._is_renamed(key):
                return True
            denied = any(self.table_records.denies(key.table, column) for column in key.columns)
            # Another recipe that reads the same table keeps its own joins on the column.
            if denied and (join.publisher == self.publisher.name or self._is_sole_reader(key.table)):
                return True
        return False

    def _is_renamed(self, key: Key) -> bool:
        return any(column in self.table_records.renamed.get(key.table, ()) for column in key.columns)

    def _is_sole_reader(self, table: str) -> bool:
        return self.stored.records_of([table])[table] == [table_record_urn(table, self.publisher.name)]

    def _patterns(self) -> list[PatternDecision]:
        return latest([*self.stored.patterns, *self.workspace.store.patterns()])

    def _decisions(self) -> Decisions:
        """Those of the catalog and of the store, under today's names. The store gets the ones that it lacks."""
        store, profiles = self.workspace.store, self.table_records.profiles | self.table_records.stale
        recorded = catalog_decisions(self._catalog, self.stored, self.records.keys() | profiles.keys())
        decisions = {id_: each for id_, each in recorded.items() if not self._is_outdated(each)}
        carried = self._carried_over(recorded.values())
        decisions = overrule(decisions, (each for each in carried if not self._shows_denied_values(each)))

        # The store may name a column that has since been denied or withheld, which the catalog must not get.
        local = local_decisions(store, {profile.name: urn for urn, profile in profiles.items()})
        local = [
            each
            for each in self._carried_over(local)
            if all(has_columns(profiles[key.table], key) for key in (each.left, each.right))
        ]
        decisions = overrule(decisions, local)
        update_store(store, self._catalog, decisions, profiles)
        return decisions

    def _is_outdated(self, decision: DecisionRecord) -> bool:
        """Whether its record must go, because a name in it may be a value."""
        return self._shows_denied_values(decision) or any(
            self._is_renamed(key) or (key.table in self.inventory.merged and self._is_sole_reader(key.table))
            for key in (decision.left, decision.right)
        )

    def _shows_denied_values(self, decision: DecisionRecord) -> bool:
        """A prefix, a JSON field and a type label all come from a column's cells."""
        for side in (decision.subject.left, decision.subject.right):
            quoted = [
                operand.column for operand in side.operands if any(t.argument for t in operand.transforms)
            ]
            quoted += [side.condition.column] if side.condition else []
            if any(self.table_records.denies(side.table, column) for column in quoted):
                return self._is_sole_reader(side.table)
        return False

    def _carried_over(self, decisions: Iterable[DecisionRecord]) -> list[DecisionRecord]:
        """The decisions, said of their tables' and columns' new names. The latest comes last."""
        urns = self.inventory.moved | self.inventory.merged

        def current(side: KeyExpression) -> KeyExpression:
            columns = self.table_records.renamed.get(side.table, {})
            return renamed_side(side, urns.get(side.table, side.table), columns)

        carried = []
        for each in sorted(decisions, key=lambda each: each.decided_at):
            left, right = current(each.subject.left), current(each.subject.right)
            if left != right:
                carried.append(DecisionRecord.on(JoinSpec(left, right), each.verdict, each.decided_at))
        return carried
