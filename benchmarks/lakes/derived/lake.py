"""A real schema in memory, with its true joins.

A row is a dict. Fields whose names start with `#` are never written: they keep a key as it was, so that the true pairs
of rows are known however the visible columns are rewritten.
"""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

MAX_ROWS = 1500
INTEGER = re.compile(r"0|[1-9]\d{0,17}")
DATE = re.compile(r"\d{4}-\d\d-\d\d")

Row = dict[str, Any]
Pairs = Counter[tuple[float, float]]
"""How often a join returns each pair of rows. A pair is the two rows' identities."""


class Column(NamedTuple):
    table: str
    name: str

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"

    @property
    def hidden(self) -> "Column":
        return Column(self.table, f"#{self.name}")


class Link(NamedTuple):
    """The rows of two tables whose fields are equal. A list stands for each of its items."""

    child: Column
    parent: Column
    condition: Callable[[Row, Row], bool] | None = None


class Case(NamedTuple):
    kind: str
    spelling: object
    link: Link


@dataclass
class Lake:
    tables: dict[str, list[Row]]
    children: dict[Column, list[Column]]
    """The declared keys, by parent. The columns of a composite key are one field, named `a|b`."""
    formats: dict[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    also_true: list[Link] = field(default_factory=list)
    """Joins that are right but are not asked for."""
    counters: list[Column] = field(default_factory=list)
    """Planted columns that join nothing."""
    taken: set[Column] = field(default_factory=set)
    """Parents with a key that a rewrite has used."""
    dated: set[str] = field(default_factory=set)
    """Tables where another date would make it unclear which version of a row is meant."""

    def copy(self) -> "Lake":
        tables = {name: [dict(row) for row in rows] for name, rows in self.tables.items() if rows}
        children = {
            parent: [child for child in its if child.table in tables]
            for parent, its in self.children.items()
            if parent.table in tables
        }
        return Lake(tables, children, also_true=list(self.also_true))

    def values(self, column: Column) -> list:
        """The distinct values, in the order of the rows."""
        return list(dict.fromkeys(row[column.name] for row in self.tables[column.table] if row[column.name]))

    def columns(self, table: str) -> list[str]:
        return [name for name in self.tables[table][0] if not name.startswith("#")]

    def dates(self, table: str) -> list[str]:
        def first(name: str) -> str:
            return str(next((row[name] for row in self.tables[table] if row[name]), ""))

        return [name for name in self.columns(table) if DATE.match(first(name))]

    def replace(self, column: Column, cells: Callable[[Row], Row]) -> None:
        """Put the columns that `cells` gives for each row in the place of this one."""
        rows = self.tables[column.table]
        place = list(rows[0]).index(column.name)
        for number, row in enumerate(rows):
            new, old = cells(row), list(row.items())
            rows[number] = dict(old[:place]) | new | dict(old[place + 1 :]) | new

    def store_as(self, table: str, format: str) -> None:
        """CSV is the default, and never replaces a format that another column of the table needs."""
        if format != "csv":
            self.formats[table] = format

    def true_links(self) -> Iterator[Link]:
        """The cases, the declared keys, and the joins of two children of one parent."""
        yield from (case.link for case in self.cases)
        yield from self.also_true
        for parent, children in self.children.items():
            yield from (Link(a.hidden, b.hidden) for a, b in combinations([*children, parent], 2))

    def pairs(self, link: Link) -> Pairs:
        parents = defaultdict(list)
        for row in self.tables[link.parent.table]:
            for item in items(row, link.parent.name):
                parents[item].append(row)
        return Counter(
            (child["#"], parent["#"])
            for child in self.tables[link.child.table]
            for item in items(child, link.child.name)
            for parent in parents.get(item, ())
            if not link.condition or link.condition(child, parent)
        )

    def identity(self, table: str) -> str:
        """The column that tells a table's rows apart in the result of a join."""
        return f"weight_{list(self.tables).index(table):02}"

    def write(self, folder: Path) -> None:
        """Each row gets a decimal that no other row of the lake has, so that it can be no key."""
        folder.mkdir(parents=True)
        numbers = iter(Random(0).sample(range(10**6), sum(map(len, self.tables.values()))))
        for table, rows in self.tables.items():
            identity = self.identity(table)
            for row in rows:
                row["#"] = row[identity] = (next(numbers) * 10 + 7) / 10**4
            columns = {name: [row[name] for row in rows] for name in self.columns(table)}
            write_table(folder / f"{table}.{self.formats.get(table, 'csv')}", columns)


def items(row: Row, name: str) -> list:
    """The keys that a row holds in a field, as text: none if a part is null, and several in a rewritten list."""
    cells = [row.get(name)] if name.startswith("#") else [row.get(part) for part in name.split("|")]
    if name.startswith("#") and isinstance(cells[0], list):
        return cells[0]
    return [] if None in cells else ["|".join(map(str, cells))]


def typed(values: list) -> list:
    """Whole numbers as numbers, as a typed format holds them."""
    whole = all(value is None or (isinstance(value, str) and INTEGER.fullmatch(value)) for value in values)
    return [value and int(value) for value in values] if whole else values


def write_table(path: Path, columns: dict[str, list]) -> None:
    if path.suffix != ".csv":
        columns = {name: typed(values) for name, values in columns.items()}
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path)
        return
    rows = zip(*columns.values(), strict=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([columns, *rows])
        else:
            file.writelines(
                json.dumps(dict(zip(columns, row, strict=True)), default=str) + "\n" for row in rows
            )


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return [{name: cell or None for name, cell in row.items()} for row in csv.DictReader(file)]


def read_schema(folder: Path) -> Lake:
    """Keys that the labels leave out, since too many of their rows have no parent, still count as true."""
    lake = Lake({path.stem: read_rows(path) for path in sorted((folder / "lake").glob("*.csv"))}, {})
    for label in (row for path in sorted(folder.glob("*.csv")) for row in read_rows(path)):
        child, parent = (
            Column(label[f"{side}_table"], label[f"{side}_columns"]) for side in ("left", "right")
        )
        if all(key.table in lake.tables for key in (child, parent)):
            if "reason" in label:
                lake.also_true.append(Link(child.hidden, parent.hidden))
            else:
                lake.children.setdefault(parent, []).append(child)
            for key in (child, parent):
                for row in lake.tables[key.table]:
                    row[key.hidden.name] = next(iter(items(row, key.name)), None)
    cap_rows(lake)
    return lake


def cap_rows(lake: Lake) -> None:
    """A parent keeps its first rows, so that a counter stays dense. Other tables keep a sample of their rows."""
    parents = {parent.table for parent in lake.children}
    known = {parent: set(lake.values(parent.hidden)) for parent in lake.children}
    for table in parents:
        del lake.tables[table][MAX_ROWS:]
    size = None
    while size != (size := sum(map(len, lake.tables.values()))):
        for parent, children in lake.children.items():
            lost = known[parent] - set(lake.values(parent.hidden))
            for table, name in (child.hidden for child in children if lost):
                lake.tables[table] = [row for row in lake.tables[table] if row[name] not in lost]
    for table, rows in lake.tables.items():
        kept = Random(0).sample(range(len(rows)), min(len(rows), MAX_ROWS))
        lake.tables[table] = [rows[number] for number in sorted(kept)]
