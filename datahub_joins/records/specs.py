"""A join's specification: what is compared, as data. Measuring and the SQL of every dialect follow from it."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct

Step = Literal[
    "compose",  # Unicode's composed form, with a space for each tab.
    "null-words",  # Blank cells and words such as `NULL` become null.
    "null-words-but-na",  # The same for a column of country codes, where `NA` is Namibia.
    "trim",
    "lower",
    "year-first-date",
    "day-first-date",
    "month-first-date",
    "named-month-date",
    "number",  # The shortest spelling: `1.50` and `1.5e0` become `1.5`.
    "decimal-comma-number",
    "thousands-comma-number",
]


class Key(Struct, frozen=True, gc=False, order=True):
    table: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table} ({', '.join(self.columns)})"


class Operand(Struct, frozen=True, gc=False):
    """A column, and the steps that are applied to its text before it is compared."""

    column: str
    steps: tuple[Step, ...] = ()


class Condition(Struct, frozen=True, gc=False):
    """Only the rows whose `column` has this text take part. None stands for null."""

    column: str
    equals: str | None


class KeyExpression(Struct, frozen=True, gc=False):
    """One side of a join."""

    table: str
    operands: tuple[Operand, ...]
    condition: Condition | None = None

    @property
    def key(self) -> Key:
        return Key(self.table, tuple(operand.column for operand in self.operands))


class JoinSpec(Struct, frozen=True, gc=False):
    left: KeyExpression
    right: KeyExpression
    via: str | None = None
    """The Parquet file of a table that pairs the two sides, with columns `left_0`, … and `right_0`, …."""

    @property
    def id(self) -> str:
        """Steps and `via` do not count, so a review decision outlives a change of spelling."""
        plain = join_id(self.left.key, self.right.key)
        conditions = [(side.key, side.condition) for side in (self.left, self.right) if side.condition]
        return _id(plain, sorted(map(msgspec.json.encode, conditions))) if conditions else plain


def join_id(left: Key, right: Key) -> str:
    """The same for both directions and for every order of the column pairs."""
    forward = (left.table, right.table, sorted(zip(left.columns, right.columns, strict=True)))
    backward = (right.table, left.table, sorted(zip(right.columns, left.columns, strict=True)))
    return _id(*min(forward, backward))


def _id(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=10).hexdigest()
