"""Make many columns canonical at once, and find which steps each of them needs."""

import functools
from collections.abc import Collection
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.engine import project
from datahub_joins.profile.text_bytes import TextBytes, among
from datahub_joins.records.profiles import Spelling, Style
from datahub_joins.records.specs import STEPS, Step
from datahub_joins.sql.steps import NULL_WORDS, step_sql

STYLES: tuple[Style, ...] = get_args(Style)
BITS: dict[Step, int] = {step: 1 << at for at, step in enumerate(STEPS)}

_LONGEST_NULL_WORD = max(map(len, NULL_WORDS))
_NULL_WORDS = pa.array(NULL_WORDS)
_IS_SIMPLE = np.isin(STYLES, ("plain", "codes", "mixed-case", "dotted-codes"))
"""For each style, whether it has no step of its own for numbers or dates."""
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


def canonical_values(texts: pa.Array, styles: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Each text after all the steps of its style, an index in STYLES, and the BITS of those that changed it.

    Most texts are ASCII and need at most trimming and lowering, which Arrow does far faster than DuckDB.
    """
    text, values, steps = TextBytes(texts), texts, np.zeros(len(texts), np.int32)
    is_ascii = np.ones(len(texts), bool)
    if text.content.view(np.int8).min(initial=ord(" ")) < ord(" "):  # Bytes past ASCII are negative.
        is_ascii = text.count(text.content.view(np.int8) < ord(" ")) == 0
    if (padded := (text.at(0) == ord(" ")) | (text.at(-1) == ord(" "))).any():
        values = pc.ascii_trim(values, " ")
        text = TextBytes(values)
        steps += padded * np.int32(BITS["trim"])
    rest = np.flatnonzero(~is_ascii | ~_IS_SIMPLE[styles] | _may_be_rewritten(values, text))
    if text.content.max(initial=0) >= ord("A"):
        values, written = pc.ascii_lower(values), values
        steps += pc.not_equal(values, written).to_numpy(zero_copy_only=False) * np.int32(BITS["lower"])
    if len(rest) == 0:
        return values, steps
    rows = pa.table({"raw": texts.take(rest), "ascii": is_ascii[rest], "style": styles[rest]})
    query = canonical_query("projected", [STYLES[at] for at in np.unique(styles[rest])])
    rewritten, taken = project(rows, "value, steps", f"({query})").columns
    steps[rest], places = taken.to_numpy(), np.arange(len(texts))
    places[rest] = len(texts) + np.arange(len(rest))
    return pa.concat_arrays([values, *rewritten.cast(values.type).chunks]).take(places), steps


def _may_be_rewritten(trimmed: pa.Array, text: TextBytes) -> np.ndarray:
    """For trimmed ASCII of a simple style, whether a step other than `lower` might change it."""
    first = text.at(0)
    digit = first - np.uint8(ord("0")) < 10
    found = among(first, b"\"'=")
    short = np.flatnonzero((text.lengths <= _LONGEST_NULL_WORD) & ~digit)
    found[short] |= pc.is_in(trimmed.take(short), _NULL_WORDS).to_numpy(zero_copy_only=False)
    numeric = digit | (first == ord("-"))
    if not (digit | (numeric & (text.at(1) - np.uint8(ord("0")) < 10))).any():
        return found
    last, fifth = text.at(-1), text.at(4)
    zeros = np.flatnonzero(numeric & among(last, b"0."))
    found[zeros] |= pc.match_substring(trimmed.take(zeros), ".").to_numpy(zero_copy_only=False)
    exponent = np.logical_or.reduce([among(text.at(place), b"eE") for place in (-2, -3, -4)])
    iso_day = (text.lengths == 10) & (fifth == ord("-")) & (text.at(7) == ord("-")) & (first != ord("0"))
    return found | (numeric & exponent) | (digit & among(fifth, b"-/") & ~iso_day)


def canonical_query(source: str, styles: Collection[Style] = STYLES) -> str:
    """Every step at once, for columns whose spelling is not known yet.

    `source` has `raw`, whether that is printable `ascii`, and `style`, the index in STYLES of one of `styles`. The
    query adds `value` and `steps`. Do not filter it: DuckDB would copy each layer into the next.
    """
    query = f"SELECT *, raw AS value, 0 AS steps FROM {source}"
    for step in STEPS:
        if not (taking := _STYLES_OF.get(step, set(STYLES)).intersection(styles)):
            continue
        test = _MAY_CHANGE.get(step, "true")
        if len(taking) < len(set(styles)):
            test = f"style IN ({', '.join(str(STYLES.index(style)) for style in taking)}) AND ({test})"
        query = f"""
            SELECT * EXCLUDE (stepped) REPLACE (
                stepped AS value, steps + {BITS[step]} * (stepped IS DISTINCT FROM value)::INT AS steps)
            FROM (
                SELECT *, CASE WHEN {test} THEN {step_sql("value", step)} ELSE value END AS stepped
                FROM ({query}))"""
    return query


@functools.cache
def spelling_of(style: Style, bits: int) -> Spelling:
    return Spelling(style, tuple(step for step in STEPS if bits & BITS[step]))
