"""Joins across recipes, found from the records in the catalog."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import Decisions, catalog_decisions, update_store
from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher, check_retractions
from datahub_joins.catalog.publish.reconcile import Plan, Wanted, decided, reconcile
from datahub_joins.catalog.publish.revision import LakeTable, Revision, known_of
from datahub_joins.catalog.publish.stored_records import StoredRecords
from datahub_joins.catalog.publish.watching import Watch
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.state.catalog_records import JoinRecord, TableRecord, environment_of
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Content, Sealer
from datahub_joins.databases.listing_again import list_again
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.encoder.sidecar.client import SidecarError
from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.lake import find_tables, table_at
from datahub_joins.pipeline.planning import limit_if_metered
from datahub_joins.records.levels import Change
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Skipped, Table
from datahub_joins.storage.access import Access
from datahub_joins.store.join_patterns import in_force
from datahub_joins.wording.level_words import broken_in_words

_LISTING_THREADS = 16


@dataclass
class Backfill:
    """A recipe publishes the joins among its own tables. This ranks all tables, and publishes the other joins."""

    catalog: Catalog
    publisher: Publisher
    sealer: Sealer
    keep: Callable[[TableRecord], bool]
    connect: Callable[[], AbstractContextManager[Encoder]] | None
    measure: bool = True
    allow_mass_retraction: bool = False
    read_usage: bool = True
    warnings: list[str] = field(default_factory=list)
    table_count: int = 0
    changes: list[Change] = field(default_factory=list)

    def plan(self) -> Plan:
        catalog, store = self.catalog, self.publisher.workspace.store
        stored = StoredRecords(catalog)
        records = stored.tables()
        chosen = [record for record in self._readable(records) if self.keep(record)]
        known = catalog.known(record.table for record in chosen)
        opened = [(record, self.sealer.open(record)) for record in chosen if record.table in known]
        opened.sort(key=lambda pair: (pair[1].profile.profiled_at, pair[0].publisher))
        newest = {record.table: (record, content) for record, content in opened}
        self.table_count = len(newest)
        recipes = defaultdict(set)
        for record in records:
            recipes[record.table].update([record.publisher] if record.discovers else [])
        if newest and set.intersection(*(recipes[urn] for urn in newest)):
            self.warnings.append(
                "One recipe holds all of these tables and finds their joins, so backfill only restores what "
                "is missing. To leave discovery to backfill, set `discover: false` in the recipe."
            )
        tables = self._lake_tables(newest, recipes)

        decisions = catalog_decisions(catalog, stored, tables)
        # This store is only a cache: the decisions of an earlier catalog must not come back from it.
        store.forget_decisions([decision.id for decision in store.decisions()])
        update_store(store, catalog, decisions, {urn: table.profile for urn, table in tables.items()})
        cached = {content.profile.fingerprint: content.cached for _, content in newest.values()}
        self.publisher.workspace.cache.drop_other_tables(cached.keys())
        self.publisher.workspace.cache.restore(cached)

        recorded = {record.table for record in records}
        patterns = in_force(stored.patterns)
        allowed = [join for join in stored.joins.values() if not _is_forbidden(join, decisions)]
        published = {
            join.id: join for join in allowed if join.publisher != BACKFILL or join.tables <= recorded
        }

        encoders = {record.encoder for record, _ in newest.values()} - {""}
        revision = self._revision(tables, stored, encoders)
        joins = decided(revision.merge(published), decisions, patterns)
        self.warnings += filter(None, [revision.query_counts.shortfall()])
        # Each cause is said once, with one of the tables that it affects.
        faults = {cause: name for name, cause in sorted(self.publisher.workspace.databases.faults.items())}
        self.warnings += [
            f"Published joins stay for tables such as {name}: {cause}." for cause, name in faults.items()
        ]
        if unread := sorted(
            tables[urn].name for urn in revision.unread if tables[urn].profile.table.in_reach
        ):
            self.warnings.append(
                f"{len(unread)} of the tables, such as {unread[0]}, could not be read. "
                "The next run tries their joins again."
            )
        if not self.allow_mass_retraction:
            own = [join for join in allowed if join.publisher == BACKFILL and join.id not in decisions]
            check_retractions(own, joins, "--allow-mass-retraction")
        scope = {record.table for record in records if self.keep(record)}
        gone = {
            table
            for records in (stored.joins, stored.checks)
            for each in records.values()
            for table in each.tables
        } - recorded
        watch = Watch(
            self.publisher, tables, revision.unread, decisions, stored.joins, stored.checks, joins, gone
        )
        self.changes, checks = watch.changes(), watch.checks()
        if broken := [
            c.check for c in checks.values() if (c.publisher, c.check.status) == (BACKFILL, "broken")
        ]:
            self.warnings.append(broken_in_words(broken))
        return reconcile(catalog, stored, Wanted(scope, joins, decisions, checks=checks))

    def _readable(self, records: list[TableRecord]) -> list[TableRecord]:
        if not records:
            raise JoinsError(
                "The catalog holds no table records. Run a recipe with the lake-joins source first."
            )
        readable = [record for record in records if record.secret == self.sealer.fingerprint]
        others = ", ".join(sorted({r.publisher for r in records if r.secret != self.sealer.fingerprint}))
        if not readable:
            raise JoinsError(
                f"{SECRET_VARIABLE} is not the secret that the catalog's records were written with. "
                f"Set it to the one that these recipes use: {others}."
            )
        if others:
            self.warnings.append(f"These recipes use another {SECRET_VARIABLE}, and are left out: {others}.")
        return readable

    def _lake_tables(
        self, newest: Mapping[str, tuple[TableRecord, Content]], recipes: Mapping[str, set[str]]
    ) -> dict[str, LakeTable]:
        workspace = self.publisher.workspace
        recorded = [content.profile.table for _, content in newest.values()] if self.measure else []
        in_databases, faults = _in_databases(recorded, workspace.access)
        limit_if_metered(workspace.budget, in_databases.values())
        with ThreadPoolExecutor(_LISTING_THREADS) as pool:
            profiles = list(pool.map(lambda pair: self._with_files(in_databases, *pair), newest.values()))
        tables: dict[str, LakeTable] = {}
        taken = set()
        for (record, content), profile in zip(newest.values(), profiles, strict=True):
            name = f"{_folder(record, profile.table)}/{record.name}"
            name = record.table if name in taken else name
            taken.add(name)
            if record.uri in faults:
                workspace.databases.faults[name] = faults[record.uri]
            profile = replace(profile, table=replace(profile.table, name=name))
            tables[record.table] = LakeTable(
                profile, record.name, record.version, content.sql_name, sorted(recipes[record.table])
            )
        unread = sum(not profile.table.in_reach for profile in profiles)
        if unread and self.measure:
            self.warnings.append(
                f"{unread:,} of {len(profiles):,} tables are out of reach, or have changed since their "
                "recipe ran. New joins of theirs are labelled as estimates."
            )
        return tables

    def _with_files(
        self, in_databases: Mapping[str, Table], record: TableRecord, content: Content
    ) -> TableProfile:
        """The profile with its files, if they can be listed and are still those that were profiled."""
        profile, access = content.profile, self.publisher.workspace.access
        if profile.table.database:
            table = in_databases.get(record.uri)
            return replace(profile, table=table) if table else profile

        def candidates() -> Iterator[Table]:
            with suppress(JoinsError, OSError):
                yield table_at(record.uri, access, format=profile.table.format)
            with suppress(JoinsError, OSError):  # The table may be one of several in its folder.
                yield from find_tables(record.uri, access).tables

        for listed in candidates() if self.measure else ():
            table = replace(profile.table, files=listed.files, in_reach=True)
            if self.sealer.version(table) == record.version:
                return replace(profile, table=table)
        return profile

    def _revision(
        self, tables: Mapping[str, LakeTable], stored: StoredRecords, encoders: set[str]
    ) -> Revision:
        """`encoders` names those behind the records' vectors."""
        known = known_of(self.catalog if self.read_usage else Catalog(None), tables)
        self.warnings += known.warnings
        revision = partial(Revision, self.publisher, tables, known, stored.fuzzy_specs())
        if not self.connect or not encoders or not self.measure:
            return revision()
        try:
            with self.connect() as encoder:
                if others := encoders - {encoder.version}:
                    raise SidecarError(
                        f"Some records hold vectors of {', '.join(sorted(others))}, and this encoder is "
                        f"{encoder.version}. Give the recipes and backfill one encoder."
                    )
                return revision(encoder)
        except (SidecarError, MissingExtra) as error:
            self.warnings.append(f"Fuzzy joins stay as they were. {error}")
        return revision(encoder_failed=True)


def _in_databases(recorded: list[Table], access: Access) -> tuple[dict[str, Table], dict[str, str]]:
    """By URI, the databases' tables that can be read, and for each of the others the cause.

    A database in use has always changed since its recipe ran, so a table only needs to have the same columns.
    """
    old = {table.uri: replace(table, name=table.uri) for table in recorded if table.database}
    readable, causes = {}, {}
    for uri, new in list_again(old.values(), access).items():
        if isinstance(new, Table) and new.logged_columns == old[uri].logged_columns:
            readable[uri] = new
        else:
            causes[uri] = new.cause if isinstance(new, Skipped) else "it is gone, or its columns have changed"
    return readable, causes


def _is_forbidden(join: JoinRecord, decisions: Decisions) -> bool:
    """Version 0.1.0 suggested joins across environments. They go, whatever this run can read or is told to skip."""
    suggested = (join.publisher, join.origin) == (BACKFILL, "inferred") and join.id not in decisions
    return suggested and join.crosses_environments


def _folder(record: TableRecord, table: Table) -> str:
    """The ranker trusts near neighbours more, so each lake gets a folder of its own in each environment."""
    lake = record.uri.rpartition("://")[2].rpartition(record.name)[0].strip("/").replace("/", "-")
    lake = table.database.dialect if table.database else lake  # Its names start with the database's.
    environment = environment_of(record.table)
    return lake if environment == "PROD" else f"{lake}-{environment}"
