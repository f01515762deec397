"""One set of columns from parts that were written at different times."""

from collections.abc import Sequence

import pyarrow as pa

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.parts import TEXT, Field, Part, has_type
from datahub_joins.lake.text import as_text


def merged_fields(parts: Sequence[Part]) -> list[Field]:
    """The parts' fields by name, whatever its case, each with a type that holds all its values."""
    merged: dict[str, Field] = {}
    for part in parts:
        if merged and not any(field.name.lower() in merged for field in part.fields):
            raise UnreadableTable("its files share no column: they are different tables, or have no header")
        for field in part.fields:
            known = merged.setdefault(field.name.lower(), field)
            if known.type is not field.type and known.type != field.type:
                merged[field.name.lower()] = known._replace(type=_wider(known.type, field.type))
    untyped = {
        name for name, field in merged.items() if field.type is not TEXT and pa.types.is_null(field.type)
    }
    if not untyped:
        return list(merged.values())
    # A column of nothing but nulls is text, unless another part shows it to be a list or a struct.
    nested = {name.lower() for part in parts for name in part.left_out}
    nested |= {".".join(f.path[:n]).lower() for f in merged.values() for n in range(1, len(f.path))}
    return [
        field._replace(type=TEXT) if name in untyped else field
        for name, field in merged.items()
        if not (name in untyped and name in nested)
    ]


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    try:
        schemas = [pa.schema([("x", one)]), pa.schema([("x", other)])]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return TEXT
    if pa.types.is_floating(kind) and pa.null() not in (one, other):
        return pa.float64()
    return TEXT if pa.types.is_decimal256(kind) else kind


def widened(array: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    """One part's values in the merged column's type."""
    if has_type(array, kind):
        return array
    try:
        return as_text(array) if kind == TEXT else array.cast(kind)
    except pa.ArrowException:
        raise UnreadableTable(f"its files give {name} types that cannot be merged without loss") from None
