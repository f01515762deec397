"""What a recipe's run counts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from datahub.ingestion.api.source import SourceReport
from datahub.utilities.lossy_collections import LossyList

from datahub_joins.catalog.state.catalog_records import CheckRecord
from datahub_joins.records.joins import QueryCounts
from datahub_joins.records.levels import Change
from datahub_joins.wording.level_words import change_in_words

_CHANGES_NAMED = 10


@dataclass
class LakeJoinsReport(SourceReport):
    publisher: str = ""
    tables_listed: int = 0
    tables_filtered: int = 0
    tables_not_in_catalog: LossyList[str] = field(default_factory=LossyList)
    tables_profiled: int = 0
    tables_unchanged: int = 0
    tables_skipped: int = 0
    tables_waiting: int = 0
    """Changed tables that a later run will read."""
    tables_with_vectors: int = 0
    tables_gone: int = 0
    reader_notes: LossyList[str] = field(default_factory=LossyList)
    queries_read: int = 0
    queries_unparsed: int = 0
    queries_with_inexpressible_joins: int = 0
    queries_with_ambiguous_tables: int = 0
    joins_added: int = 0
    joins_updated: int = 0
    joins_weakened: int = 0
    """These count as updated too."""
    joins_retracted: int = 0
    join_changes: dict[str, list[str]] = field(default_factory=dict)
    """The first few lost, weakened and added joins, with their figures before and after."""
    joins_checked: int = 0
    joins_broken: int = 0
    joins_unchecked: int = 0
    """Accepted or declared joins of a table that this run did not read."""
    writes: int = 0
    """A server gets these directly, so the sink's own count leaves them out."""

    _changes: list[Change] = field(default_factory=list)

    def changes(self) -> list[Change]:
        """All of them. The printed report leaves them out."""
        return self._changes

    def note_changes(
        self, changes: list[Change], checks: Iterable[CheckRecord], unread: Collection[str]
    ) -> None:
        """A join of an `unread` table keeps its last result, which is no check of this run."""
        self._changes, self.joins_weakened = changes, sum(each.change == "weakened" for each in changes)
        for change in changes:
            if len(named := self.join_changes.setdefault(change.change, [])) < _CHANGES_NAMED:
                named.append(f"{change.id} {change_in_words(change)}")
        for record in checks:
            if (check := record.check).status != "unchecked" and record.tables.isdisjoint(unread):
                self.joins_checked += 1
            else:
                self.joins_unchecked += 1
            if check.status == "broken":
                self.joins_broken += 1
                self.warning(
                    title="Join broken",
                    message="It is worse than when it was accepted or declared, so its assertion fails.",
                    context=f"{record.local_id}: {check.message}",
                )

    def note_usage(self, counts: QueryCounts, warnings: list[str]) -> None:
        self.queries_read, self.queries_unparsed = counts.read, counts.unparsed
        self.queries_with_inexpressible_joins = counts.unsaid
        self.queries_with_ambiguous_tables = counts.ambiguous
        for warning in warnings:
            self.warning(
                title="Usage not read", message="No join that it gave is retracted.", context=warning
            )
