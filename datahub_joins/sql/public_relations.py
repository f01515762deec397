"""What follows FROM in SQL that others read: a table's own location, and no partition's name."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from datahub_joins.lake.relation import file_literal
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sql.quoting import quote_name, quote_text

_SCANS = {"delta": "delta_scan", "iceberg": "iceberg_scan"}
_READERS = {"csv": "read_csv", "tsv": "read_csv", "jsonl": "read_json", "excel": "read_xlsx"}
# The rest of a path literal that names no partition: steps such as `/day=*`, `/orders` and `/part-*.csv`.
_NO_PARTITION = re.compile(r"(/(\w+=\*|(\[!\._\])?[\w.*+-]+))*'")
_WIDER = "/* also reads any file there that is not part of the table */"


def public_relation(profile: TableProfile) -> str:
    """For DuckDB. The profile's own may list partition folders or name a local copy.

    Where this one may give other rows, a comment in it says so.
    """
    table = profile.table
    if not table.files:  # It came from a record, which holds the public relation.
        return profile.relation
    if table.format in _SCANS:
        return with_leaves(f"{_SCANS[table.format]}({quote_text(table.uri)})", profile)
    opening = file_literal(table.uri)[:-1]
    _, *mentions = profile.relation.split(opening)
    if len(mentions) == 1 and _NO_PARTITION.match(mentions[0]):
        return profile.relation
    folder = table.files[0].uri != table.uri
    suffix = PurePosixPath(table.files[0].uri).suffix
    files = opening + quote_text(f"/**/*{suffix}" if folder else "")[1:]
    one = re.escape(opening) + "/(?:[^']|'')*'"
    relation, found = re.subn(
        rf"\[{one}(?:, {one})*\]|{one}", lambda _: f"{files} {_WIDER}", profile.relation
    )
    return relation if found else _unrepaired(profile, files, folder)


def _unrepaired(profile: TableProfile, files: str, folder: bool) -> str:
    """The nearest that DuckDB's own reader comes to a table that we read through a converted copy."""
    table, repair = profile.table, profile.repair
    options = [f"sheet={quote_text(value)}" for name, value in table.options if name == "sheet"]
    if table.format in ("csv", "tsv", "excel"):
        options.append("all_varchar=true")
    if table.format in ("csv", "tsv"):
        options += ["null_padding=true", "strict_mode=false"]
        if repair and repair.encoding:  # DuckDB's other encodings need an extension.
            options.append(
                "encoding='utf-16'" if repair.encoding.startswith("utf-16") else "encoding='latin-1'"
            )
        if not folder and not profile.excluded:  # DuckDB may take another row for the header.
            options.append(f"names=[{', '.join(quote_text(column.name) for column in profile.columns)}]")
    if folder:
        partitioned = any(column.column.partition for column in profile.columns)
        options += ["union_by_name=true"] if table.format != "avro" else []
        options.append(f"hive_partitioning={str(partitioned).lower()}")
        options += ["hive_types_autocast=false"] if partitioned else []
    cause = f", because {repair.cause}" if repair else ""
    remark = f"/* may fail or differ{cause}; `datahub-joins explain` has exact SQL */"
    call = f"{_READERS.get(table.format, f'read_{table.format}')}({', '.join([files, *options])} {remark})"
    return (
        f"(SELECT ltrim(COLUMNS(*)) FROM {call})" if repair and repair.spaced else with_leaves(call, profile)
    )


def with_leaves(relation: str, profile: TableProfile, columns: Sequence[str] | None = None) -> str:
    """Give the fields of structs the flat names that join conditions use."""
    leaves = [
        f"{'.'.join(map(quote_name, column.column.path))} AS {quote_name(column.name)}"
        for column in profile.columns
        if len(column.column.path) > 1 and (columns is None or column.name in columns)
    ]
    return f"(SELECT *, {', '.join(leaves)} FROM {relation})" if leaves else relation
