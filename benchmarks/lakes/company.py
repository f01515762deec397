"""Lay a tidy schema out as a company would: in layers, in two environments, and with a snapshot."""

import csv
import random
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from datahub_joins.measure.measurement import KeyPair
from datahub_joins.profile.name_words import words_of
from datahub_joins.records.specs import Key
from datahub_joins.train.labels import link_of, read_labels

# Each gives the path of a table, and of its snapshot.
LAYOUTS = {
    "folders": ("{env}/{layer}/{table}", "{env}/snapshots/2024-03-31/{table}"),
    "layer-first": ("{layer}/{env}/{table}", "{layer}/{env}/{table}_20240331"),
    "prefixes": ("{env}/{layer}_{table}", "{env}/{layer}_{table}_2024_03"),
    "side-copy": ("{other_env}/{layer}/{table}", "{other_env}/{layer}/2023-12/{table}"),
    "glued": ("{layer}_{env}/{table}", "{layer}_{env}_2024q1/{table}"),
    "flat": ("{env}_{layer}_{table}", "{env}_{layer}_{table}_v1"),
    "suffixes": ("{table}__{layer}_{other_env}", "history/june/{table}__{layer}_{other_env}"),
    "domains": ("{env}/{domain}/{layer}/{table}", "{env}/{domain}/{layer}_20231231/{table}"),
}
_LAYERS = ("bronze silver gold", "raw stg mart", "landing curated serving", "roh kern sicht", "src ods dwh")
_ENVIRONMENTS = ("prod dev", "live sandbox", "prd uat", "blue green", "main scratch")
_STYLES: tuple[Callable[[tuple[str, ...]], str], ...] = (
    lambda words: "_".join(words).upper(),
    lambda words: "".join(map(str.title, words)),
    "_".join,
)

Origin = tuple[str, str]
"""A table and a column of the tidy schema."""


@dataclass(frozen=True)
class Copy:
    """One table of the tidy schema, as it stands in one place."""

    source: str
    columns: dict[str, list[str]]
    """By the column's name in the tidy schema. Those that a layer adds start with an underscore."""
    names: dict[str, str]
    title: str
    layer: str = ""
    environment: str = ""
    snapshot: bool = False

    @property
    def rows(self) -> range:
        return range(len(next(iter(self.columns.values()))))

    def only(self, rows: list[int]) -> "Copy":
        return replace(self, columns={name: [cells[i] for i in rows] for name, cells in self.columns.items()})

    def adding(self, source: str, name: str, cells: list[str], first: bool = False) -> "Copy":
        columns = {source: cells} | self.columns if first else self.columns | {source: cells}
        return replace(self, columns=columns, names=self.names | {source: name})

    def tuples(self, columns: tuple[str, ...]) -> list[tuple[str, ...]]:
        return list(zip(*(self.columns[name] for name in columns), strict=True))


class CompanyLake:
    def __init__(self, tables: dict[str, Copy], declared: list[KeyPair], unknown: list[KeyPair]) -> None:
        self._tables = tables
        self._declared = {link_of(*pair): pair for pair in declared}
        self._unknown = {link_of(*both) for pair in unknown for both in (pair, pair[::-1])}
        self._places = {(t.source, t.environment, t.layer, t.snapshot) for t in tables.values()}
        self.wanted = {
            (name, str(left), str(right))
            for left, right in declared
            for name, child in tables.items()
            if child.source == left.table
            if any(t.source == right.table and t.environment == child.environment for t in tables.values())
        }
        """Each copy of each declared key's child, if its environment has the parent."""

    def judge(self, left: Key, right: Key) -> tuple[str, tuple[str, str, str] | None]:
        """What kind of suggestion this is, and which of the wanted joins if it is intended."""
        a, b = self._tables[left.table], self._tables[right.table]
        if a.environment != b.environment:
            return "environments", None
        if a.source == b.source and a is not b:
            return "copies", None
        ours, theirs = self._original(left), self._original(right)
        for name, child, parent, link in (
            (left.table, a, b, link_of(ours, theirs)),
            (right.table, b, a, link_of(theirs, ours)),
        ):
            if pair := self._declared_as(link):
                nearest = self._is_nearest(child, parent)
                return ("intended", (name, str(pair[0]), str(pair[1]))) if nearest else ("layer", None)
        return "unknown" if link_of(ours, theirs) in self._unknown else "undeclared", None

    def _declared_as(self, link: tuple) -> KeyPair | None:
        """As in `evaluate`, the members of a composite key may stand for it."""
        wider = (
            pair for whole, pair in self._declared.items() if whole[:2] == link[:2] and link[2] < whole[2]
        )
        return self._declared.get(link) or next(wider, None)

    def _original(self, key: Key) -> Key:
        table = self._tables[key.table]
        sources = {name: source for source, name in table.names.items()}
        # A surrogate key stands for the column that it replaces.
        return Key(table.source, tuple(sources.get(name, name).removeprefix("_sk ") for name in key.columns))

    def _is_nearest(self, child: Copy, parent: Copy) -> bool:
        for place in ((child.layer, child.snapshot), (child.layer, False)):
            if (parent.source, child.environment, *place) in self._places:
                return (parent.layer, parent.snapshot) == place
        return not parent.snapshot


def build_lake(schema: Path, root: Path, layout: str, draw: random.Random) -> CompanyLake:
    tidy = {path.stem: _read(path) for path in sorted((schema / "lake").glob("*.csv"))}
    labels = [
        pair
        for pair in read_labels(schema / "truth.csv")
        if all(key.table in tidy and tidy[key.table].columns.keys() >= set(key.columns) for key in pair)
    ]
    declared = [pair for pair in labels if _is_unique(tidy[pair[1].table], pair[1].columns)]
    unknown = [pair for pair in labels if pair not in declared]
    unknown += read_labels(schema / "dropped.csv") if (schema / "dropped.csv").exists() else []
    layers, (main, other) = draw.choice(_LAYERS).split(), draw.choice(_ENVIRONMENTS).split()
    sample = _sample(tidy, declared, draw)
    seed, tables = draw.random(), {}
    developed = draw.choice([layers, layers[1:2], layers[:2]])
    for environment, sources in ((main, tidy), (other, sample)):
        # The same seed gives both environments the same columns.
        for table in _layers(sources, declared, layers, random.Random(seed)):
            if environment == main or (
                table.layer in developed and not table.snapshot and draw.random() < 0.9
            ):
                path = LAYOUTS[layout][table.snapshot].format(
                    env=environment,
                    other_env="" if environment == main else other,
                    layer=table.layer,
                    table=table.title,
                    domain=("sales", "ops")[zlib.crc32(table.source.encode()) % 2],
                )
                tables[path.strip("/_")] = replace(table, environment=environment)
    for name, table in tables.items():
        _write(root / f"{name}.csv", table)
    return CompanyLake(tables, declared, unknown)


def _layers(
    tidy: dict[str, Copy], declared: list[KeyPair], layers: list[str], draw: random.Random
) -> Iterator[Copy]:
    keys = {(key.table, column) for pair in declared for key in pair for column in key.columns}
    raw_style, duplicates = draw.choice(_STYLES), draw.choice([0, 0, 0.01])
    clean = {}
    for name, table in tidy.items():
        raw = _renamed(table, raw_style).only([*table.rows, *table.rows[: int(duplicates * len(table.rows))]])
        loaded = [f"2024-04-0{1 + i % 3} 02:00:00" for i in raw.rows]
        yield replace(raw.adding("_loaded", "_loaded_at", loaded), layer=layers[0])
        clean[name] = replace(_cleaned(table, keys, draw), layer=layers[1])
        if draw.random() < 0.9:
            yield clean[name]
            if draw.random() < 0.5:
                yield replace(clean[name], snapshot=True)
    served = {name: table for name, table in clean.items() if draw.random() < 0.6}
    if draw.random() < 0.5:
        served = _with_surrogate_keys(served, declared)
    parents = {right.table for _, right in declared}
    for name, table in served.items():
        title = f"{'dim' if name in parents else 'fct'}_{'_'.join(words_of(name))}"
        yield replace(_narrowed(table, keys, 0.3, draw), layer=layers[2], title=title)


def _renamed(table: Copy, style: Callable[[tuple[str, ...]], str]) -> Copy:
    names = {source: style(words_of(name)) for source, name in table.names.items()}
    return replace(table, names=names) if len(set(names.values()) - {""}) == len(names) else table


def _cleaned(table: Copy, keys: set[Origin], draw: random.Random) -> Copy:
    """In snake case, with `id` and `name` named after the table, and without a few columns."""
    own = words_of(table.source)
    table = _renamed(
        table, lambda words: "_".join((*own, *words) if words in (("id",), ("name",)) else words)
    )
    return _narrowed(table, keys, 0.1, draw)


def _narrowed(table: Copy, keys: set[Origin], share: float, draw: random.Random) -> Copy:
    kept = {
        name: cells
        for at, (name, cells) in enumerate(table.columns.items())
        if draw.random() > share or at < 2 or (table.source, name.removeprefix("_sk ")) in keys
    }
    return replace(table, columns=kept)


def _with_surrogate_keys(tables: dict[str, Copy], declared: list[KeyPair]) -> dict[str, Copy]:
    """A parent gets a new counter, which replaces the natural key in children that no table refers to."""
    tables, parents = dict(tables), {right.table for _, right in declared}
    uses = [(left.table, column) for left, _ in declared for column in left.columns]
    for left, right in declared:
        simple = len(left.columns) == 1 and uses.count((left.table, left.columns[0])) == 1
        if simple and left.table not in parents and {left.table, right.table} <= tables.keys():
            (ours,), (theirs,), child, parent = (
                left.columns,
                right.columns,
                tables[left.table],
                tables[right.table],
            )
            numbers = {cell: str(i) for i, cell in enumerate(sorted(parent.columns[theirs], reverse=True), 1)}
            stem = "_".join(word for word in words_of(child.names[ours]) if word not in ("id", "key"))
            own = f"{'_'.join(words_of(parent.source))}_sk"
            if f"{stem}_sk" in child.names.values() or parent.names.get(f"_sk {theirs}", "") != own * (
                own in parent.names.values()
            ):
                continue
            cells = [numbers[cell] for cell in parent.columns[theirs]]
            tables[right.table] = parent.adding(f"_sk {theirs}", own, cells, first=True)
            child = child.adding(
                f"_sk {ours}", f"{stem}_sk", [numbers.get(c, "") for c in child.columns[ours]]
            )
            tables[left.table] = replace(child, columns={n: c for n, c in child.columns.items() if n != ours})
    return tables


def _sample(tidy: dict[str, Copy], declared: list[KeyPair], draw: random.Random) -> dict[str, Copy]:
    """For development: the parents whole, and a share of the rows of the tables that nothing refers to."""
    share, parents = draw.choice([0.2, 0.5, 1]), {right.table for _, right in declared}
    return {
        name: table.only([i for i in table.rows if name in parents or i < 30 or draw.random() < share])
        for name, table in tidy.items()
    }


def _is_unique(table: Copy, columns: tuple[str, ...]) -> bool:
    keys = [key for key in table.tuples(columns) if all(key)]
    return len(set(keys)) == len(keys)


def _read(path: Path) -> Copy:
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = filter(None, csv.reader(file))
    columns = {name: [row[at] for row in rows] for at, name in enumerate(header)}
    return Copy(path.stem, columns, {name: name for name in header}, path.stem)


def _write(path: Path, table: Copy) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        header = [table.names[source] for source in table.columns]
        csv.writer(file).writerows([header, *zip(*table.columns.values(), strict=True)])
