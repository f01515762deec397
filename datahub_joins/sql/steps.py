"""What each step means, as DuckDB's SQL. Profiling, measuring and the SQL that users run there all come from here."""

from collections.abc import Collection

from datahub_joins.records.specs import Step
from datahub_joins.records.tables import Column
from datahub_joins.sql.quoting import quote_text

# Case matters: `Na` is sodium and `Nan` a province.
NULL_WORDS = (
    *("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "Null"),
    *("NaN", "nan", "NaT", "None", "\\N", "-", "?", "."),
)


# A bare `12e3` is more often a code than a number, so an exponent needs a point or a sign beside it.
_EXPONENT = r"-?\d(\.\d+e\+?|e\+)\d\d?"
_TRAILING_ZEROS = r"^(-?(?:0|[1-9]\d*))(?:\.0*|(\.\d*[1-9])0+)$"
# Other offsets stay as written: DuckDB releases disagree on how to cast them.
_YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?([ t]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?(z|\+00(:?00)?)?)?"
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# %y comes first because %Y would read `21` as the year 21.
_DATE_FORMATS: dict[Step, list[str]] = {
    "day-first-date": [f"%d/%m/{year}{time}" for year in ("%y", "%Y") for time in _TIMES],
    "month-first-date": [f"%m/%d/{year}{time}" for year in ("%y", "%Y") for time in _TIMES],
    "named-month-date": [
        "%d-%b-%y",
        "%d-%b-%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%b %d %Y",
    ],
}
# Valid UTF-8 in hexadecimal, less the codes 0 to 8. DuckDB's TRY is slow, and its lenient decode fails in 1.5.
_UTF8 = (
    "(0[9A-F]|[1-7].|(C[2-9A-F]|D.|E0[AB].|ED[89].|(E[1-9ABCEF]|F0[9AB].|F[1-3][89AB].|F48.)[89AB].)[89AB].)*"
)


def composed(text: str) -> str:
    return f"nfc_normalize(replace({text}, chr(9), ' '))"


def is_null_word(text: str, step: Step) -> str:
    words = [word for word in NULL_WORDS if not (word == "NA" and step == "null-words-but-na")]
    return f"{text} IN ({', '.join(map(quote_text, words))})"


def shortest_number(folded: str, step: Step) -> str:
    if step == "decimal-comma-number":
        folded = f"replace(replace({folded}, '.', ''), ',', '.')"
    elif step == "thousands-comma-number":
        folded = f"replace({folded}, ',', '')"
    spelled_out = (
        f"CASE WHEN regexp_full_match({folded}, '{_EXPONENT}') "
        f"THEN coalesce(CAST(TRY_CAST({folded} AS DECIMAL(38, 16)) AS VARCHAR), {folded}) ELSE {folded} END"
    )
    return f"regexp_replace({spelled_out}, '{_TRAILING_ZEROS}', '\\1\\2')"


def iso_date(folded: str, step: Step) -> str:
    """The ISO form, or NULL for what is no date."""
    if step in _DATE_FORMATS:
        text = folded if step == "named-month-date" else f"translate({folded}, '.-', '//')"
        parsed = f"try_strptime({text}, [{', '.join(map(quote_text, _DATE_FORMATS[step]))}])"
    else:
        parsed = (
            f"CASE WHEN regexp_full_match({folded}, '{_YEAR_FIRST}') "
            f"THEN TRY_CAST(upper({folded}) AS TIMESTAMP) END"
        )
    return f"replace(CAST({parsed} AS VARCHAR), ' 00:00:00', '')"


def apply_steps(text: str, steps: Collection[Step]) -> str:
    """A VARCHAR expression after these steps."""
    text = composed(text) if "compose" in steps else text
    value = f"trim({text})" if "trim" in steps else text
    result = value = f"lower({value})" if "lower" in steps else value
    for step in steps:
        if step.endswith("number"):
            result = shortest_number(value, step)
    for step in steps:
        if step.endswith("date"):
            result = f"coalesce({iso_date(value, step)}, {result})"
    for step in steps:
        if step.startswith("null-words"):
            result = f"CASE WHEN {is_null_word(f'trim({text})', step)} THEN NULL ELSE {result} END"
    return result


def binary_text_sql(blob: str) -> str:
    """Hive, Impala and others store text as bare bytes, so bytes that are valid UTF-8 are text.

    Other bytes get DuckDB's escapes, as do those with the control codes that fill a binary counter.
    """
    is_text = f"regexp_full_match(upper(hex({blob})), '{_UTF8}')"
    return f"CASE WHEN {is_text} THEN decode({blob}) ELSE CAST({blob} AS VARCHAR) END"


def text_sql(expression: str, column: Column) -> str:
    """A column as the text that `sources.arrow_text.as_text` gives."""
    if column.type == "BLOB":
        return binary_text_sql(expression)
    if column.type in ("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"):
        expression = f"timezone('UTC', {expression})"
    return expression if column.type == "VARCHAR" else f"CAST({expression} AS VARCHAR)"
