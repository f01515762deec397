"""Score the joins that are read from public queries against DuckDB's planner, and time long logs.

python -m benchmarks queries query_joins FOLDER

FOLDER has a folder for each set of queries. It holds either `schema.sql` and a file for each query, as the Join
Order Benchmark's repository does, or Spider's `tables.json` and `dev.json`.
"""

import itertools
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click
import duckdb
import loky

from datahub_joins.startup import tune_process
from datahub_joins.usage.knowledge import Knowledge, Query
from datahub_joins.usage.recovery import recover_joins
from datahub_joins.usage.scripts import merged, statements_of
from datahub_joins.usage.terms import TableShape

LITERAL = re.compile(r"'[^']*'|\b\d+(\.\d+)?\b")
Origins = frozenset[tuple[tuple, str]]
"""The scans that a value comes from unchanged, each with its `table.column`."""


class Plan:
    """The pairs of columns that DuckDB's bound, unoptimised plan of a query tests for equality."""

    def __init__(self, db: duckdb.DuckDBPyConnection, sql: str) -> None:
        ((text,),) = db.execute("SELECT json_serialize_plan(?, optimize := false)", [sql]).fetchall()
        self.pairs: set[frozenset[str]] = set()
        self._ctes: dict[int, list[Origins]] = {}
        plan = json.loads(text)
        self.is_bound = not plan["error"]
        for root in plan.get("plans", ()):
            self._columns(root)

    def _columns(self, node: dict) -> list[Origins]:
        kind, children = node["type"].removeprefix("LOGICAL_"), node.get("children", [])
        if kind == "MATERIALIZED_CTE":
            self._ctes[node["table_index"]] = self._columns(children[0])
            return self._columns(children[1])
        inputs = list(map(self._columns, children))
        row, expressions = [column for each in inputs for column in each], node.get("expressions", [])
        match kind:
            case "GET":
                table, names = node["function_data"]["table"], dict(enumerate(node["names"]))
                read = (f"{table}.{names.get(each['index'])}".lower() for each in node["column_indexes"])
                return [frozenset({((id(node),), name)}) for name in read]
            case "CTE_REF":
                shared = self._ctes[node["cte_index"]]
                return [frozenset(((id(node), *scan), name) for scan, name in each) for each in shared]
            case "PROJECTION" | "AGGREGATE_AND_GROUP_BY":
                values = [_origins(each, row) for each in (*node.get("groups", ()), *expressions)]
                return values + [frozenset()] * len(node.get("grouping_functions", ()))
            case "WINDOW":
                return row + [frozenset()] * len(expressions)
            case "UNION":
                return [frozenset().union(*same) for same in zip(*inputs, strict=True)]
            case "INTERSECT" | "EXCEPT":
                return inputs[0]
            case "EMPTY_RESULT":
                return [frozenset()] * len(node["return_types"])
            case "FILTER":
                for test in expressions:
                    self._test(test, row)
                return _kept(row, node["projection_map"])
            case "COMPARISON_JOIN" | "ANY_JOIN":
                for each in node.get("conditions", [node.get("condition")]):
                    if each.get("right"):
                        sides = _origins(each["left"], inputs[0]), _origins(each["right"], inputs[1])
                        self._compare(each["comparison"], *sides)
                    else:
                        self._test(each.get("left", each), row)
                left, right = (
                    _kept(inputs[0], node["left_projection_map"]),
                    _kept(inputs[1], node["right_projection_map"]),
                )
                return left + {"MARK": [frozenset()], "SEMI": [], "ANTI": []}.get(node["join_type"], right)
        assert kind in ("CROSS_PRODUCT", "ORDER_BY", "LIMIT", "DISTINCT"), kind
        return row

    def _test(self, test: dict, row: list[Origins]) -> None:
        if test["type"].startswith("CONJUNCTION"):
            for part in test["children"]:
                self._test(part, row)
        elif test["type"].startswith("COMPARE") and len(test.get("children", ())) == 2:
            self._compare(test["type"], *(_origins(side, row) for side in test["children"]))

    def _compare(self, operator: str, left: Origins, right: Origins) -> None:
        # The planner ties a correlated subquery to its outer query by comparing the outer columns with themselves.
        tie = operator == "COMPARE_NOT_DISTINCT_FROM"
        if operator == "COMPARE_EQUAL" or (tie and {name for _, name in left} != {name for _, name in right}):
            both = itertools.product(left, right)
            self.pairs |= {frozenset((a, b)) for (ours, a), (theirs, b) in both if ours != theirs and a != b}


def _origins(value: dict, row: list[Origins]) -> Origins:
    if "CAST" in value["type"]:
        return _origins(value.get("child") or value["children"][0], row)
    # The planner wraps a scalar subquery in `first`, and in a CASE that fails on a second row.
    if value["type"] == "BOUND_AGGREGATE" and value["qname"]["path"][-1] == "first":
        return _origins(value["children"][0], row)
    if value["type"] == "CASE_EXPR" and "returned by a subquery" in json.dumps(value["case_checks"]):
        return _origins(value["else_expr"], row)
    return row[value["index"]] if value["type"] == "BOUND_REF" else frozenset()


def _kept(row: list[Origins], places: list[int]) -> list[Origins]:
    return [row[at] for at in places] or row


def databases(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each schema with its queries."""
    if (folder / "schema.sql").exists():
        files = [file for file in sorted(folder.glob("*.sql")) if re.search(r"\d", file.stem)]
        yield (folder / "schema.sql").read_text(), [file.read_text() for file in files]
        return
    questions = json.loads((folder / "dev.json").read_text())
    for db in json.loads((folder / "tables.json").read_text()):
        # SQLite reads double quotes around a value as a string, and compares a number with text.
        queries = {q["query"].replace('"', "'") for q in questions if q["db_id"] == db["db_id"]}
        columns = [(of, f'"{name}" INT') for of, name in db["column_names_original"]]
        tables = (
            f'CREATE TABLE "{table}" ({", ".join(column for of, column in columns if of == at)})'
            for at, table in enumerate(db["table_names_original"])
        )
        if queries:
            yield ";".join(tables), sorted(queries)


def opened(schema: str) -> tuple[duckdb.DuckDBPyConnection, list[TableShape]]:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.sql(schema)
    rows = db.sql("SELECT table_name, list(column_name) FROM duckdb_columns() WHERE NOT internal GROUP BY 1")
    return db, [TableShape(table, tuple(columns)) for table, columns in rows.fetchall()]


def accuracy(folder: Path) -> tuple[int, int, int]:
    """How many conditions were rightly found, were found, and are there."""
    right = found = true = scored = unbound = 0
    for schema, queries in databases(folder):
        db, tables = opened(schema)
        ours: list[set] = [set() for _ in queries]
        for join, places in recover_joins(Knowledge(list(map(Query, queries))), tables).joins.items():
            sides = (
                [f"{s.table}.{o.column}".lower() for o in s.operands]
                for s in (join.spec.left, join.spec.right)
            )
            pairs = {frozenset(pair) for pair in zip(*sides, strict=False) if pair[0] != pair[1]}
            for at in places:
                ours[at] |= pairs
        for sql, pairs in zip(queries, ours, strict=True):
            plan = Plan(db, sql)
            scored, unbound = scored + plan.is_bound, unbound + (not plan.is_bound)
            if plan.is_bound:
                right, found, true = (
                    right + len(pairs & plan.pairs),
                    found + len(pairs),
                    true + len(plan.pairs),
                )
                for sign, differing in (("+", pairs - plan.pairs), ("-", plan.pairs - pairs)):
                    for pair in differing:
                        print(
                            f"  {sign} {' = '.join(sorted(pair))} in {' '.join(sql.split())[:60]}",
                            file=sys.stderr,
                        )
    print(
        f"{folder.name}: {scored} queries ({unbound} more that DuckDB refuses), {_worded(right, found, true)}"
    )
    return right, found, true


def _worded(right: int, found: int, true: int) -> str:
    return f"{true:,} conditions, recall {right / true:.3f}, precision {right / found:.3f}"


def speed(folders: list[Path], count: int, all_different: bool) -> None:
    """A log in which each statement filters by another literal, or even has another alias."""
    sets = [next(databases(folder)) for folder in folders if (folder / "schema.sql").exists()]
    tables = list({table.name: table for schema, _ in sets for table in opened(schema)[1]}.values())
    queries = [sql.strip().rstrip(";") for _, own in sets for sql in own]
    log = ";\n".join(
        f"SELECT * FROM ({queries[n % len(queries)]}) AS q{n * all_different} WHERE row_no > {n}"
        for n in range(count)
    )
    start, busy = time.perf_counter(), cpu_seconds()
    statements = merged(map(Query, statements_of(log)))
    recovered = recover_joins(Knowledge(statements), tables)
    seconds = time.perf_counter() - start
    loky.get_reusable_executor(reuse=True).shutdown()
    busy = cpu_seconds() - busy
    shapes = len({LITERAL.sub("?", query.sql) for query in statements})
    print(
        f"{len(statements):,} statements of {len(log) // count:,} characters on average; {shapes:,} differ without "
        f"their literals, {len(recovered.unparsed)} unparsed: {seconds:.0f} s, {busy:.0f} s of CPU",
        flush=True,
    )


def cpu_seconds() -> float:
    """Of this process, and of its workers that have ended."""
    return sum(os.times()[:4])


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--different", default=100_000, help="Statements in the log where all differ.")
def main(folder: Path, different: int) -> None:
    tune_process()
    sets = sorted(path for path in folder.iterdir() if path.is_dir())
    print(f"All: {_worded(*map(sum, zip(*map(accuracy, sets), strict=True)))}")
    speed(sets, 100_000, all_different=False)
    speed(sets, different, all_different=True)


if __name__ == "__main__":
    main()
