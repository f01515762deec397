"""Choose a table's derived keys from its profile and its rows, and compute their values."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from datahub_joins.profile.cell_hashes import evaluated
from datahub_joins.profile.derived.combinations import calendar_parts, glued_parts, typed_ids
from datahub_joins.profile.derived.evaluation import glued, unnested
from datahub_joins.profile.derived.forms import KeyForm
from datahub_joins.profile.derived.nesting import nested_keys
from datahub_joins.profile.derived.shapes import (
    DAY,
    DAY_LENGTH,
    MONTH,
    UNPAD,
    Rewrites,
    key_rewrites,
    time_rewrites,
)
from datahub_joins.profile.derived.versions import versioned_keys
from datahub_joins.profile.name_words import names_identifier
from datahub_joins.profile.roles import average_length, could_be_key, statistic
from datahub_joins.records.profiles import ColumnProfile, Derivation, TableProfile
from datahub_joins.records.specs import KeyExpression
from datahub_joins.sql.steps import NULL_WORDS
from datahub_joins.sql.transforms import value_sql

_MOST_FORMS = 48
_PARENT_ROWS, _CHILD_ROWS = 32_768, 4096
"""A few of a child's values tell whether a parent holds them, but only if the parent's are nearly all known."""
_RUNS = 64
_LONGEST_KEY = 200
_NULL_WORDS = frozenset(NULL_WORDS)
_LEAST_MONTH = 190_001
"""January 1900 as a number. Smaller numbers are no times, and have no prefix."""


class Derived(NamedTuple):
    table: str
    name: str
    derivation: Derivation
    texts: pa.Array


def derive(tables: Sequence[tuple[TableProfile, pa.Table, pa.Table]]) -> list[Derived]:
    """For each table's profile, held rows and sample. The steps of all the tables share one query."""
    wanted, cells = [], []
    for profile, held, sample in tables:
        many, few = _some_rows(held, _PARENT_ROWS), _some_rows(held, _CHILD_ROWS)
        for form in itertools.islice(_forms(profile, many, sample), _MOST_FORMS):
            side, rows = form.expression, many if _may_be_parent(form, profile) else few
            key = profile.canonical(KeyExpression("", side.operands) if side.period else side)
            operands = zip(unnested(rows, key)[1], key.operands, strict=True)
            cells += [(values, value_sql("raw", operand)) for values, operand in operands]
            wanted.append((profile.name, form, profile.share_read * rows.num_rows / profile.rows))
    texts, derived = iter(evaluated(cells)), []
    for table, (name, kind, side), share in wanted:
        (keys,) = glued([next(texts) for _ in side.operands], side.glue)
        keys = pc.unique(keys) if kind == "versioned" else keys
        derived.append(Derived(table, name, Derivation(kind, side, len(keys), share), keys))
    return derived


def worth_keeping(
    derived: Iterable[tuple[Derived, ColumnProfile]], table: TableProfile
) -> list[ColumnProfile]:
    """Leaves out what is no key, what repeats another column, and a respelling that merges the keys of a list."""
    kept: dict[tuple, ColumnProfile] = {}
    for (_, _, derivation, _), column in derived:
        side, source = derivation.expression, table.column(derivation.expression.columns[0])
        merges = derivation.kind == "respelled" and source.uniqueness == 1 and column.uniqueness < 1
        unchanged = derivation.kind in ("respelled", "month") and _content(source) == _content(column)
        if column.distinct > 1 and could_be_key(column) and not (merges or unchanged):
            content = side.columns, side.condition, _content(column)
            kept.setdefault(content, replace(column, derivation=derivation, words=None))
    return list(kept.values())


def _content(column: ColumnProfile) -> tuple:
    return column.sketch, column.filled, column.distinct, average_length(column)


def _may_be_parent(form: KeyForm, profile: TableProfile) -> bool:
    columns = form.expression.compared.columns
    unique = profile.column(columns[0]).uniqueness > 0.9 or any(map(set(columns).issuperset, profile.keys))
    return unique or form.kind in ("versioned", "versioned-part", "typed")


def _some_rows(held: pa.Table, most: int) -> pa.RecordBatch:
    """Runs of neighbours from all over the table, since the versions of a row often lie together."""
    if held.num_rows > most:
        length = most // _RUNS
        starts = np.linspace(0, held.num_rows - length, _RUNS).astype(np.int64).tolist()
        held = pa.concat_tables([held.slice(start, length) for start in starts])
    return held.combine_chunks().to_batches()[0]


def _forms(profile: TableProfile, rows: pa.RecordBatch, sample: pa.Table) -> Iterator[KeyForm]:
    columns = profile.columns
    own = [form for column in columns for form in _of_column(column, sample[column.name])]
    yield from versioned_keys(profile, own, rows)
    yield from typed_ids(columns, rows)
    yield from own
    yield from calendar_parts(columns)
    yield from glued_parts(columns, profile.keys)


def _of_column(column: ColumnProfile, sample: pa.ChunkedArray) -> Iterator[KeyForm]:
    name = column.name
    if column.kind == "date":
        if statistic(column, "longest") > DAY_LENGTH:
            yield KeyForm.of(name, name, DAY)
        yield KeyForm.of(name, name, MONTH)
        return
    if statistic(column, "padded") and column.kind == "integer":
        yield KeyForm.of(name, name, UNPAD)
        return
    long_numbers = column.range and column.range.high >= _LEAST_MONTH
    coded = column.kind == "text" and statistic(column, "alphabetic") < 1 and column.distinct > 2
    # `101,145` may be a number or a list.
    coded |= column.spelling.style in ("thousands-comma", "decimal-comma") and names_identifier(
        name.rstrip("sS")
    )
    if not (long_numbers or coded):
        return
    if not (cells := [cell for cell in sample.to_numpy() if cell and cell not in _NULL_WORDS]):
        return
    nested = nested_keys(name, cells) if coded else []
    for called, path, values in nested:
        yield KeyForm.of(called, name, *path)
        yield from (KeyForm.of(n, name, *path, *rewrites) for n, rewrites in _rewrites(called, values))
    if could_be_key(column) and not any(path[0].name != "split" for _, path, _ in nested):
        yield from (KeyForm.of(called, name, *rewrites) for called, rewrites in _rewrites(name, cells))


def _rewrites(name: str, cells: Sequence[str]) -> list[tuple[str, Rewrites]]:
    counts: Counter[str] = Counter()
    for cell, rows in Counter(cells).items():
        if len(cell) <= _LONGEST_KEY:
            counts[cell.strip().lower().removesuffix(".0")] += rows
    return [(name, rewrites) for rewrites in time_rewrites(name, list(counts))] or list(
        key_rewrites(name, counts)
    )
