"""A recipe's profiles, from its records where those are current and else from the data; and its new records."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from datahub.configuration.common import AllowDenyPattern
from msgspec.structs import replace

from datahub_joins.catalog.publish.publisher import Publisher
from datahub_joins.catalog.publish.revision import LakeTable
from datahub_joins.catalog.recipe.allow_deny import allows
from datahub_joins.catalog.recipe.config import LakeJoinsConfig
from datahub_joins.catalog.recipe.inventory import Inventory, names_among
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.state.catalog_records import TableRecord
from datahub_joins.catalog.state.sealing import VECTORS, Content, Sealer, content_of
from datahub_joins.pipeline.planning import PlannedRead, plan_reading
from datahub_joins.pipeline.profiling import profile_lake
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Listing
from datahub_joins.storage.access import is_under

_POSITIONAL_NAME = re.compile(r"field\d+_*")


def _keep_column(
    pattern: AllowDenyPattern, names: Mapping[str, Sequence[str]], table: str, column: str
) -> bool:
    return allows(pattern, [f"{name}.{column}" for name in names.get(table, [table])])


class TableRecords:
    """Every mapping here has the tables' URNs as its keys."""

    def __init__(
        self,
        config: LakeJoinsConfig,
        publisher: Publisher,
        sealer: Sealer,
        inventory: Inventory,
        records: Mapping[str, TableRecord],
        published: Mapping[str, Content],
    ) -> None:
        self._config, self._publisher, self._sealer = config, publisher, sealer
        self._workspace, self._tables, self._records = publisher.workspace, inventory.tables, records
        self._inventory, self.published = inventory, published
        self._listing = Listing(tuple(located.table for located in self._tables.values()), inventory.skipped)
        tables = (*(content.profile.table for content in published.values()), *self._listing.tables)
        names = {table.name: config.names_of(table) for table in tables if table.database}
        pattern = config.column_pattern
        self._keep_column = None if pattern.is_allow_all() else partial(_keep_column, pattern, names)
        self._contents = {urn: self._redacted(urn, content) for urn, content in published.items()}
        self.profiles: dict[str, TableProfile] = {}
        self.stale: dict[str, TableProfile] = {}
        """The last profiles of the tables that are unreadable or wait for a later run. They still take part."""
        self.renamed: dict[str, dict[str, str]] = {}
        """The new name of each column that has lost its name to its position since its record, or the reverse."""

    def denies(self, urn: str, column: str) -> bool:
        """Whether `column_pattern` denies this column. It says nothing of another recipe's tables."""
        located, record = self._tables.get(urn), self._records.get(urn)
        name = located.table.name if located else record.name if record else None
        return name is not None and self._keep_column is not None and not self._keep_column(name, column)

    def _redacted(self, urn: str, content: Content) -> Content:
        """A table that this run cannot read must lose its denied columns too, or `backfill` would join on them."""
        profile = content.profile
        if not (denied := {column.name for column in profile.columns if self.denies(urn, column.name)}):
            return content
        profile = replace(
            profile,
            # No version of the table has this fingerprint, so it is read again when it can be.
            fingerprint=f"redacted {profile.fingerprint}",
            columns=tuple(column for column in profile.columns if column.name not in denied),
            derived=tuple(
                column
                for column in profile.derived
                if column.derivation and denied.isdisjoint(column.derivation.expression.columns)
            ),
            keys=tuple(key for key in profile.keys if denied.isdisjoint(key)),
            excluded=(*profile.excluded, *sorted(denied)),
        )
        return replace(content, profile=profile, cached={})

    def _known(self) -> dict[str, TableProfile]:
        contents = ((located, self._contents.get(urn)) for urn, located in self._tables.items())
        return {
            located.table.name: content.profile for located, content in contents if content and content.whole
        }

    def reading(self) -> list[PlannedRead]:
        """What `profile` would read."""
        stored = {profile.name: profile for profile in self._workspace.store.profiles()}
        source, budget = self._workspace.source, self._config.budget()
        return plan_reading(source, self._listing, stored, budget, self._keep_column, self._known())

    def outdated(self, steps: Iterable[PlannedRead]) -> set[str]:
        """The URNs of the tables that would get a new record. The store may have a profile that the catalog lacks."""
        published = {content.profile.fingerprint for content in self.published.values()}
        names = {
            step.table.name
            for step in steps
            if step.action in ("read", "sample")
            or (step.action == "unchanged" and step.earlier and step.earlier.fingerprint not in published)
        }
        return {urn for urn, located in self._tables.items() if located.table.name in names}

    def profile(self, report: LakeJoinsReport) -> None:
        run = profile_lake(self._workspace, self._listing, keep_column=self._keep_column, known=self._known())
        urns = {located.table.name: urn for urn, located in self._tables.items()}
        waiting = set(run.waiting)
        self.profiles = {urns[each.name]: each for each in run.profiles() if each.name not in waiting}
        unread = waiting | names_among(run.skipped, (record.name for record in self._records.values()))
        dropped, empty = self._inventory.dropped, self._inventory.survey.empty_roots
        # These come from the records, because the SQL in the store's profiles may name partitions.
        self.stale = {
            urn: self._contents[urn].profile
            for urn, record in self._records.items()
            if urn not in dropped
            and urn not in self.profiles
            and (record.name in unread or any(is_under(record.uri, root) for root in empty))
        }
        for urn in self.profiles.keys() & self._contents.keys():
            self.renamed[urn] = _renamed_columns(self._contents[urn].profile, self.profiles[urn])
        current = {profile.fingerprint for profile in (self.profiles | self.stale).values()}
        cached = {content.profile.fingerprint: content.cached for content in self._contents.values()}
        self._workspace.cache.restore({table: cached[table] for table in current & cached.keys()})

        report.tables_profiled, report.tables_unchanged = len(run.profiled), len(run.unchanged)
        report.tables_waiting, report.tables_skipped = len(run.waiting), len(run.skipped)
        for entry in run.skipped:
            report.warning(
                title="Table skipped",
                message="It was not read. Its joins stay as they were published.",
                context=f"{entry.table}: {entry.cause}",
            )
        for name in run.profiled:
            for note in self.profiles[urns[name]].notes:
                report.reader_notes.append(f"{name}: {note}")

    def lake_tables(self) -> dict[str, LakeTable]:
        tables = {}
        for urn, profile in self.stale.items():
            version, sql_name = self._records[urn].version, self._contents[urn].sql_name
            tables[urn] = LakeTable(profile, profile.name, version, sql_name, stale=True)
        for urn, profile in self.profiles.items():
            version, sql_name = self._sealer.version(profile.table), self._tables[urn].sql_name
            tables[urn] = LakeTable(profile, profile.name, version, sql_name)
        return tables

    def wanted(self) -> dict[str, TableRecord]:
        """All of this recipe's records as the source leaves them. Each carries its table's share of the cache.

        An unchanged table keeps its vectors. New ones come from the transformer alone.
        """
        wanted = {
            urn: replace(record, sealed=self._sealed(urn, self._contents[urn]))
            for urn, record in self._records.items()
        }
        cached = self._workspace.cache.shareable()
        for urn, profile in self.profiles.items():
            old = self._contents.get(urn)
            unchanged = old is not None and old.profile.fingerprint == profile.fingerprint
            if old and unchanged:  # Two machines' profiles of one table differ in their dates alone.
                profile = replace(profile, profiled_at=old.profile.profiled_at)
            own = {
                stage: each for stage, each in cached.get(profile.fingerprint, {}).items() if stage != VECTORS
            }
            content = content_of(profile, self._tables[urn].sql_name, own)
            if old and unchanged and VECTORS in old.cached:
                content = replace(content, cached=content.cached | {VECTORS: old.cached[VECTORS]})
            wanted[urn] = TableRecord(
                table=urn,
                publisher=self._publisher.name,
                name=profile.name,
                uri=profile.table.uri,
                secret=self._sealer.fingerprint,
                version=self._sealer.version(profile.table),
                discovers=self._config.discover,
                encoder=self._records[urn].encoder if unchanged else "",
                sealed=self._sealed(urn, content),
            )
        return wanted

    def _sealed(self, urn: str, content: Content) -> bytes:
        if content == self.published.get(urn):
            return self._records[urn].sealed
        return self._sealer.seal(urn, content)


def _renamed_columns(before: TableProfile, after: TableProfile) -> dict[str, str]:
    if len(before.columns) != len(after.columns):
        return {}
    names = {column.name for column in after.columns}
    return {
        old.name: new.name
        for old, new in zip(before.columns, after.columns, strict=True)
        if old.name not in names and any(map(_POSITIONAL_NAME.fullmatch, (old.name, new.name)))
    }
