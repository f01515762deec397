"""Labels files: a row for each true join, the child on the left."""

import csv
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake import open_table, table_at
from datahub_joins.measure.measurement import KeyPair
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key
from datahub_joins.sources.interface import Source
from datahub_joins.store.lookup import column_names, table_name

HEADER = ("left_table", "left_columns", "right_table", "right_columns")

Link = tuple[str, str, frozenset[tuple[str, str]]]
"""A directed join, whatever the order of its column pairs."""


def link_of(left: Key, right: Key) -> Link:
    return left.table, right.table, frozenset(zip_longest(left.columns, right.columns, fillvalue=""))


def read_labels(path: Path) -> list[KeyPair]:
    """The file is read as lake tables are, so it may be saved in any of the ways that they may."""
    try:
        reader = open_table(table_at(str(path), format="csv").showing(HEADER))
        names = {column.name.strip().lower(): column.name for column in reader.columns}
        if missing := [name for name in HEADER if name not in names]:
            raise JoinsError(
                f"{path} has no column {', '.join(missing)}. Its header must be {','.join(HEADER)}."
            )
        rows = [
            row for batch in reader.batches([names[name] for name in HEADER]) for row in batch.to_pylist()
        ]
    except UnreadableTable as error:
        raise JoinsError(f"{path}: {error}") from error
    labels = []
    for number, row in enumerate(rows, 1):
        cells = [(cell or "").strip() for cell in row.values()]
        left, right = (Key(cells[i], tuple(map(str.strip, cells[i + 1].split("|")))) for i in (0, 2))
        if not all(cells) or len(left.columns) != len(right.columns):
            raise JoinsError(
                f"{path}, row {number}: give both tables, and as many columns for each, joined by |."
            )
        labels.append((left, right))
    return labels


def checked_labels(path: Path, profiles: Iterable[TableProfile], source: Source) -> list[KeyPair]:
    """The labels under the lake's own names, or an error for the first that it lacks."""
    tables = {profile.name: profile for profile in profiles}

    def checked(key: Key) -> Key:
        profile = tables[table_name(key.table, tables)]
        return Key(profile.name, column_names(source, profile, key.columns))

    labels = read_labels(path)
    if not labels:
        raise JoinsError(f"{path} has no labels below its header.")
    try:
        return [(checked(left), checked(right)) for left, right in labels]
    except JoinsError as error:
        raise JoinsError(f"{path}: {error}") from error


def write_labels(path: Path, labels: Iterable[KeyPair]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = ((a.table, "|".join(a.columns), b.table, "|".join(b.columns)) for a, b in labels)
        csv.writer(file).writerows([HEADER, *rows])
