"""What profiling learns of a table."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.records.tables import Column, Repair, Table

Kind = Literal["empty", "integer", "decimal", "date", "text"]
Style = Literal[
    "plain", "codes", "day-first", "month-first", "named-month", "decimal-comma", "thousands-comma"
]


class Spelling(Struct, frozen=True, gc=False):
    """How a column writes its values, which decides the SQL that makes them canonical."""

    style: Style = "plain"
    null_words: bool = False
    """Some cells are blank or hold a word for null."""
    folded: bool = False
    """Some cells have capitals or outer spaces."""
    numbers: bool = False
    """Some numbers are not in their shortest form."""
    dates: bool = False
    """Some dates are not in ISO form."""
    accents: bool = False
    """Some accents are characters of their own, as macOS writes them, or some cells hold tabs."""

    @property
    def rewritten(self) -> bool:
        return self.folded or self.numbers or self.dates or self.accents


class LocalFacts(Struct, frozen=True, gc=False):
    """Facts that give values away. They stay in the local store."""

    first_word: str
    last_word: str
    frequent: tuple[str, ...]
    """The ten most frequent canonical values."""
    low: float | None = None
    """The range and mean of the distinct values of an integer column."""
    high: float | None = None
    mean: float | None = None


class ColumnProfile(Struct, frozen=True, gc=False):
    column: Column
    kind: Kind
    spelling: Spelling
    filled: int
    """Rows whose value is neither empty nor a word for null."""
    distinct: int
    stats: bytes
    """float32, in the order of `profile.statistics.STATISTICS`. Counts, lengths and shares only."""
    sketch: bytes
    """uint32, ascending: the lowest unkeyed hashes of the canonical values. Any prefix is a sketch too."""
    local: LocalFacts | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def sketched_whole(self) -> bool:
        return len(self.sketch) == 4 * self.distinct

    @property
    def uniqueness(self) -> float:
        return self.distinct / self.filled if self.filled else 0.0


class TableProfile(Struct, frozen=True, gc=False):
    table: Table
    fingerprint: str
    """Of the files and the choice of columns; equal fingerprints need no new read."""
    hashing: str
    """Names the hash function behind the sketches. Unlike ones cannot be compared."""
    rows: int
    columns: tuple[ColumnProfile, ...]
    keys: tuple[tuple[str, ...], ...]
    """Minimal unique keys of up to four columns, likeliest first."""
    relation: str
    """What follows FROM in DuckDB to read this table."""
    profiled_at: float
    notes: tuple[str, ...] = ()
    """What the reader skipped, repaired or found ambiguous, with counts."""
    excluded: tuple[str, ...] = ()
    """The columns that the configuration keeps from being read."""
    share_read: float = 1.0
    """Under 1 for a table that was sampled, whose counts are then those of the sample."""
    parts: int = 1
    """The number of its files."""
    bytes_read_whole: int = 0
    """Its size when it was last profiled from scratch."""
    repair: Repair | None = None

    @property
    def name(self) -> str:
        return self.table.name

    def column(self, name: str) -> ColumnProfile:
        return next(column for column in self.columns if column.name == name)

    def wordless(self) -> "TableProfile":
        """Without the values that its local facts quote, so that it may outlast them."""
        blank = {"first_word": "", "last_word": "", "frequent": ()}
        return replace(
            self, columns=tuple(replace(c, local=c.local and replace(c.local, **blank)) for c in self.columns)
        )
