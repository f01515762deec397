"""Make many columns canonical in one query, and find which steps each of them needs."""

import functools
from collections.abc import Collection, Mapping
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.records.profiles import Spelling, Style
from datahub_joins.records.specs import STEPS, Step
from datahub_joins.sql.steps import NULL_WORDS, step_sql

STYLES: tuple[Style, ...] = get_args(Style)
BITS: dict[Step, int] = {step: 1 << at for at, step in enumerate(STEPS)}

_LONGEST_NULL_WORD = max(map(len, NULL_WORDS))
_SIMPLE_STYLES = [STYLES.index(style) for style in ("plain", "codes", "mixed-case", "dotted-codes")]
_STYLES_OF: dict[Step, set[Style]] = {
    "null-words": set(STYLES) - {"codes"},
    "null-words-but-na": {"codes"},
    "decimal-comma": {"decimal-comma"},
    "thousands-comma": {"thousands-comma"},
    "trailing-zeros": set(STYLES) - {"dotted-codes"},
    "year-first-date": set(STYLES) - {"day-first", "month-first", "named-month"},
    "day-first-date": {"day-first"},
    "month-first-date": {"month-first"},
    "named-month-date": {"named-month"},
    "day-number-date": {"day-numbers"},
}
"""The steps that only some styles take."""
_MAY_CHANGE: dict[Step, str] = {
    "compose": "NOT ascii",
    "drop-invisible": "NOT ascii",
    "plain-spaces": "NOT ascii",
    "trim": "prefix(value, ' ') OR suffix(value, ' ')",
    "unquote": "value < '(' OR prefix(value, '=')",
    "null-words": f"strlen(value) <= {_LONGEST_NULL_WORD}",
    "exponent": "value < ':' AND contains(value, 'e')",
    "trailing-zeros": "value < ':' AND (suffix(value, '.') OR (suffix(value, '0') AND contains(value, '.')))",
    "year-first-date": "value < ':' AND (value LIKE '____-%' OR value LIKE '____/%')",
}
"""Cheap tests that most values fail. They only save time."""


def raw_columns(texts: pa.Array) -> dict[str, pa.Array]:
    """What `canonical_query` reads of texts. Arrow lowers plain ASCII five times as fast as DuckDB."""
    content = np.frombuffer(texts.buffers()[2] or b"", np.int8)
    all_ascii = content.min(initial=ord(" ")) >= ord(" ")  # Any other byte is negative, or a control.
    return {
        "raw": texts,
        "ascii": pa.repeat(True, len(texts)) if all_ascii else pc.ascii_is_printable(texts),
        "ascii_folded": pc.ascii_lower(texts),
    }


def may_be_rewritten(columns: Mapping[str, pa.Array], styles: np.ndarray) -> np.ndarray:
    """The places of all the `raw_columns` but those whose canonical value is plainly `ascii_folded`."""
    folded = columns["ascii_folded"]
    odd = pc.or_(pc.is_in(columns["raw"], pa.array(NULL_WORDS, folded.type)), pc.ends_with(folded, " "))
    simple = pc.and_(pc.and_not(columns["ascii"], odd), pa.array(np.isin(styles, _SIMPLE_STYLES)))
    places = pc.indices_nonzero(pc.invert(pc.and_(simple, pc.greater(folded, ">"))))
    rest = folded.take(places)
    digits = pc.equal(pc.ascii_ltrim(pc.ascii_ltrim(rest, "-"), "0123456789."), "")
    shortest = pc.or_(pc.ascii_is_decimal(rest), pc.equal(pc.ascii_rtrim(rest, "0."), rest))
    return places.filter(pc.invert(pc.and_(simple.take(places), pc.and_(digits, shortest)))).to_numpy()


def canonical_query(source: str, styles: Collection[Style] = STYLES) -> str:
    """Every step at once, for columns whose spelling is not known yet.

    `source` has `raw_columns` and `style`, the index in STYLES of one of `styles`. The query adds `value`, and
    `steps`, the BITS of those that changed it. Do not filter it: DuckDB would copy each layer into the next.
    """
    query = f"SELECT *, raw AS value, 0 AS steps FROM {source}"
    for step in STEPS:
        if not (taking := _STYLES_OF.get(step, set(STYLES)).intersection(styles)):
            continue
        test = _MAY_CHANGE.get(step, "true")
        if len(taking) < len(set(styles)):
            test = f"style IN ({', '.join(str(STYLES.index(style)) for style in taking)}) AND ({test})"
        shortcut = "WHEN ascii AND steps = 0 THEN ascii_folded" if step == "lower" else ""
        query = f"""
            SELECT * EXCLUDE (stepped) REPLACE (
                stepped AS value, steps + {BITS[step]} * (stepped IS DISTINCT FROM value)::INT AS steps)
            FROM (
                SELECT *, CASE {shortcut} WHEN {test} THEN {step_sql("value", step)} ELSE value END AS stepped
                FROM ({query}))"""
    return query


@functools.cache
def spelling_of(style: Style, bits: int) -> Spelling:
    return Spelling(style, tuple(step for step in STEPS if bits & BITS[step]))
