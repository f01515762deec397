"""Canonical values, defined once, as SQL: profiling, measuring and the SQL that users run all come from here."""

from collections.abc import Collection, Mapping
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.records.profiles import ColumnProfile, Spelling, Style
from datahub_joins.sources.arrow_text import binary_text_sql
from datahub_joins.sql.quoting import quote_text

STYLES: tuple[Style, ...] = get_args(Style)

MISSING_STEP, FOLDED_STEP = 1, 2

# Case matters: `Na` is sodium and `Nan` a province.
NULL_WORDS = (
    *("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "Null"),
    *("NaN", "nan", "NaT", "None", "\\N", "-", "?", "."),
)

_LONGEST_NULL_WORD = max(map(len, NULL_WORDS))

# A bare `12e3` is more often a code than a number, so an exponent needs a point or a sign beside it.
_EXPONENT = r"-?\d(\.\d+e\+?|e\+)\d\d?"
_TRAILING_ZEROS = r"^(-?(?:0|[1-9]\d*))(?:\.0*|(\.\d*[1-9])0+)$"
# Other offsets stay as written: DuckDB releases disagree on how to cast them.
_YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?([ t]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?(z|\+00(:?00)?)?)?"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# %y comes first because %Y would read `21` as the year 21.
_DATE_FORMATS: dict[Style, list[str]] = {
    "day-first": [f"%d/%m/{year}{time}" for year in ("%y", "%Y") for time in _TIMES],
    "month-first": [f"%m/%d/{year}{time}" for year in ("%y", "%Y") for time in _TIMES],
    "named-month": ["%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"],
}


def _composed(text: str) -> str:
    return f"nfc_normalize(replace({text}, chr(9), ' '))"


def _is_null(text: str, style: Style) -> str:
    words = [word for word in NULL_WORDS if not (word == "NA" and style == "codes")]
    return f"{text} IN ({', '.join(map(quote_text, words))})"


def _number(folded: str, style: Style) -> str:
    if style == "decimal-comma":
        folded = f"replace(replace({folded}, '.', ''), ',', '.')"
    elif style == "thousands-comma":
        folded = f"replace({folded}, ',', '')"
    spelled_out = (
        f"CASE WHEN regexp_full_match({folded}, '{_EXPONENT}') "
        f"THEN coalesce(CAST(TRY_CAST({folded} AS DECIMAL(38, 16)) AS VARCHAR), {folded}) ELSE {folded} END"
    )
    return f"regexp_replace({spelled_out}, '{_TRAILING_ZEROS}', '\\1\\2')"


def _date(folded: str, style: Style) -> str:
    """The ISO form, or NULL for what is no date."""
    if style in _DATE_FORMATS:
        text = folded if style == "named-month" else f"translate({folded}, '.-', '//')"
        parsed = f"try_strptime({text}, [{', '.join(map(quote_text, _DATE_FORMATS[style]))}])"
    else:
        parsed = (
            f"CASE WHEN regexp_full_match({folded}, '{_YEAR_FIRST}') "
            f"THEN TRY_CAST(upper({folded}) AS TIMESTAMP) END"
        )
    return f"replace(CAST({parsed} AS VARCHAR), ' 00:00:00', '')"


def spelled_sql(text: str, spelling: Spelling) -> str:
    """The canonical form of a VARCHAR expression, with only the steps that this spelling needs."""
    text = _composed(text) if spelling.accents else text
    value = f"lower(trim({text}))" if spelling.folded else text
    rewritten = _number(value, spelling.style) if spelling.numbers else value
    if spelling.dates:
        rewritten = f"coalesce({_date(value, spelling.style)}, {rewritten})"
    if spelling.null_words:
        return f"CASE WHEN {_is_null(f'trim({text})', spelling.style)} THEN NULL ELSE {rewritten} END"
    return rewritten


def text_sql(expression: str, column: ColumnProfile) -> str:
    """A column as the text that `lake.text.as_text` gives."""
    if column.column.type == "BLOB":
        return binary_text_sql(expression)
    if column.column.type in ("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"):
        expression = f"timezone('UTC', {expression})"
    return expression if column.column.type == "VARCHAR" else f"CAST({expression} AS VARCHAR)"


def canonical_sql(expression: str, column: ColumnProfile) -> str:
    """A column's canonical text, or NULL where it is empty or null-like."""
    return spelled_sql(text_sql(expression, column), column.spelling)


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
        f"WHEN style = {index(style)} THEN {_date('folded', style)}"
        for style in _DATE_FORMATS
        if style in styles
    )
    commas: tuple[Style, ...] = ("decimal-comma", "thousands-comma")
    numbers = " ".join(
        f"WHEN style = {index(style)} THEN {_number('folded', style)}" for style in commas if style in styles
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
                    WHEN style = {index("codes")} THEN {_is_null("trimmed", "codes")}
                    ELSE {_is_null("trimmed", "plain")} END AS missing,
                CASE {dates} WHEN folded >= ':' THEN NULL
                    WHEN folded LIKE '____-%' OR folded LIKE '____/%' THEN {_date("folded", "plain")} END AS iso,
                CASE {numbers} WHEN folded >= ':' THEN NULL
                    WHEN contains(folded, 'e') OR suffix(folded, '.') OR (suffix(folded, '0') AND contains(folded, '.'))
                    THEN {_number("folded", "plain")} END AS number
            FROM (
                SELECT *, CASE WHEN ascii THEN raw ELSE {_composed("raw")} END AS composed,
                    CASE WHEN ascii THEN ascii_trimmed ELSE trim(composed) END AS trimmed,
                    CASE WHEN ascii THEN ascii_folded ELSE lower(trimmed) END AS folded
                FROM {source})
        )"""


def spelling_of(style: Style, steps: int) -> Spelling:
    return Spelling(style, *(bool(steps & bit) for bit in (MISSING_STEP, FOLDED_STEP, 4, 8, 16)))
