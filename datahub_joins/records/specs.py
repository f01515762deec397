"""A join's specification: what is compared, as data. Measuring and the SQL of every dialect follow from it."""

import hashlib
from typing import Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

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

TransformName = Literal[
    "field",  # The field of a JSON object that the argument names.
    "items",  # A row for each item of a list or of a JSON array.
    "split",  # A row for each item of a delimited list. The argument is the delimiter.
    "drop-prefix",  # `cus_1007` becomes `1007`, and a text without the prefix stays.
    "with-prefix",  # The same, but a text without the prefix takes no part in the join.
    "drop-suffix",
    "last-segment",  # What follows the last slash of a URI, without its query.
    "drop-punctuation",  # Only letters and digits stay.
    "dashes",  # `EU_042` and `EU42` become `EU-42`.
    "unpad",  # `001007` becomes `1007`.
    "pad",  # Leading zeros, up to the width in the argument.
    "epoch-day",  # Seconds or milliseconds since 1970 become the day in UTC.
    "month-number",  # `March` becomes `03`, and `Mar 2024` becomes `2024-03`.
    "day",  # `2024-03-01 08:30:00` and `20240301` become `2024-03-01`.
    "open-end",  # `0` and `0000-00-00`, as the end of a period, become `9999-12-31`.
    "month",  # `2024-03-01`, `20240301` and `202403` become `2024-03`.
]
"""The steps that make another key of a column, rather than another spelling. `sql.transforms` defines them."""
TRANSFORMS: tuple[TransformName, ...] = get_args(TransformName)
WITH_ARGUMENT = frozenset({"field", "split", "drop-prefix", "with-prefix", "drop-suffix", "pad"})
_UNNESTING = frozenset({"field", "items", "split"})


class Key(Struct, frozen=True, gc=False, order=True):
    table: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.table} ({', '.join(self.columns)})"


class Transform(Struct, frozen=True, gc=False, order=True):
    name: TransformName
    argument: str = ""

    def __str__(self) -> str:
        return f"{self.name}:{self.argument}" if self.name in WITH_ARGUMENT else self.name


class Operand(Struct, frozen=True, gc=False, omit_defaults=True):
    """A column, and what is done to its text before it is compared: its `path`, its `steps`, then its `rewrites`.

    Two columns without any are compared as they are stored if `sql.steps.comparable` allows it, and else as text.
    """

    column: str
    steps: tuple[Step, ...] = ()
    transforms: tuple[Transform, ...] = ()

    @property
    def path(self) -> tuple[Transform, ...]:
        """The way to a value inside the cell. It passes through one list at most."""
        return tuple(each for each in self.transforms if each.name in _UNNESTING)

    @property
    def rewrites(self) -> tuple[Transform, ...]:
        return tuple(each for each in self.transforms if each.name not in _UNNESTING)

    @property
    def is_list(self) -> bool:
        """Whether a row has several values, each of which is joined."""
        return any(each.name in ("items", "split") for each in self.transforms)


class Condition(Struct, frozen=True, gc=False):
    """Only the rows whose `column` has this text take part. None stands for null, or a word for it."""

    column: str
    equals: str | None


class Period(Struct, frozen=True, gc=False):
    """When a version of a row is valid: from `start` on, until `end`. A null leaves that end open.

    Times are compared as their canonical texts, which sort as the times do.
    """

    start: Operand
    end: Operand
    end_included: bool = False


class KeyExpression(Struct, frozen=True, gc=False, omit_defaults=True):
    """One side of a join."""

    table: str
    operands: tuple[Operand, ...]
    condition: Condition | None = None
    glue: str | None = None
    """If set, the operands are compared as one text, with this between them."""
    moment: Operand | None = None
    """A time that must lie in the other side's `period`."""
    period: Period | None = None

    @property
    def times(self) -> tuple[Operand, ...]:
        if self.period:
            return self.period.start, self.period.end
        return (self.moment,) if self.moment else ()

    @property
    def columns(self) -> tuple[str, ...]:
        """All that it reads, the operands' first."""
        names = [operand.column for operand in (*self.operands, *self.times)]
        return tuple(dict.fromkeys(names + ([self.condition.column] if self.condition else [])))

    @property
    def key(self) -> Key:
        return Key(self.table, self.columns)

    @property
    def compared(self) -> Key:
        """The operands' columns alone."""
        return Key(self.table, tuple(operand.column for operand in self.operands))

    @property
    def steps(self) -> KeySteps:
        return tuple(operand.steps for operand in self.operands)

    @property
    def is_list(self) -> bool:
        return any(operand.is_list for operand in self.operands)

    @property
    def is_derived(self) -> bool:
        """Whether it is more than its columns."""
        transformed = any(operand.transforms for operand in self.operands)
        return transformed or self.glue is not None or bool(self.condition or self.times)

    @property
    def leaves_rows_out(self) -> bool:
        """Whether it takes only one type or one version of the rows."""
        rewrites = (rewrite.name for operand in self.operands for rewrite in operand.rewrites)
        return self.condition is not None or "with-prefix" in rewrites

    def with_steps(self, steps: KeySteps) -> "KeyExpression":
        operands = (replace(each, steps=own) for each, own in zip(self.operands, steps, strict=True))
        return replace(self, operands=tuple(operands))

    def without_steps(self) -> "KeyExpression":
        return self.with_steps(((),) * len(self.operands))


class JoinSpec(Struct, frozen=True, gc=False):
    left: KeyExpression
    right: KeyExpression
    via: str | None = None
    """The Parquet file of a table that pairs the two sides, with columns `left_0`, … and `right_0`, …."""

    @property
    def is_derived(self) -> bool:
        return self.left.is_derived or self.right.is_derived

    def with_steps(self, steps: tuple[KeySteps, KeySteps]) -> "JoinSpec":
        return JoinSpec(self.left.with_steps(steps[0]), self.right.with_steps(steps[1]), self.via)

    @property
    def id(self) -> str:
        """Steps, rewrites and `via` do not count, so a review decision outlives a change of spelling."""
        plain = join_id(*map(_paired, (self.left, self.right)))
        narrowing = [
            msgspec.json.encode((side.table, side.condition, paths, [time.column for time in side.times]))
            for side in (self.left, self.right)
            for paths in [sorted(operand.path for operand in side.operands if operand.path)]
            if side.condition or paths or side.times
        ]
        return _id(plain, sorted(narrowing)) if narrowing else plain


def _paired(side: KeyExpression) -> Key:
    """A name for each text that is compared, so that the two sides pair up."""
    return side.compared if side.glue is None else Key(side.table, ("\0".join(side.compared.columns),))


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
