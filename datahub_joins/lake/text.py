"""Typed values as the text that DuckDB would give them."""

import pyarrow as pa
import pyarrow.compute as pc


def as_text(values: pa.Array) -> pa.StringArray:
    """Spell each value as DuckDB's `CAST(x AS VARCHAR)` does."""
    kind = values.type
    if pa.types.is_string(kind):
        return values
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return pc.cast(values, pa.string())
    import duckdb

    with duckdb.connect(config={"threads": 1}) as connection:
        cast = connection.from_arrow(pa.table({"x": values})).project("CAST(x AS VARCHAR)")
        return cast.to_arrow_table().column(0).combine_chunks()
