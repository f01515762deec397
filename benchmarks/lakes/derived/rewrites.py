"""Rewrite a lake's keys by each kind of step.

A rewrite changes the lake and returns the true joins that now need the step. It returns none, and changes nothing, if
the lake has no suitable key left.
"""

import json
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from random import Random
from typing import Any

from benchmarks.lakes.derived.lake import INTEGER, Column, Lake, Link, Row
from benchmarks.lakes.derived.spellings import (
    Affix,
    Calendar,
    LostZeros,
    Nested,
    Polymorphic,
    Punctuated,
    Split,
    Unrelated,
    Versions,
)

MIN_VALUES = 10
"""A child with fewer distinct values is not rewritten, since its values could prove nothing."""
FIRST_DAY, DAYS = datetime(2021, 1, 1), 3 * 365
WORDS = "alpha web mobile store partner import manual review".split()


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)]


def fill(template: str, parent: Column, **more: str) -> str:
    table = "_".join(words(parent.table))
    entity = re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", table))
    names = {"table": table, "entity": entity, "abbr": entity[:3]}
    capitals = {name.upper(): text.upper() for name, text in names.items()}
    return template.format(**names, **capitals, Entity=entity.title().replace("_", ""), **more)


def name_for(template: str, column: Column, parent: Column) -> str:
    """A name in the style of this column's: snake_case, camelCase or PascalCase."""
    if template.removesuffix("s") == "{column}":
        return template.format(column=column.name)
    name = fill(template, parent, column="_".join(words(column.name)))
    if column.name.islower():
        return name
    pascal = name.title().replace("_", "")
    return pascal if column.name[0].isupper() else pascal[0].lower() + pascal[1:]


def free_name(lake: Lake, template: str, column: Column, parent: Column) -> str:
    """Where a table has the name already, as with two keys to one parent, the key's own name goes in front."""
    name = name_for(template, column, parent)
    others = {other.lower() for other in lake.columns(column.table) if other != column.name}
    return name_for("{column}_" + template, column, parent) if name.lower() in others else name


def is_numbered(lake: Lake, parent: Column) -> bool:
    return all(INTEGER.fullmatch(value) for value in lake.values(parent.hidden))


def simple_parents(lake: Lake) -> list[Column]:
    """Parents not yet used whose key is one unique column, and is in no other declared key."""
    keys = [key for parent, children in lake.children.items() for key in (parent, *children)]
    parts = [Column(key.table, name) for key in keys for name in key.name.split("|")]
    return [
        parent
        for parent, children in lake.children.items()
        if parent not in lake.taken
        and all(parts.count(key) == 1 for key in (parent, *children))
        and MIN_VALUES <= len(lake.values(parent.hidden)) == len(lake.tables[parent.table])
    ]


def take_key(
    lake: Lake, random: Random, all_children: bool, suits: Callable[[Column], bool] = bool
) -> tuple[Column, list[Column]] | None:
    """A parent with all its children, or with one of them."""
    parents = simple_parents(lake)
    for parent in random.sample(parents, len(parents)):
        children = [child for child in lake.children[parent] if len(lake.values(child.hidden)) >= MIN_VALUES]
        if children and suits(parent) and (not all_children or children == lake.children[parent]):
            lake.taken.add(parent)
            return parent, children if all_children else [random.choice(children)]
    return None


def links(parent: Column, children: list[Column]) -> list[Link]:
    return [Link(child.hidden, parent.hidden) for child in children]


def all_values(lake: Lake, parent: Column, children: list[Column]) -> list[str]:
    return list(dict.fromkeys(value for key in (*children, parent) for value in lake.values(key.hidden)))


def respell(lake: Lake, column: Column, spell: Callable[[str], Any], name: str | None = None) -> None:
    lake.replace(column, lambda row: {name or column.name: row[column.name] and spell(row[column.name])})


def affix(lake: Lake, spelling: Affix, random: Random) -> list[Link]:
    def suits(parent: Column) -> bool:
        longest = max(map(len, lake.values(parent)))
        return not spelling.width or (is_numbered(lake, parent) and longest < spelling.width)

    if not (key := take_key(lake, random, spelling.side == "parent", suits)):
        return []
    parent, children = key
    written, others = ([parent], children) if spelling.side == "parent" else (children, [parent])
    template = fill(spelling.template, parent, id="{}")
    for column in written:
        name = free_name(lake, spelling.name, column, parent)
        respell(lake, column, lambda value: template.format(value.zfill(spelling.width)), name)
    for column in others:
        lake.store_as(column.table, spelling.format)
    return links(parent, children)


def lost_zeros(lake: Lake, spelling: LostZeros, random: Random) -> list[Link]:
    if not (key := take_key(lake, random, True)):
        return []
    parent, children = key
    values, low = all_values(lake, parent, children), 10 ** (spelling.width - 1)
    if len(values) > low // 2:
        low *= 10
    short, full = (
        random.sample(range(start, start * 10), len(values) // share + 1)
        for start, share in ((low // 10, spelling.every), (low, 1))
    )
    codes = {
        value: f"{full.pop()}" if i % spelling.every else f"0{short.pop()}" for i, value in enumerate(values)
    }
    for column in (parent, *children):
        if (column == parent) == (spelling.side == "parent"):
            respell(lake, column, lambda value: codes[value].lstrip("0"))
            lake.store_as(column.table, spelling.format)
        else:
            respell(lake, column, codes.get)
    return links(parent, children)


def punctuated(lake: Lake, spelling: Punctuated, random: Random, draw: Callable[[Random], str]) -> list[Link]:
    def spell(pattern: str, value: str) -> str:
        characters = iter(codes[value])
        return re.sub(
            "[#^]", lambda mark: next(characters).upper() if mark[0] == "^" else next(characters), pattern
        )

    if not (key := take_key(lake, random, True)):
        return []
    parent, children = key
    codes = {value: draw(random) for value in all_values(lake, parent, children)}
    respell(
        lake, parent, partial(spell, spelling.parent), free_name(lake, spelling.parent_name, parent, parent)
    )
    for child in children:
        respell(
            lake, child, partial(spell, spelling.child), free_name(lake, spelling.child_name, child, parent)
        )
        lake.store_as(child.table, spelling.format)
    return links(parent, children)


def split(lake: Lake, spelling: Split, random: Random) -> list[Link]:
    """The last part counts within the others, so that no part is a key alone."""

    def suits(parent: Column) -> bool:
        tables = [key.table for key in (parent, *lake.children[parent])]
        return len(set(tables)) == len(tables)

    if not (key := take_key(lake, random, True, suits)):
        return []
    parent, children = key
    *leading, width = spelling.parts.values()
    choices = [
        part.split()
        if isinstance(part, str)
        else [f"{n:0{part}}" for n in (1, *random.sample(range(2, 10**part), 5))]
        for part in leading
    ]
    values = all_values(lake, parent, children)
    groups = [tuple(map(random.choice, choices)) for _ in range(max(3, len(values) // 8))]
    counts, codes = dict.fromkeys(groups, 0), {}
    for value in random.sample(values, len(values)):
        group = random.choice(groups)
        counts[group] += random.choice((1, 1, 2))
        codes[value] = (*group, str(counts[group]).zfill(int(width)))

    def parts(column: Column, names: list[str], row: Row) -> Row:
        cells = codes.get(row[column.name], [None] * len(names))
        return {
            name: cell if spelling.padded_parts else cell and cell.lstrip("0")
            for name, cell in zip(names, cells, strict=True)
        }

    for column in (parent, *children):
        if (column == parent) == (spelling.side == "parent"):
            names = [free_name(lake, name, column, parent) for name in spelling.parts]
            lake.replace(column, partial(parts, column, names))
            lake.store_as(column.table, spelling.format)
        else:
            respell(lake, column, lambda value: spelling.separator.join(codes[value]))
    return links(parent, children)


def other_field(name: str, random: Random) -> object:
    if name in ("qty", "position"):
        return random.randint(1, 9)
    return round(random.uniform(1, 200), 2) if name in ("price", "rate", "target") else random.choice(WORDS)


def nested(lake: Lake, spelling: Nested, random: Random, shape: str) -> list[Link]:
    """A list has the row's own id, and up to three more of the column's."""
    if not (key := take_key(lake, random, False)):
        return []
    parent, [child] = key
    values, name = lake.values(child), free_name(lake, spelling.name, child, parent)
    path = [name_for(step, child, parent) for step in spelling.path]
    as_id = int if not spelling.quoted and all(map(INTEGER.fullmatch, values)) else str

    def record(value: str | None) -> Row:
        inner: Any = as_id(value) if value else None
        for step in reversed(path):
            inner = {step: inner}
        return (inner if value else {}) | {other: other_field(other, random) for other in spelling.others}

    def cell(row: Row) -> Row:
        own = row[child.name] if random.random() >= spelling.absent else None
        more = 0 if shape == "json" else random.randint(0, 3)
        ids = row[child.hidden.name] = [own, *random.sample(values, more)] if own else []
        opening, separator, closing = spelling.text
        written = {
            "ids": lambda: list(map(as_id, ids)),
            "structs": lambda: list(map(record, ids)),
            "json": lambda: json.dumps(record(own)),
            "delimited": lambda: opening + separator.join(ids) + closing if ids else None,
        }
        return {name: written[shape]()}

    lake.replace(child, cell)
    lake.store_as(child.table, spelling.format)
    return links(parent, [child])


def moment(random: Random) -> datetime:
    return FIRST_DAY + timedelta(seconds=random.uniform(0, DAYS * 86400))


def calendar(lake: Lake, spelling: Calendar, random: Random, grain: str) -> list[Link]:
    """Give a real table a time, and add a table with a row for each day or month. `grain` is a `strftime` pattern."""
    tables = [table for table, rows in lake.tables.items() if len(rows) >= 80 and table not in lake.dated]
    if not tables:
        return []
    table = random.choice(tables)
    first = Column(table, lake.columns(table)[0])
    name = free_name(lake, spelling.name, first, first)
    for row in lake.tables[table]:
        time = moment(random).replace(microsecond=0) if not spelling.pattern else moment(random)
        row |= {
            name: time.strftime(spelling.pattern) if spelling.pattern else time,
            "#time": time.strftime(grain),
        }
    lake.store_as(table, spelling.format)
    parent = Column(spelling.table, "#time")
    # Any other date of the lake may be looked up in the calendar too.
    for other, rows in lake.tables.items():
        for date in lake.dates(other):
            for row in rows:
                row[f"#{date} period"] = row[date] and str(row[date])[: len(FIRST_DAY.strftime(grain))]
            lake.also_true.append(Link(Column(other, f"#{date} period"), parent))
    days = (FIRST_DAY + timedelta(days) for days in range(-366, DAYS + 366))
    known = {"year": "%Y", "month": "%-m", "weekday": "%A"}
    lake.tables[spelling.table] = [
        {column: day.strftime(pattern) for column, pattern in spelling.key.items()}
        | {
            column: day.strftime(known[column])
            if column in known
            else {"quarter": f"Q{(day.month + 2) // 3}", "is_holiday": random.random() < 0.03}.get(
                column, other_field(column, random)
            )
            for column in spelling.others
        }
        | {"#time": period}
        for period, day in {day.strftime(grain): day for day in days}.items()
    ]
    return [Link(Column(table, "#time"), parent)]


def versions(lake: Lake, spelling: Versions, random: Random, closed: bool) -> list[Link]:
    """Give each parent row one to four versions. Its children lose their dates, and get the spelling's, if any."""

    def suits(parent: Column) -> bool:
        others = [key for key in lake.children if key.table == parent.table and key != parent]
        return not others and all(child.table != parent.table for child in lake.children[parent])

    if not (key := take_key(lake, random, True, suits)):
        return []
    parent, children = key
    starts = add_versions(lake, parent, spelling, random, closed)
    for child in {child.table: child for child in children}.values():
        for date in lake.dates(child.table):
            lake.replace(Column(child.table, date), lambda row: {})
        event, loaded = (name and name_for(name, child, parent) for name in (spelling.event, spelling.loaded))
        for row in lake.tables[child.table] if event else ():
            time = moment(random)
            # Some rows fall on a version's first moment or just before it, where open and closed ends differ.
            if (changes := starts.get(row[child.name], [])[1:]) and random.random() < 0.2:
                time = random.choice(changes) - timedelta(seconds=random.randint(0, 1))
            row |= {event: time.strftime(spelling.event_pattern), "#event": time.replace(microsecond=0)}
            if loaded:
                row[loaded] = f"{FIRST_DAY + timedelta(DAYS + random.randint(1, 5)):%Y-%m-%d} 02:00:00"
    lake.dated |= {key.table for key in (parent, *children)}

    def holds(child: Row, version: Row) -> bool:
        if spelling.event:
            return version["#start"] <= child["#event"] < version["#end"]
        return version["#end"] == datetime.max

    return [link._replace(condition=holds) for link in links(parent, children)]


def add_versions(
    lake: Lake, parent: Column, spelling: Versions, random: Random, closed: bool
) -> dict[str, list[datetime]]:
    """Returns when the versions of each key start."""
    tick = timedelta(seconds=1) if "%S" in spelling.pattern else timedelta(days=1)
    start_name, end_name, tier = (
        free_name(lake, name, parent, parent) for name in (spelling.start, spelling.end, "tier")
    )
    starts, rows = {}, []
    for row in lake.tables[parent.table]:
        days = [-random.randint(1, 700), *sorted(random.sample(range(1, DAYS, 3), random.randint(0, 3)))]
        its = starts[row[parent.name]] = [
            FIRST_DAY + timedelta(day) + timedelta(random.random()) // tick * tick for day in days
        ]
        for start, end in pairwise([*its, datetime.max]):
            current = end == datetime.max
            version = (
                {name_for(spelling.surrogate, parent, parent): str(len(rows) + 1)}
                if spelling.surrogate
                else {}
            )
            if version.keys() & row.keys():
                version = {}
            version |= row | {tier: random.choice("ABCD"), "#start": start, "#end": end}
            version[start_name] = start.strftime(spelling.pattern)
            version[end_name] = (
                spelling.no_end if current else (end - closed * tick).strftime(spelling.pattern)
            )
            if spelling.flag:
                flag, yes, no = spelling.flag
                version[name_for(flag, parent, parent)] = yes if current else no
            if spelling.format == "parquet":
                version |= {
                    name: version[name] and datetime.fromisoformat(version[name])
                    for name in (start_name, end_name)
                }
            rows.append(version)
    lake.tables[parent.table] = rows
    lake.store_as(parent.table, spelling.format)
    return starts


def polymorphic(lake: Lake, spelling: Polymorphic, random: Random) -> list[Link]:
    parents = [parent for parent in simple_parents(lake) if is_numbered(lake, parent)]
    if len(parents) < spelling.parents:
        return []
    parents = random.sample(parents, spelling.parents)
    lake.taken.update(parents)
    values = {parent: lake.values(parent) for parent in parents}
    rows = lake.tables[spelling.table] = []
    for number, parent in enumerate(random.choices(parents, (4, 2, 1)[: len(parents)], k=700), 1):
        value = random.choice(values[parent])
        rows.append(
            {"id": str(number), spelling.type: fill(spelling.label, parent), spelling.id: value}
            | {"text": " ".join(random.sample(WORDS, 3))}
            | {f"#{other.table}": value if other == parent else None for other in parents}
        )
    lake.store_as(spelling.table, spelling.format)
    for parent in parents:
        lake.children[parent] = [*lake.children[parent], Column(spelling.table, parent.table)]
    return [Link(Column(spelling.table, f"#{parent.table}"), parent.hidden) for parent in parents]


def plant_counter(lake: Lake, spelling: Unrelated, random: Random) -> None:
    if spelling.table:
        table = spelling.table
        lake.tables[table] = [
            {
                spelling.name: spelling.template.format(number),
                f"{table}_note": " ".join(random.sample(WORDS, 5)),
            }
            for number in range(1, random.choice((60, 250, 900)))
        ]
    else:
        table = random.choice([table for table, rows in lake.tables.items() if len(rows) >= 20])
        for row in lake.tables[table]:
            row[spelling.name] = spelling.template.format(
                random.randint(1, len(lake.tables[table]) // 5 + 10)
            )
    lake.counters.append(Column(table, spelling.name))


Rewrite = Callable[[Lake, Any, Random], list[Link]]

KEYS: dict[str, Rewrite] = {
    "padding": affix,
    "partial padding": lost_zeros,
    "prefix": affix,
    "URI": affix,
    "UUID": partial(punctuated, draw=lambda random: f"{random.getrandbits(128):032x}"),
    "phone number": partial(punctuated, draw=lambda random: str(random.randrange(2 * 10**9, 10**10))),
    "fixed-width split": split,
    "separated split": split,
    "list of ids": partial(nested, shape="ids"),
    "list of structs": partial(nested, shape="structs"),
    "JSON text": partial(nested, shape="json"),
    "delimited list": partial(nested, shape="delimited"),
    "polymorphic": polymorphic,
}
VERSIONS: dict[str, Rewrite] = {
    "validity, open end": partial(versions, closed=False),
    "validity, closed end": partial(versions, closed=True),
    "current row": partial(versions, closed=False),
}
TIMES: dict[str, Rewrite] = {
    "timestamp to day": partial(calendar, grain="%Y-%m-%d"),
    "20240301": partial(calendar, grain="%Y-%m-%d"),
    "month": partial(calendar, grain="%Y-%m"),
    "(year, month)": partial(calendar, grain="%Y-%m"),
}
KINDS = KEYS | VERSIONS | TIMES
