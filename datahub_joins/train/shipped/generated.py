"""Random relational lakes with known keys, holding what the labelled data has too little of."""

import csv
import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

from datahub_joins.discover.measure import KeyPair
from datahub_joins.records.joins import Key

_THINGS = """account address agent asset batch booking branch brand campaign carrier channel claim clinic contract
course customer dealer department device doctor driver employee event facility farm field flight hotel incident
invoice job lab lesson library loan machine member merchant meter order parcel partner patient payment permit plan
plant policy product project property provider region room route sensor session shipment site store student
subscription supplier survey teacher tenant ticket trip user vehicle vendor visit warehouse zone""".split()
_ROLES = [
    ("ship_to", "bill_to"),
    ("origin", "destination"),
    ("from", "to"),
    ("home", "away"),
    ("primary", "backup"),
]
_ACTORS = [
    "created_by",
    "approved_by",
    "owner",
    "assigned_to",
    "updated_by",
    "buyer",
    "seller",
    "reviewer",
    "user",
    "rep",
]
_QUALIFIERS = ["default", "current", "original", "preferred", "last", "main", "target"]
_PEOPLE = {"user", "employee", "agent", "member"}
_SMALL = """quantity rating level priority floor seats attempts rank step version status type month day
week stars""".split()
_LINES = ["line_no", "seq", "number", "position", "year", "period", "version", "slot"]


@dataclass
class _Table:
    thing: str
    name: str
    columns: dict[str, list] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    referred_as: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))


class _Schema:
    def __init__(self, seed: int) -> None:
        self.random = draw = random.Random(seed)
        self.things = [f"{a}_{b}" for a, b in pairwise(_THINGS)] + draw.sample(_THINGS, len(_THINGS))
        self.suffix = draw.choice(["id", "id", "id", "key", "no", "code"])
        self.bare_ids = draw.random() < 0.5
        self.plural = draw.choice(["", "s"])
        self.case = draw.choice(["snake", "snake", "pascal", "camel", "upper", "glued"])
        self.tables: list[_Table] = []
        self.references: list[tuple[_Table, tuple[str, ...], _Table]] = []
        size = draw.choice([1, 1, 1, 1, 1, 1, 1, 4])
        for _ in range(size * draw.randint(2, 5)):
            self._entity(draw.choice([4, 8, 20, 50, 120, 400]))
        patterns: list[Callable[[], None]] = [self._facts, self._dependent, self._extension, self._bridge]
        for _ in range(size * draw.randint(3, 9)):
            draw.choice(
                [*patterns, *patterns, self._facts, self._yearly, self._named_within, self._history]
            )()
        for table in self.tables:
            self._attributes(table)
        if draw.random() < 0.25:
            self._calendar()

    def _ids(self, thing: str, rows: int) -> list:
        draw = self.random
        style = draw.choice(["dense"] * 6 + ["offset", "gaps", "code", "hex", "letters"])
        numbers = (
            sorted(draw.sample(range(1, 2 * rows), rows)) if style == "gaps" else list(range(1, rows + 1))
        )
        start = draw.choice([100, 1000, 50000])
        spell = {"offset": lambda n: n + start, "code": lambda n: f"{thing[0].upper()}{n:04}"}
        spell["hex"] = lambda n: f"{draw.getrandbits(48):012x}"
        if style == "letters":
            return [
                "".join(chr(65 + n // 26**i % 26) for i in range(3)) for n in draw.sample(range(26**3), rows)
            ]
        return list(map(spell.get(style, int), numbers))

    def _table(self, thing: str) -> _Table:
        self.tables.append(_Table(thing, thing + self.plural))
        return self.tables[-1]

    def _entity(self, rows: int) -> _Table:
        table = self._table(self.things.pop())
        table.referred_as = (f"{table.thing}_{self.suffix}",)
        table.key = (self.suffix,) if self.bare_ids else table.referred_as
        table.columns[table.key[0]] = self._ids(table.thing, rows)
        if self.random.random() < 0.1 and rows <= 400:
            # Children use a code, while the table's own id overlaps with it only by chance.
            table.columns = {
                "id": list(range(1, rows + 1)),
                "code": sorted(self.random.sample(range(1, rows + rows // 5 + 2), rows)),
            }
            table.key, table.referred_as = (
                ("code",),
                (self.random.choice([table.thing, f"{table.thing}_code"]),),
            )
        elif self.random.random() < 0.15:
            name = self.random.choice(
                [f"parent_{self.suffix}", f"parent_{table.referred_as[0]}", "reports_to"]
            )
            heads = table.columns[table.key[0]][: rows // 3 + 1]
            table.columns[name] = ["", *self.random.choices(heads, k=rows - 1)]
            self.references.append((table, (name,), table))
        return table

    def _parent(self, but: _Table | None = None) -> _Table:
        parents = [table for table in self.tables if table.key and table is not but]
        return self.random.choices(parents, [len(table.key) ** 2 for table in parents])[0]

    def _refer(
        self, child: _Table, parent: _Table, names: tuple[str, ...], rows: list[int], *, clean: bool
    ) -> None:
        draw = self.random
        if not child.columns.keys().isdisjoint(names):
            return
        orphans, gaps = (
            (0, 0)
            if clean
            else (draw.choice([0] * 8 + [0.01, 0.02, 0.04, 0.12]), draw.choice([0, 0, 0, 0, 0, 0.2, 0.6]))
        )
        members = list(zip(names, parent.key, strict=True))
        for name, source in members if clean else draw.sample(members, len(members)):
            child.columns[name] = [parent.columns[source][row] for row in rows]
        last = child.columns[names[-1]]
        placeholder = draw.choice(["", "", 0, -1])
        for row in range(len(rows)):
            if draw.random() < orphans:
                last[row] = last[row] + 10 * parent.rows if isinstance(last[row], int) else f"{last[row]}9"
            elif draw.random() < gaps:
                last[row] = placeholder
        self.references.append((child, names, parent))

    def _draw_rows(self, parent: _Table, count: int) -> list[int]:
        draw = self.random
        used = draw.sample(
            range(parent.rows), max(2, int(parent.rows * draw.choice([1, 1, 1, 0.6, 0.2, 0.03])))
        )
        return draw.choices(used, [draw.expovariate(1) for _ in used], k=count)

    def _facts(self, first: _Table | None = None) -> None:
        draw = self.random
        table = self._entity(draw.choice([12, 60, 300, 1000, 2500]))
        for _ in range(draw.randint(1, 3)):
            parent, first = first or self._parent(but=table), None
            namings = [parent.referred_as]
            if draw.random() < 0.25:
                namings = [
                    tuple(f"{role}_{name}" for name in parent.referred_as) for role in draw.choice(_ROLES)
                ]
            elif parent.thing in _PEOPLE and len(parent.key) == 1:
                ending = draw.choice(["", f"_{self.suffix}"])
                namings = [(actor + ending,) for actor in draw.sample(_ACTORS, 2)]
            elif parent.thing == "address" and len(parent.key) == 1:
                namings = [(role,) for role in draw.choice(_ROLES[:3])]
            elif draw.random() < 0.3:
                namings = [tuple(self._respelled(name) for name in parent.referred_as)]
            for names in namings:
                self._refer(table, parent, names, self._draw_rows(parent, table.rows), clean=False)

    def _respelled(self, name: str) -> str:
        stem = name.removesuffix(f"_{self.suffix}")
        return self.random.choice(
            [
                stem,
                f"{stem}_ref",
                f"{stem}_number",
                f"fk_{stem}",
                f"{self.random.choice(_QUALIFIERS)}_{name}",
                f"{name}_{self.random.choice(_QUALIFIERS)}",
                f"{stem[:4]}_{self.suffix}",
            ]
        )

    def _dependent(self) -> None:
        """A table whose rows are numbered within their parent's, as lines are within an order."""
        draw = self.random
        parent = self._parent()
        if len(parent.key) == 4 or parent.rows > 1000:
            return
        table = self._table(self.things.pop())
        most, ragged = draw.choice([3, 6, 12]), draw.random() < 0.7
        numbered = [
            (row, n) for row in range(parent.rows) for n in range(draw.randint(1, most) if ragged else most)
        ]
        line = draw.choice([*_LINES, *[f"{table.thing}_{self.suffix}"] * len(_LINES)])
        line = f"{table.thing}_{line}" if line in parent.referred_as else line
        self._refer(table, parent, parent.referred_as, [row for row, _ in numbered], clean=True)
        table.columns[line] = [n + (2010 if line == "year" else 1) for _, n in numbered]
        table.key = table.referred_as = (*parent.referred_as, line)

    def _yearly(self) -> None:
        """A row for each year in which a thing existed, with tables that refer to both together."""
        draw = self.random
        table = self._table(self.things.pop())
        years = range(draw.choice([1950, 1990, 2012]), 2024)
        spans = {
            code: sorted(draw.sample(years, 2)) for code in self._ids(table.thing, draw.choice([12, 40]))
        }
        rows = [
            (year, code) for year in years for code, (first, last) in spans.items() if first <= year <= last
        ]
        table.key = table.referred_as = (draw.choice(["year", "season"]), f"{table.thing}_{self.suffix}")
        table.columns = dict(zip(table.key, map(list, zip(*rows, strict=True)), strict=True))
        self._children_of(table)

    def _named_within(self) -> None:
        """Names that are unique only within their parent, and may very nearly be so without it."""
        draw = self.random
        parent = self._parent()
        if len(parent.key) > 2:
            return
        table = self._table(self.things.pop())
        count = draw.choice([80, 500])
        pool = [
            "".join(draw.choices("aeioubdklmnrst", k=7)).title()
            for _ in range(count * draw.choice([1, 8, 40]))
        ]
        pool += pool[:1] * (len(pool) // 30)
        rows = sorted(set(zip(self._draw_rows(parent, count), draw.choices(pool, k=count), strict=True)))
        table.columns["name"] = [name for _, name in rows]
        self._refer(table, parent, parent.referred_as, [row for row, _ in rows], clean=True)
        table.key, table.referred_as = ("name", *parent.referred_as), (table.thing, *parent.referred_as)
        self._children_of(table)

    def _children_of(self, parent: _Table) -> None:
        for _ in range(self.random.randint(1, 3)):
            self.random.choice([self._facts, self._extension, self._history, self._pairings])(parent)

    def _pairings(self, parent: _Table) -> None:
        """Two roles that share the rest of a composite key: the home and the away team of one season."""
        draw = self.random
        at = int(parent.key[0] in ("year", "season"))
        shared = [name for name in parent.key if name != parent.key[at]]
        groups = defaultdict(list)
        for row in range(parent.rows):
            groups[tuple(parent.columns[name][row] for name in shared)].append(row)
        table = self._table(self.things.pop())
        chosen = draw.choices(list(groups.values()), k=draw.choice([40, 300, 1500]))
        own = parent.referred_as[at]
        for role in draw.choice(_ROLES):
            name = draw.choice([f"{role}_{own}", f"{own}_{role}", f"{role}_{self.suffix}", role])
            names = (*parent.referred_as[:at], name, *parent.referred_as[at + 1 :])
            rows = [draw.choice(group) for group in chosen]
            table.columns |= {
                n: [parent.columns[k][row] for row in rows] for n, k in zip(names, parent.key, strict=True)
            }
            self.references.append((table, names, parent))

    def _history(self, parent: _Table | None = None) -> None:
        parent = parent or self._parent()
        thing = (
            f"{parent.thing}_{self.random.choice(['history', 'event', 'note', 'log', 'change', 'return'])}"
        )
        if all(table.thing != thing for table in self.tables):
            rows = sorted(self._draw_rows(parent, self.random.choice([30, 200, 900])))
            self._refer(self._table(thing), parent, parent.referred_as, rows, clean=True)

    def _extension(self, parent: _Table | None = None) -> None:
        draw = self.random
        parent = parent or self._parent()
        thing = f"{parent.thing}_{draw.choice(['detail', 'profile', 'setting', 'stat', 'extra'])}"
        if all(table.thing != thing for table in self.tables):
            rows = sorted(
                draw.sample(range(parent.rows), max(3, int(parent.rows * draw.choice([1, 0.9, 0.4]))))
            )
            self._refer(self._table(thing), parent, parent.referred_as, rows, clean=True)

    def _bridge(self) -> None:
        first = self._parent()
        second = self._parent(but=first)
        thing = f"{first.thing}_{second.thing}"
        if all(table.thing != thing for table in self.tables):
            table = self._table(thing)
            pairs = sorted(set(zip(self._draw_rows(first, 400), self._draw_rows(second, 400), strict=True)))
            for side, parent in enumerate((first, second)):
                self._refer(table, parent, parent.referred_as, [pair[side] for pair in pairs], clean=True)

    def _attributes(self, table: _Table) -> None:
        """Decoys among them: small numbers, a row number, and the id of a table that is not in the lake."""
        draw, rows = self.random, range(table.rows)
        if draw.random() < 0.6:
            table.columns.setdefault("name", [f"{table.thing} {draw.getrandbits(24):x}" for _ in rows])
        for name in draw.sample(_SMALL, draw.randint(0, 3)):
            top = draw.choice([3, 5, 12, 30, 100])
            table.columns.setdefault(name, [draw.randint(1, top) for _ in rows])
        if draw.random() < 0.3 and self.things:
            top = draw.choice([5, 20, 50, 300])
            table.columns[f"{self.things.pop()}_{self.suffix}"] = [draw.randint(1, top) for _ in rows]
        if draw.random() < 0.5:
            table.columns["amount"] = [round(draw.lognormvariate(3, 1), 2) for _ in rows]
        if draw.random() < 0.4:
            table.columns["created"] = [
                f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}" for _ in rows
            ]
        for i in range(draw.choice([0, 0, 0, 12])):
            table.columns[f"figure_{chr(97 + i)}"] = [round(draw.random(), 3) for _ in rows]
        if draw.random() < 0.15 and not table.key:
            table.columns = {
                draw.choice(["id", "n", "record", "line"]): [row + 1 for row in rows]
            } | table.columns

        if draw.random() < 0.4:
            names = list(table.columns)
            fixed = int(len(table.key) == 1)
            table.columns = {
                name: table.columns[name]
                for name in names[:fixed] + draw.sample(names[fixed:], len(names) - fixed)
            }

    def _calendar(self) -> None:
        dated = [table for table in self.tables if "created" in table.columns]
        calendar = self._table(self.random.choice(["calendar", "dim_date", "day"]))
        days = [date(2023, 1, 1) + timedelta(days) for days in range(1096)]
        calendar.columns, calendar.key = (
            {"date": days, "weekday": [day.isoweekday() for day in days]},
            ("date",),
        )
        self.references += [(table, ("created",), calendar) for table in dated]

    def spelled(self, name: str) -> str:
        camel = re.sub(r"_(.)", lambda letter: letter[1].upper(), name)
        cases = {
            "camel": camel,
            "pascal": camel[0].upper() + camel[1:],
            "upper": name.upper(),
            "glued": camel.lower(),
        }
        return cases.get(self.case, name)


def write_generated_lake(folder: Path, seed: int) -> list[KeyPair]:
    """Write a lake's CSV files, and return its references."""
    schema = _Schema(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for table in schema.tables:
        with (folder / f"{schema.spelled(table.name)}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [map(schema.spelled, table.columns), *zip(*table.columns.values(), strict=True)]
            )

    def key(table: _Table, columns: tuple[str, ...]) -> Key:
        return Key(schema.spelled(table.name), tuple(map(schema.spelled, columns)))

    return [(key(child, names), key(parent, parent.key)) for child, names, parent in schema.references]
