"""Make many columns canonical in one query, and find which steps each of them needs."""

from collections.abc import Collection, Mapping
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.records.profiles import DATE_STEPS, NUMBER_STEPS, Spelling, Style
from datahub_joins.sql.steps import NULL_WORDS, composed, is_null_word, iso_date, shortest_number

STYLES: tuple[Style, ...] = get_args(Style)

MISSING_STEP, FOLDED_STEP = 1, 2

_LONGEST_NULL_WORD = max(map(len, NULL_WORDS))


def raw_columns(texts: pa.Array) -> dict[str, pa.Array]:
    """What `canonical_query` reads of texts. Arrow trims and lowers plain ASCII five times as fast as DuckDB."""
    trimmed, content = pc.ascii_trim(texts, " "), np.frombuffer(texts.buffers()[2] or b"", np.int8)
    all_ascii = content.min(initial=ord(" ")) >= ord(" ")  # Any other byte is negative, or a control.
    return {
        "raw": texts,
        "ascii": pa.repeat(True, len(texts)) if all_ascii else pc.ascii_is_printable(texts),
        "ascii_trimmed": trimmed,
        "ascii_folded": pc.ascii_lower(trimmed),
    }


def may_be_rewritten(columns: Mapping[str, pa.Array], style: Style) -> np.ndarray:
    """The places of all the `raw_columns` but those whose canonical value is plainly `ascii_folded`."""
    folded = columns["ascii_folded"]
    if style not in ("plain", "codes"):
        return np.arange(len(folded))
    simple = pc.and_(columns["ascii"], pc.greater(pc.binary_length(folded), _LONGEST_NULL_WORD))
    places = pc.indices_nonzero(pc.invert(pc.and_(simple, pc.greater_equal(folded, ":"))))
    rest = folded.take(places)
    digits = pc.equal(pc.ascii_ltrim(rest, "0123456789."), "")
    shortest = pc.or_(pc.ascii_is_decimal(rest), pc.equal(pc.ascii_rtrim(rest, "0."), rest))
    return places.filter(pc.invert(pc.and_(simple.take(places), pc.and_(digits, shortest)))).to_numpy()


def canonical_query(source: str, styles: Collection[Style] = STYLES) -> str:
    """Every step at once, for columns whose spelling is not known yet.

    `source` has `raw_columns` and `style`, the index in STYLES of one of `styles`. The query adds `value`, and
    `steps`: the bits that `spelling_of` reads. The tests before each step only save time.
    """
    index = STYLES.index
    dates = " ".join(
        f"WHEN style = {index(style)} THEN {iso_date('folded', step)}"
        for style, step in DATE_STEPS.items()
        if style in styles
    )
    numbers = " ".join(
        f"WHEN style = {index(style)} THEN {shortest_number('folded', step)}"
        for style, step in NUMBER_STEPS.items()
        if style in styles
    )
    return f"""
        SELECT * EXCLUDE (composed, trimmed, folded, missing, iso, number),
            CASE WHEN NOT missing THEN coalesce(iso, number, folded) END AS value,
            (composed <> raw)::INT * 16 + CASE WHEN missing THEN {MISSING_STEP}
                ELSE (folded <> composed)::INT * {FOLDED_STEP}
                + coalesce(iso IS NULL AND number <> folded, false)::INT * 4
                + coalesce(iso <> folded, false)::INT * 8 END AS steps
        FROM (
            SELECT *,
                CASE WHEN strlen(trimmed) > {_LONGEST_NULL_WORD} THEN false
                    WHEN style = {index("codes")} THEN {is_null_word("trimmed", "null-words-but-na")}
                    ELSE {is_null_word("trimmed", "null-words")} END AS missing,
                CASE {dates} WHEN folded >= ':' THEN NULL
                    WHEN folded LIKE '____-%' OR folded LIKE '____/%'
                    THEN {iso_date("folded", "year-first-date")} END AS iso,
                CASE {numbers} WHEN folded >= ':' THEN NULL
                    WHEN contains(folded, 'e') OR suffix(folded, '.') OR (suffix(folded, '0') AND contains(folded, '.'))
                    THEN {shortest_number("folded", "number")} END AS number
            FROM (
                SELECT *, CASE WHEN ascii THEN raw ELSE {composed("raw")} END AS composed,
                    CASE WHEN ascii THEN ascii_trimmed ELSE trim(composed) END AS trimmed,
                    CASE WHEN ascii THEN ascii_folded ELSE lower(trimmed) END AS folded
                FROM {source})
        )"""


def spelling_of(style: Style, steps: int) -> Spelling:
    return Spelling(style, *(bool(steps & bit) for bit in (MISSING_STEP, FOLDED_STEP, 4, 8, 16)))
