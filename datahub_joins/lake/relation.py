"""The DuckDB expression that reads a table's own files and gives the reader's rows."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import quote

import pyarrow as pa

from datahub_joins.errors import JoinsError
from datahub_joins.lake.formats.columnar import sql_type
from datahub_joins.lake.list_types import is_list
from datahub_joins.lake.partitions import HIVE_NULL
from datahub_joins.lake.parts import JSON, Field, Part, Path, Scan
from datahub_joins.records.tables import Table
from datahub_joins.sql.file_literals import duckdb_path, file_literal
from datahub_joins.sql.line_breaks import listed
from datahub_joins.sql.quoting import quote_name, quote_text
from datahub_joins.storage.access import Access
from datahub_joins.storage.files import list_files

_LONGEST_LIST = 8_000
_PLAIN_VALUE = re.compile(r"(?!null$)[\w.-]+", re.ASCII | re.IGNORECASE)
_FILE = "source file"


class NeedsCopy(Exception):
    """No SQL over the table's own files gives its rows. The message completes "because ..."."""


class Call(NamedTuple):
    """A relation, before and after the argument that names its files."""

    before: str
    after: str

    def over(self, table: Table, access: Access) -> str:
        return self.before + _files(table, access) + self.after


def failing_relation(reason: NeedsCopy) -> str:
    return f"(SELECT error({quote_text(f'DuckDB needs a copy of this table, because {reason}')}))"


def direct_call(
    table: Table,
    parts: Sequence[Part],
    partitions: Sequence[Mapping[str, str | None]],
    stored: Sequence[Field],
    keys: Sequence[str],
    withheld: Mapping[str, str],
    lenient: Scan | None = None,
) -> Call:
    """`stored` are the merged fields of the parts, and `keys` the columns that come from folders alone.

    `withheld` gives the new name of each field whose own name must not be in the SQL. `lenient` is a scan that
    gets past what each part needs a copy for.
    """
    scan = lenient or parts[0].scan
    if not lenient and (copy_reason := next((part.copy_reason for part in parts if part.copy_reason), None)):
        raise NeedsCopy(copy_reason)
    if scan is None or not (lenient or all(part.scan == scan for part in parts)):
        raise NeedsCopy("its files are not all laid out alike")
    options = list(scan.options)
    absent = _absent_columns(parts, stored) if table.logged_columns else ""
    uneven = bool(absent) or any(
        part.fields != parts[0].fields or part.left_out != parts[0].left_out for part in parts
    )
    if uneven:
        _check_mergeable(parts, stored)
    if scan.function == "read_json":
        options.append(f"columns={_json_columns(stored)}")
    elif uneven:
        options.append("union_by_name=true")

    hive = bool(keys) and _hive_agrees(table, partitions, keys)
    if hive:
        options += ["hive_partitioning=true", "hive_types_autocast=false"]
    elif scan.function != "read_text" and any("=" in file.uri for file in table.files):
        options.append("hive_partitioning=false")
    cast = scan.function == "read_parquet" and (
        uneven
        or any(part.needs_cast for part in parts)
        or any(pa.types.is_null(field.type) for field in parts[0].fields)
    )
    sources = [(field.name,) if scan.before else parts[0].source_path(field) for field in stored]
    selected = "*"
    if cast or (keys and not hive) or any(len(path) > 1 for path in sources):
        items = [_item(field, path, cast) for field, path in zip(stored, sources, strict=True)]
        items += [quote_name(key) if hive else _folder_item(table, key) for key in keys]
        selected = listed(items)
    if keys and not hive:
        options.append(f"filename={quote_text(_FILE)}")
    after = f",\n    {listed(options)})" if options else ")"
    after += scan.after
    if scan.before and (withheld or selected != "*"):
        raise NeedsCopy("its columns cannot be selected")
    names = [withheld.get(field.name, field.name) for field in stored]
    if withheld:
        folders = {key.lower() for values in partitions for key in values}
        spelled = (
            selected != "*"
            or any(option.startswith("columns=") for option in options)
            or not folders.isdisjoint(map(str.lower, withheld))
        )
        # An alias goes by position, so every file must have these columns and no others.
        if spelled or uneven or parts[0].left_out:
            raise NeedsCopy("some of its names may be values")
        after += f"\n    AS t({listed(map(quote_name, names))})"
    if not lenient and any(part.has_empty_rows for part in parts):  # A join never matches such rows.
        after += f"\n    WHERE coalesce({listed(map(quote_name, names))}) IS NOT NULL"
    elif selected == "*" and not withheld:
        return Call(f"{scan.before}{scan.function}(", after)
    if absent:
        after += f"\n    UNION ALL BY NAME SELECT {absent} WHERE false)"
    return Call(f"(SELECT {selected}\n    FROM {'(FROM ' if absent else ''}{scan.function}(", f"{after})")


def _absent_columns(parts: Sequence[Part], stored: Sequence[Field]) -> str:
    """A null for each column that the table's log names and none of these files holds."""
    held = {field.name for part in parts for field in part.fields}
    absent = [field for field in stored if field.name not in held]
    if any(field.path != (field.name,) for field in absent):
        raise NeedsCopy("its log names a field that its files lack")
    return ", ".join(f"NULL AS {quote_name(field.name)}" for field in absent)


def _check_mergeable(parts: Sequence[Part], stored: Sequence[Field]) -> None:
    merged = {field.name.lower(): field for field in stored}
    for part in parts:
        for field in part.fields:
            whole = merged.get(field.name.lower())
            if whole is None:
                if not pa.types.is_null(field.type):
                    raise NeedsCopy("a field is a list or a struct in only some of its files")
                continue
            numbers = all(
                pa.types.is_signed_integer(t) or pa.types.is_float64(t) for t in (field.type, whole.type)
            )
            lists = is_list(whole.type) and (is_list(field.type) or whole.type is JSON)
            if field.path != whole.path or not (field.type in (whole.type, pa.null()) or numbers or lists):
                raise NeedsCopy("its files disagree on a column's name or type")
    if len({tuple(field for field in part.fields if len(field.path) > 1) for part in parts}) > 1:
        raise NeedsCopy("its files disagree on a struct's fields")


def _item(field: Field, path: Path, cast: bool) -> str:
    value = quote_name(path[0]) + "".join(f"[{quote_text(step)}]" for step in path[1:])
    if cast:
        value = f"CAST({value} AS {sql_type(field.type)})"
    return value if value == quote_name(field.name) else f"{value} AS {quote_name(field.name)}"


def _json_columns(fields: Sequence[Field]) -> str:
    tree: dict[str, Any] = {}
    for field in fields:
        node = tree
        for step in field.path[:-1]:
            node = node.setdefault(step, {})
        node[field.path[-1]] = sql_type(field.type)

    def kind(node: dict[str, Any] | str) -> str:
        if isinstance(node, str):
            return node
        return f"STRUCT({', '.join(f'{quote_name(name)} {kind(child)}' for name, child in node.items())})"

    return (
        "{" + ", ".join(f"{quote_text(name)}: {quote_text(kind(node))}" for name, node in tree.items()) + "}"
    )


def _hive_agrees(table: Table, partitions: Sequence[Mapping[str, str | None]], keys: Sequence[str]) -> bool:
    """DuckDB also takes folders above the table for partitions, and the text NULL for a null."""
    return "=" not in table.uri and all(
        list(values) == list(keys)
        and all(_PLAIN_VALUE.fullmatch(text or "") for text in (*keys, *values.values()))
        for values in partitions
    )


def _folder_item(table: Table, key: str) -> str:
    if quote(key) != key:
        raise NeedsCopy("a partition's name needs escaping")
    below = f"{quote_name(_FILE)}[{len(duckdb_path(table.uri)) + 1}:]"
    value = f"regexp_extract_all({below}, {quote_text(f'(?i)/{re.escape(key)}=([^/]*)/')}, 1)[-1]"
    return f"url_decode(nullif({value}, {quote_text(HIVE_NULL)})) AS {quote_name(key)}"


def _files(table: Table, access: Access) -> str:
    if any("\\" in file.uri and glob.has_magic(file.uri) for file in table.files):
        raise NeedsCopy("DuckDB cannot spell its path")
    if table.files[0].uri == table.uri:
        return file_literal(table.uri)
    if may_have_glob(table) and (pattern := _exact_glob(table, access)):
        return quote_text(f"{glob.escape(duckdb_path(table.uri))}/{pattern}")
    files = f"[{listed(file_literal(file.uri) for file in table.files)}]"
    if len(files) > _LONGEST_LIST:
        raise NeedsCopy("it has too many files to list")
    return files


def may_have_glob(table: Table) -> bool:
    """A glob over a table with a log would bring back deleted rows as soon as the table changes."""
    return table.format not in ("delta", "iceberg") and any(file.uri != table.uri for file in table.files)


def _exact_glob(table: Table, access: Access) -> str | None:
    """A pattern that matches the table's files and nothing else in its folder."""
    wanted = [file.uri[len(table.uri) + 1 :].split("/") for file in table.files]
    try:
        present = [file.uri[len(table.uri) + 1 :].split("/") for file in list_files(table.uri, access)]
    except JoinsError:
        return None
    if len(set(map(len, wanted))) > 1:
        for name in _name_patterns(sorted({path[-1] for path in wanted})):
            if sorted(path for path in present if fnmatchcase(path[-1], name)) == sorted(wanted):
                return f"**/{name}"
        return None
    *levels, names = (sorted(set(level)) for level in zip(*wanted, strict=True))
    folders = [_folder_pattern(level) for level in levels]
    # Where tables share a folder, only the name of a folder or a file below it tells them apart.
    spelled = [
        glob.escape(level[0]) if len(level) == 1 and "=" not in level[0] else pattern
        for level, pattern in zip(levels, folders, strict=True)
    ]
    for steps in ([*above, name] for above in (folders, spelled) for name in _name_patterns(names)):
        matched = [path for path in present if len(path) == len(steps) and all(map(fnmatchcase, path, steps))]
        if sorted(matched) == sorted(wanted):
            return "/".join(steps)
    return None


def _common_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(list(names))  # noqa: RUF071 (by character is what is wanted)


def _folder_pattern(names: Sequence[str]) -> str:
    key, is_pair, _ = _common_start(names).partition("=")
    return f"{glob.escape(key)}=*" if is_pair else "[!._]*"


def _name_patterns(names: Sequence[str]) -> Iterator[str]:
    ending = _common_start([name[::-1] for name in names])[::-1]
    extension = glob.escape(ending[ending.index(".") :]) if "." in ending else ""
    yield f"*{extension}"
    yield f"[!._]*{extension}"
    yield f"{glob.escape(_common_start(names).removesuffix(extension))}*{extension}"
    if len(names) == 1:
        yield glob.escape(names[0])
