"""A join's specification: what is compared, as data. Measuring and the SQL of every dialect follow from it."""

import hashlib
from typing import Literal, get_args

import msgspec
from msgspec import Struct

Step = Literal[
    "compose",  # Unicode's composed form.
    "drop-invisible",  # Remove zero-width characters.
    "plain-spaces",  # Tabs, line ends and no-break spaces become spaces.
    "trim",  # Remove outer spaces.
    "unquote",  # `="007"`, `"007"` and `'007` become `007`.
    "null-words",  # Empty text and words such as `NULL` become null.
    "null-words-but-na",  # The same for a column of country codes, where `NA` is Namibia.
    "lower",
    "decimal-comma",  # `1.234,5` becomes `1234.5`.
    "thousands-comma",  # `1,234.5` becomes `1234.5`.
    "exponent",  # `2e-05` becomes a decimal with 18 places, which the next step shortens.
    "trailing-zeros",  # `1.50` becomes `1.5`, and `12.0` becomes `12`.
    "year-first-date",  # Each date step gives `2024-03-01`, or `2024-03-01 08:30:00` after midnight.
    "day-first-date",
    "month-first-date",
    "named-month-date",
    "day-number-date",  # A spreadsheet's count of days: `45352` becomes `2024-03-01`.
]
"""Each turns text into text, and leaves alone what it does not fit. `sql.steps` defines them."""
STEPS: tuple[Step, ...] = get_args(Step)
"""In the order in which they are applied."""
KeySteps = tuple[tuple[Step, ...], ...]
"""The steps of each column of a key."""


class Key(Struct, frozen=True, gc=False, order=True):
    table: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table} ({', '.join(self.columns)})"


class Operand(Struct, frozen=True, gc=False):
    """A column, and the steps that are applied to its text, in this order, before it is compared.

    Two columns without steps are compared as they are stored if `sql.steps.comparable` allows it, and else as text.
    """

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

    @property
    def columns(self) -> tuple[str, ...]:
        """All that must be read."""
        return self.key.columns + ((self.condition.column,) if self.condition else ())

    @property
    def steps(self) -> KeySteps:
        return tuple(operand.steps for operand in self.operands)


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


def spec_of(
    keys: tuple[Key, Key], steps: tuple[KeySteps, KeySteps] | None = None, via: str | None = None
) -> JoinSpec:
    left, right = (
        KeyExpression(key.table, tuple(map(Operand, key.columns, own or [()] * len(key.columns))))
        for key, own in zip(keys, steps or ((), ()), strict=True)
    )
    return JoinSpec(left, right, via)


def join_id(left: Key, right: Key) -> str:
    """The same for both directions and for every order of the column pairs."""
    forward = (left.table, right.table, sorted(zip(left.columns, right.columns, strict=True)))
    backward = (right.table, left.table, sorted(zip(right.columns, left.columns, strict=True)))
    return _id(*min(forward, backward))


def _id(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=10).hexdigest()
