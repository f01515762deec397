"""The two protocols that a new kind of source implements. `lake` does so for files, and `databases` for the rest."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import pyarrow as pa

from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Column, Listing, Repair, Table

Wanted = Callable[[str], bool]
"""Says whether a table is wanted. A name that ends in a slash stands for that table and all under it."""


def all_wanted(_name: str) -> bool:
    return True


class Reader(Protocol):
    """One open table. Any member may raise UnreadableTable."""

    @property
    def columns(self) -> Sequence[Column]: ...

    def batches(
        self, names: Sequence[str], *, encoded: bool = False, grouped: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """These columns, in this order. Lists come as JSON text. With `encoded`, text may come as dictionaries.

        With `grouped`, rows may come in any order, so a database sends each distinct row once, with its count.
        """

    @property
    def share(self) -> float:
        """The share of the table that `batches` gave."""

    @property
    def relation(self) -> str:
        """What follows FROM in DuckDB, for the whole table."""

    @property
    def repair(self) -> Repair | None: ...

    @property
    def notes(self) -> Sequence[str]: ...


class Source(Protocol):
    """A place that holds tables. It is pickled for worker processes."""

    def tables(self, location: str, wanted: Wanted = all_wanted) -> Listing:
        """It may pass over the tables that are not `wanted`, so as not to open them. The others keep their names."""

    def covers(self, location: str, other: str) -> bool:
        """Whether the tables of `location` hold all the data of `other`."""

    def table_at(self, location: str) -> Table:
        """One table, which is named by its location."""

    def open(self, table: Table, most_bytes: int | None = None) -> Reader:
        """A table that costs more than `most_bytes` is sampled."""

    def reading_ahead(self, tables: Sequence[Table], *, all_columns: bool) -> AbstractContextManager[None]:
        """Start fetching tables of which every row is about to be read, in this order."""

    def cost(self, table: Table, columns: Collection[str] | None = None) -> int:
        """The bytes that reading the table takes. Given `columns`, it may open the table, and so fail."""

    def least_fair_share(self, table: Table) -> float:
        """The smallest sample that comes from enough places in the table to stand for all of it."""

    def is_gone(self, uri: str) -> bool:
        """Whether the source says that the table is no more. One that does not answer says no such thing."""

    def why_unlisted(self, table: Table) -> str | None:
        """For a table of an earlier listing that this one lacks: what hides it, if it may still be there."""

    def can_query(self, profile: TableProfile) -> bool:
        """Whether the `relation` of this profile of an unchanged table still runs."""

    def release_others(self, tables: Iterable[Table]) -> None:
        """Remove whatever is kept for the relations of all but these tables."""
