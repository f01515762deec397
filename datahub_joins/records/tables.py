"""Tables as a listing finds them, and as a reader sees them."""

import hashlib
from collections.abc import Collection, Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from datahub_joins.errors import TableUnavailable, UnreadableTable

DATABASE = "database"
"""The format of a table in a database."""
Quirk = Literal["", "padded", "json", "other type", "beyond ascii"]


class DataFile(Struct, frozen=True, gc=False):
    uri: str
    size: int
    version: str
    """Changes whenever the content does: an ETag, or a modification time."""


class ForeignKey(Struct, frozen=True, gc=False):
    columns: tuple[str, ...]
    parent: str
    """Its URI."""
    parent_columns: tuple[str, ...]


class InDatabase(Struct, frozen=True, gc=False):
    """Where a database has a table."""

    server: str
    """The address of the server, or the file. One query can join the tables that share it."""
    url: str
    """The same with what else a connection needs, but for secrets."""
    dialect: str
    name: tuple[str, ...]
    """Its catalog if a query names one, its schema and its own name, as the database spells them."""
    is_view: bool = False
    is_metered: bool = False
    """Whether each query costs money."""
    foreign_keys: tuple[ForeignKey, ...] = ()


class Table(Struct, frozen=True, gc=False):
    """Where a table is. It holds no credentials, so it can be stored."""

    name: str
    uri: str
    """The absolute path or URI of the table's file or folder."""
    format: str
    files: tuple[DataFile, ...]
    options: tuple[tuple[str, str], ...] = ()
    """What else the reader needs to find the rows, such as a workbook's sheet."""
    encoding: str | None = None
    """That of its text files, where the user names it."""
    public_names: tuple[str, ...] = ()
    """The column names that the catalog shows or that the user typed, which the reader may therefore show."""
    logged_columns: "tuple[Column, ...]" = ()
    """The columns that a Delta or Iceberg log gives the files, which may lack some and hold others.

    For a table in a database, those that the database lists.
    """
    in_reach: bool = True
    """False where this run cannot read the rows that the table's profile describes."""
    environment: str = ""
    """As the catalog has it, such as PROD. Tables of different environments never join."""
    database: InDatabase | None = None
    """Such a table has one entry in `files`, with its size and version."""
    upstreams: tuple[str, ...] = ()
    """What lineage says that it is made from: other tables by name, and anything outside the lake by an id."""
    typed_names: tuple[str, ...] = ()
    """Those of the public names that the user typed."""

    def showing(self, names: Iterable[str]) -> "Table":
        return msgspec.structs.replace(self, public_names=(*self.public_names, *names))

    def asked_for(self, names: Collection[str]) -> "Table":
        return msgspec.structs.replace(self.showing(names), typed_names=tuple(names))

    def out_of_reach(self) -> "Table":
        return msgspec.structs.replace(self, files=(), in_reach=False)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def fingerprint(self) -> str:
        settings = self.options, self.encoding, self.public_names, self.logged_columns
        state: object = self.files
        if self.database:  # Its size is an estimate, which may change while its rows do not.
            state = [(file.uri, file.version) for file in self.files], self.database.foreign_keys
        content = msgspec.msgpack.encode((self.format, state, settings))
        return hashlib.blake2b(content, digest_size=12).hexdigest()


class Column(Struct, frozen=True, gc=False):
    name: str
    """Unique in its table even when case is ignored, and the name that the table's SQL gives it."""
    path: tuple[str, ...]
    """The field as the file names it: one header cell, or the way down to a struct's leaf."""
    type: str = "VARCHAR"
    """Its DuckDB type in the table's SQL."""
    partition: bool = False
    quirk: Quirk = ""
    """What its database must allow for, to compare it as text in a file is compared."""
    collation: str = ""
    """Set if its database may take different texts for equal. It is `?` if the name is not known."""

    @property
    def is_list(self) -> bool:
        """A reader gives each cell of such a column as JSON text."""
        return self.type == "JSON" or self.type.endswith("[]")


class Repair(Struct, frozen=True):
    """Why a table's SQL reads a clean copy, and what another reader of its own files must know."""

    cause: str
    """Completes "because ...", and quotes nothing from the table."""
    relation: str = ""
    """A slower or more lenient way for DuckDB to read the same rows from the table's own files, if there is one."""
    undecoded: tuple[str, ...] = ()
    """The columns that `relation` lacks, because DuckDB does not know their encoding."""
    respells_numbers: bool = False
    """Whether `relation` gives `1.5` for `1.50`."""


class Skipped(Struct, frozen=True, gc=False):
    """A table that exists but was not read, and why."""

    table: str
    cause: str
    is_kept: bool = False
    """Whether its last profile still serves, as it does while a database cannot be reached."""

    @classmethod
    def by(cls, table: str, error: UnreadableTable) -> "Skipped":
        return cls(table, str(error), isinstance(error, TableUnavailable))

    def covers(self, table: str) -> bool:
        """An entry for a whole database stands for each of its tables."""
        return f"{table}/".startswith(f"{self.table}/")


class Listing(Struct, frozen=True, gc=False):
    tables: tuple[Table, ...]
    skipped: tuple[Skipped, ...] = ()
    databases: tuple[Table, ...] = ()
    """The DuckDB and SQLite files, whose tables are still to be listed."""
