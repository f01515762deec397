"""Our records as the catalog holds them now."""

from collections import defaultdict
from collections.abc import Iterable

from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import Write, is_removed
from datahub_joins.catalog.state.catalog_records import (
    FORMER_TABLES_URN,
    JOURNAL_URN,
    PATTERNS_URN,
    CheckRecord,
    DecisionRecord,
    FormerTables,
    JoinRecord,
    Journal,
    Patterns,
    Record,
    TableRecord,
    digest,
    from_aspect,
    record_key,
    record_kind,
    record_urn,
    to_aspect,
)
from datahub_joins.errors import JoinsError
from datahub_joins.records.levels import Baseline
from datahub_joins.records.specs import JoinSpec
from datahub_joins.records.tables import Table

# The journal stays under 1 MB by dropping its oldest keys, which search is likeliest to show by now.
_JOURNAL_KEYS = 20_000
_FORMER_TABLES = 1_500  # A URN has up to 512 bytes, so this record stays under 1 MB too.


class StoredRecords:
    """Joins, decisions and checks are read at once; table records, which are large, when they are asked for."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._removed: set[str] = set()
        self._with_column_names: set[str] = set()
        """Table records of format 1, which list every column in the clear."""
        self._records: dict[str, Record | None] = {}
        self._searchable = catalog.search_records()
        self._read([JOURNAL_URN, PATTERNS_URN])
        self.patterns = [each for record in self._load([PATTERNS_URN], Patterns) for each in record.decisions]
        journalled = [key for journal in self._load([JOURNAL_URN], Journal) for key in journal.records]
        self._recent = [urn for urn in map(record_urn, journalled) if urn not in self._searchable]
        self.urns = self._searchable.union(self._recent)
        self.joins: dict[str, JoinRecord] = {r.id: r for r in self._load(self._listed("join"), JoinRecord)}
        self.decisions: dict[str, DecisionRecord] = {
            r.id: r for r in self._load(self._listed("decision"), DecisionRecord)
        }
        self.checks: dict[str, CheckRecord] = {
            r.id: r for r in self._load(self._listed("check"), CheckRecord)
        }

    def levels(self) -> dict[str, Baseline]:
        """By id, the level of each join that is published or checked."""
        records: dict[str, JoinRecord | CheckRecord] = {**self.joins, **self.checks}
        return {id_: record.baseline for id_, record in records.items()}

    def fuzzy_specs(self) -> list[JoinSpec]:
        """Those of `levels` that go through a crosswalk. Every run asks, so exact joins are passed over early."""
        fuzzy = {id_: join for id_, join in self.joins.items() if join.crosswalk}
        records: dict[str, JoinRecord | CheckRecord] = {**fuzzy, **self.checks}
        return [spec for record in records.values() if (spec := record.baseline.spec).via]

    def page_id(self, id_: str) -> str:
        """The catalog's id of a join that is given by either of its ids. An unknown one comes back as it is."""
        records: dict[str, JoinRecord | CheckRecord] = {**self.checks, **self.joins}
        if id_ in records or id_ in self.decisions:
            return id_
        fitting = {each.id: each.left.table for each in records.values() if each.local_id == id_}
        if len(fitting) > 1:
            choice = " or ".join(f"{own} of {table}" for own, table in sorted(fitting.items()))
            raise JoinsError(f"Several lakes or environments have the join {id_}. Give {choice}.")
        return next(iter(fitting), id_)

    def _listed(self, kind: str) -> list[str]:
        return [urn for urn in self.urns if record_kind(urn) == kind]

    def _read(self, urns: Iterable[str]) -> None:
        fresh = [urn for urn in urns if urn not in self._records]
        self._records |= dict.fromkeys(fresh)
        for urn, aspects in self._catalog.read(fresh, ("platformResourceInfo", "status")).items():
            if is_removed(aspects):
                self._removed.add(urn)
            elif info := aspects.get("platformResourceInfo"):
                self._records[urn] = from_aspect(urn, info)
                if record_kind(urn) == "table" and '"columns":' in info["value"]["blob"]:
                    self._with_column_names.add(urn)

    def _load(self, urns: Iterable[str], kind: type) -> list:
        wanted = sorted(urns)
        self._read(wanted)
        return [record for urn in wanted if isinstance(record := self._records[urn], kind)]

    def tables(self, publisher: str | None = None) -> list[TableRecord]:
        end = digest(publisher)[:12] if publisher else ""
        return self._load((urn for urn in self._listed("table") if urn.endswith(end)), TableRecord)

    def records_of(self, tables: Iterable[str]) -> dict[str, list[str]]:
        """For each of these tables, the URNs of every publisher's record of it."""
        by_digest = defaultdict(list)
        for urn in sorted(self._listed("table")):
            by_digest[record_key(urn).split("-")[1]].append(urn)
        return {table: by_digest[digest(table)] for table in sorted(tables)}

    def former_tables(self) -> list[str]:
        return [table for record in self._load([FORMER_TABLES_URN], FormerTables) for table in record.tables]

    def remember(self, tables: Iterable[str]) -> list[Write]:
        """The write that adds these to the former tables."""
        if not (new := sorted(tables)):
            return []
        return self.writes([FormerTables(tuple(dict.fromkeys(self.former_tables() + new))[-_FORMER_TABLES:])])

    def writes(self, records: Iterable[Record]) -> list[Write]:
        """The writes that store these records, leaving out those that are stored already."""
        changed = [r for r in records if r != self._records.get(r.urn) or r.urn in self._with_column_names]
        # A record that was retracted through a file is soft-deleted, and so hidden from search.
        self._read(record.urn for record in changed)
        writes = []
        for record in changed:
            writes.append(Write(record.urn, "platformResourceInfo", to_aspect(record)))
            if record.urn in self._removed:
                writes.append(Write(record.urn, "status", {"removed": False}))
        return writes

    def journal(self, records: Iterable[Record]) -> list[Write]:
        """The write that must precede these records, so that the next run finds them though search lags."""
        new = [record.urn for record in records if not self._records.get(record.urn)]
        if not new:
            return []
        unsearchable = [urn for urn in self._recent if self._records.get(urn, True)]
        return self.writes(
            [Journal(tuple(map(record_key, dict.fromkeys(unsearchable + new)))[-_JOURNAL_KEYS:])]
        )


def urns_by_name(tables: Iterable[Table], records: Iterable[TableRecord]) -> dict[str, str]:
    """The URN of each of these tables that has a record. Names depend on the root; locations do not."""
    by_uri = defaultdict(list)
    for record in records:
        by_uri[record.uri].append(record)
    urns = {}
    for table in tables:
        # The sheets of a workbook share its URI.
        last = table.name.rpartition("/")[2]
        for record in by_uri[table.uri]:
            if not table.options or record.name.rpartition("/")[2] == last:
                urns[table.name] = record.table
    return urns
