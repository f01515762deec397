"""Score `path` on text-to-SQL sets: given a gold query's tables, is our tree the gold query's?

A SET has a folder for each database, with its tables in `lake/` and a list of gold queries in `queries.json`. No key
is declared, and the scan sees no query. A case is a distinct SELECT that joins three tables or more. `path` gets the
tables that it selects from or filters on, and must find the others and every join. A table at the end of a branch
counts as a filter, since it is there to be counted or to drop rows. The stricter score leaves those out too.
"""

import csv
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import sqlglot
from scipy.cluster.hierarchy import DisjointSet
from sqlglot import exp

from datahub_joins import JoinFinder, JoinsError
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store

Column = tuple[str, str]
Pair = tuple[Column, Column]


class Case(NamedTuple):
    tables: dict[str, str]
    """By alias."""
    pairs: tuple[Pair, ...]
    used: frozenset[str]
    """The aliases with a column outside the join conditions."""
    ends: frozenset[str]
    """Those that are joined to only one other."""


def case_of(select: exp.Select, columns: dict[str, list[str]]) -> Case | None:
    """None unless it joins three of the database's tables or more, all connected by equalities."""
    sources = [each.this for each in (select.args.get("from_"), *select.args.get("joins", ())) if each]
    tables = {each.alias_or_name.lower(): each.name.lower() for each in sources}
    if len(tables) < 3 or not all(
        isinstance(each, exp.Table) and each.name.lower() in columns for each in sources
    ):
        return None

    def alias_of(column: exp.Column) -> str | None:
        owners = (alias for alias, table in tables.items() if column.name.lower() in columns[table])
        return column.table.lower() if column.table.lower() in tables else next(owners, None)

    pairs, links, joining, connected = [], set(), set(), DisjointSet(tables)
    for test in select.find_all(exp.EQ):
        sides = test.left, test.right
        if test.parent_select is select and all(isinstance(side, exp.Column) for side in sides):
            a, b = map(alias_of, sides)
            if a and b and a != b:
                connected.merge(a, b)
                links.add(frozenset((a, b)))
                pairs.append(((tables[a], sides[0].name.lower()), (tables[b], sides[1].name.lower())))
                joining.update(map(id, sides))
    others = (c for c in select.find_all(exp.Column) if c.parent_select is select and id(c) not in joining)
    used = frozenset(filter(None, map(alias_of, others)))
    ends = frozenset(alias for alias in tables if sum(alias in link for link in links) == 1)
    return Case(tables, tuple(pairs), used, ends) if connected.n_subsets == 1 else None


def header_of(file: Path) -> list[str]:
    with file.open(encoding="utf-8", newline="") as rows:
        return [name.lower() for name in next(csv.reader(rows), ())]


def cases_of(database: Path, columns: dict[str, list[str]]) -> Iterator[Case]:
    selects = {}
    for query in json.loads((database / "queries.json").read_text()):
        if query.count(",") + query.lower().count("join") > 1:
            tree = sqlglot.parse_one(query, "sqlite", error_level=sqlglot.ErrorLevel.IGNORE)
            selects |= {select.sql().lower(): select for select in tree.find_all(exp.Select)}
    return filter(None, (case_of(select, columns) for select in selects.values()))


def as_scanned(case: Case, columns: dict[str, list[str]], profiles: Iterable[TableProfile]) -> Case:
    """A scan numbers a column whose name could be a cell value, so the columns are paired by their position."""
    shown = {
        (profile.name.lower(), name): (profile.name.lower(), column.name.lower())
        for profile in profiles
        for name, column in zip(columns[profile.name.lower()], profile.columns, strict=False)
    }
    return case._replace(pairs=tuple((shown.get(a, a), shown.get(b, b)) for a, b in case.pairs))


def equal_columns(pairs: Iterable[Pair]) -> set[frozenset[Column]]:
    """`a = b AND b = c` is the same tree as `a = b AND a = c`."""
    groups = DisjointSet()
    for pair in pairs:
        for column in pair:
            groups.add(column)
        groups.merge(*pair)
    return set(map(frozenset, groups.subsets()))


def pairs_of(joins: Iterable) -> list[Pair]:
    return [
        ((join.left.table.lower(), a.lower()), (join.right.table.lower(), b.lower()))
        for join in joins
        for a, b in zip(join.left.columns, join.right.columns, strict=False)
    ]


def outcome(finder: JoinFinder, case: Case) -> str:
    wanted, joins = equal_columns(case.pairs), {join.id: join for join in finder.joins()}
    chain, tables = None, [table for alias, table in case.tables.items() if alias in case.ends | case.used]
    try:
        chain = finder.path(*tables) if len(tables) > 1 else None
    except JoinsError as error:
        named = re.findall(r"turned down (.+?) \((.+?)\) → (.+?) \((.+?)\)", str(error).lower())
        extra = [((a, x), (b, y)) for a, x, b, y in named]
        if extra and can_make(wanted, extra + pairs_of(joins.values())):
            return "no query, but the error names the missing join"
    is_as_large = chain and len(chain.steps) == len(case.tables) - 1
    if is_as_large and equal_columns(pairs_of(step.join for step in chain.steps)) == wanted:
        return "right"
    if chain and any(
        equal_columns(pairs_of(map(joins.get, route.joins))) == wanted for route in chain.routes
    ):
        return "named as another route"
    return "another tree" if can_make(wanted, pairs_of(joins.values())) else "a join was not discovered"


def can_make(wanted: set[frozenset[Column]], pairs: Iterable[Pair]) -> bool:
    return equal_columns(pair for pair in pairs if any(set(pair) <= group for group in wanted)) == wanted


def outcomes_of(database: Path, folder: Path) -> Iterator[tuple[Case, str]]:
    columns = {file.stem.lower(): header_of(file) for file in (database / "lake").glob("*.csv")}
    if not (cases := list(cases_of(database, columns))):
        return
    finder = JoinFinder(folder, semantic=False, warn=lambda _: None)
    if not Store.exists(folder):
        finder.scan(database / "lake")
    with Store(folder) as store:
        profiles = store.profiles()
    for case in cases:
        yield case, outcome(finder, as_scanned(case, columns, profiles))


@click.command(help=__doc__)
@click.argument("sets", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--stores", type=Path, help="Keep the scans here.")
@click.option("--misses", is_flag=True, help="Print the cases in which the trees differ.")
def main(sets: tuple[Path, ...], stores: Path | None, misses: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sets:
            outcomes, strict = Counter(), 0
            for database in sorted(folder.iterdir()):
                for case, found in outcomes_of(
                    database, (stores or Path(scratch)) / folder.name / database.name
                ):
                    outcomes[found] += 1
                    strict += found == "right" and case.ends <= case.used
                    if misses and found != "right":
                        print(found, database.name, case, sep="\t")
            if not (total := outcomes.total()):
                raise click.ClickException(f"No query in {folder} joins three of its database's tables.")
            print(f"{folder.name}: {total} cases; the stricter score is {strict / total:.1%}")
            for name, count in outcomes.most_common():
                print(f"  {count:4} {count / total:6.1%}  {name}")


if __name__ == "__main__":
    main()
