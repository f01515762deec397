"""Typed values as the text that DuckDB would give them."""

from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    import duckdb

# Valid UTF-8 in hexadecimal, less the codes 0 to 8. DuckDB's TRY is slow, and its lenient decode fails in 1.5.
_UTF8 = (
    "(0[9A-F]|[1-7].|(C[2-9A-F]|D.|E0[AB].|ED[89].|(E[1-9ABCEF]|F0[9AB].|F[1-3][89AB].|F48.)[89AB].)[89AB].)*"
)


def as_text(values: pa.Array) -> pa.StringArray:
    """Spell each value as DuckDB's `CAST(x AS VARCHAR)` does. Zoned timestamps are spelled in UTC.

    Bytes are spelled by `binary_text_sql`.
    """
    kind = values.type
    if pa.types.is_string(kind):
        return values
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return values.cast(pa.string())
    spelling = binary_text_sql("x") if pa.types.is_binary(kind) else "CAST(x AS VARCHAR)"
    with _database().cursor() as cursor:
        spelled = cursor.from_arrow(pa.table({"x": values})).project(spelling)
        return spelled.to_arrow_table().column(0).combine_chunks()


def binary_text_sql(blob: str) -> str:
    """Hive, Impala and others store text as bare bytes, so bytes that are valid UTF-8 are text.

    Other bytes get DuckDB's escapes, as do those with the control codes that fill a binary counter.
    """
    is_text = f"regexp_full_match(upper(hex({blob})), '{_UTF8}')"
    return f"CASE WHEN {is_text} THEN decode({blob}) ELSE CAST({blob} AS VARCHAR) END"


def arrow_type(sql_type: str) -> pa.DataType:
    with _database().cursor() as cursor:
        return cursor.sql(f"SELECT CAST(NULL AS {sql_type})").to_arrow_table().schema.types[0]


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    """With plain text in place of each dictionary."""
    if not any(map(pa.types.is_dictionary, batch.schema.types)):
        return batch
    columns = [c.dictionary_decode() if isinstance(c, pa.DictionaryArray) else c for c in batch.columns]
    return pa.RecordBatch.from_arrays(columns, batch.column_names)
