"""What profiling learns of a table."""

from typing import Literal

from msgspec import Struct

from datahub_joins.records.specs import KeySteps, Step
from datahub_joins.records.tables import Column, Repair, Table

Kind = Literal["empty", "integer", "decimal", "date", "text"]
Vocabulary = Literal["flags", "calendar"]
Style = Literal[
    "plain",
    "codes",  # Of countries and regions, where `NA` is one.
    "mixed-case",  # Ids such as `aXb9Q`, whose capitals follow no habit of writing.
    "dotted-codes",  # `1.1` and `1.10` are two things.
    "rounded",  # Long numbers that lost digits in a float.
    "day-first",
    "month-first",
    "named-month",
    "day-numbers",
    "decimal-comma",
    "thousands-comma",
]


class Spelling(Struct, frozen=True, gc=False):
    """How a column writes its values."""

    style: Style = "plain"
    steps: tuple[Step, ...] = ()
    """Those that change some cell on the way to its canonical value."""

    @property
    def null_words(self) -> bool:
        return any(step.startswith("null-words") for step in self.steps)

    @property
    def dates(self) -> bool:
        return any(step.endswith("date") for step in self.steps)


class Words(Struct, frozen=True, gc=False):
    """Cell values, which FREYJA's own search compares. They stay in the local store, so ranking cannot use them."""

    first_word: str
    last_word: str
    frequent: tuple[str, ...]
    """The ten most frequent canonical values."""


class Range(Struct, frozen=True, gc=False):
    """Of the distinct values of an integer column that could be a key."""

    low: float
    high: float
    mean: float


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
    range: Range | None = None
    vocabulary: Vocabulary | None = None
    """Set if its frequent values are all words of one kind."""
    words: Words | None = None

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
    """The cache key of this profile, and so a part of the key of all that is derived from it."""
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
    relation_is_public: bool = False
    """True for a profile from the catalog, whose relation names no partition and no local copy."""
    repair: Repair | None = None

    @property
    def name(self) -> str:
        return self.table.name

    def column(self, name: str) -> ColumnProfile:
        return next(column for column in self.columns if column.name == name)

    def canonical_steps(self, names: tuple[str, ...]) -> KeySteps:
        return tuple(self.column(name).spelling.steps for name in names)
