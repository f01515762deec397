"""What profiling learns of a table."""

from typing import Literal

from msgspec import Struct

from datahub_joins.records.specs import JoinSpec, Key, KeyExpression, Operand, Step
from datahub_joins.records.tables import Column, Repair, Table

Kind = Literal["empty", "integer", "decimal", "date", "text"]
Vocabulary = Literal["flags", "calendar"]
Style = Literal[
    "plain", "codes", "day-first", "month-first", "named-month", "decimal-comma", "thousands-comma"
]
DATE_STEPS: dict[Style, Step] = {
    "day-first": "day-first-date",
    "month-first": "month-first-date",
    "named-month": "named-month-date",
}
NUMBER_STEPS: dict[Style, Step] = {
    "decimal-comma": "decimal-comma-number",
    "thousands-comma": "thousands-comma-number",
}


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

    @property
    def steps(self) -> tuple[Step, ...]:
        """Those that make the column's values canonical."""
        needed: dict[Step, bool] = {
            "compose": self.accents,
            "null-words-but-na" if self.style == "codes" else "null-words": self.null_words,
            "trim": self.folded,
            "lower": self.folded,
            DATE_STEPS.get(self.style, "year-first-date"): self.dates,
            NUMBER_STEPS.get(self.style, "number"): self.numbers,
        }
        return tuple(step for step, is_needed in needed.items() if is_needed)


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


def spec_of(
    tables: tuple[TableProfile | None, TableProfile | None],
    keys: tuple[Key, Key],
    *,
    canonical: bool,
    via: str | None = None,
) -> JoinSpec:
    """The join of two keys as they are written, or with all the steps that make them canonical."""
    left, right = (
        KeyExpression(
            key.table,
            tuple(
                Operand(name, table.column(name).spelling.steps if table and canonical else ())
                for name in key.columns
            ),
        )
        for table, key in zip(tables, keys, strict=True)
    )
    return JoinSpec(left, right, via)
