"""Count the rows of a whole query: in the database that holds all its tables, or else in DuckDB over their keys."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import duckdb
import pyarrow as pa
from msgspec.structs import replace

from datahub_joins.databases.listing_again import list_again
from datahub_joins.errors import UnreadableTable
from datahub_joins.graph.hops import Hop
from datahub_joins.graph.paths import links_of, tables_of
from datahub_joins.graph.row_flow import RowFlow, StepRows, estimated_flow
from datahub_joins.profile.engine import engine
from datahub_joins.records.joins import percent
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.tables import Column, Table
from datahub_joins.sql.engine_traits import Engine, Lacking, NoSql
from datahub_joins.sql.engines import DUCKDB_ENGINE, engine_for
from datahub_joins.sql.flow_queries import ROW_ID, WEIGHT, flow_sql
from datahub_joins.sql.query_tables import QueryTable, native_table
from datahub_joins.sql.quoting import quote_name
from datahub_joins.sql.statements import common_database
from datahub_joins.workspace import Workspace


class _Uncountable(Exception):
    """The message completes "because ..."."""


def counted_flow(
    workspace: Workspace, hops: Sequence[Hop], profiles: Mapping[str, TableProfile], left: bool
) -> RowFlow:
    """Only the first table may be sampled: a sample of any other would look like lost rows."""
    first = profiles[hops[0].source.table]
    try:
        tables = _as_they_are_now(workspace, [profiles[name] for name in tables_of(hops)])
        return _FlowCounter(workspace, hops, tables, left).count()
    except _Uncountable as cause:
        return estimated_flow(hops, round(first.rows / first.share_read), left, str(cause))


def _as_they_are_now(workspace: Workspace, tables: Sequence[TableProfile]) -> list[TableProfile]:
    """Files may have been rewritten or added since the scan. A query in a database always sees its latest rows."""
    files = {each.name: each.table for each in tables if each.table.in_reach and not each.table.database}
    now = {}
    for name, listed in list_again(files.values(), workspace.access).items():
        if not isinstance(listed, Table):
            raise _Uncountable(f"{name} could not be read: {listed.cause if listed else 'it is gone'}")
        now[name] = listed
    return [replace(each, table=now.get(each.name, each.table)) for each in tables]


class _FlowCounter:
    def __init__(
        self, workspace: Workspace, hops: Sequence[Hop], tables: Sequence[TableProfile], left: bool
    ) -> None:
        self._workspace, self._tables, self._left = workspace, tables, left
        self._links = links_of(hops, left)
        self._keys: dict[str, dict[str, None]] = defaultdict(dict)
        for side in (side for hop in hops for side in hop.sides):
            self._keys[side.table] |= dict.fromkeys(side.columns)
        self._share = 1.0
        """How much of the first table is read."""

    def count(self) -> RowFlow:
        try:
            cost = self._cost()
            if (home := common_database(self._tables)) and not any(link.spec.via for link in self._links):
                with contextlib.suppress(NoSql, Lacking):
                    return self._in_database(
                        engine_for(home.dialect), cost * len(self._links) * home.is_metered
                    )
            return self._in_duckdb()
        except UnreadableTable as error:
            raise _Uncountable(f"a table could not be read: {error}") from None
        except (duckdb.Error, NoSql):  # DuckDB's message may quote a cell.
            raise _Uncountable("a key or a crosswalk could not be read as it was scanned") from None

    def _cost(self) -> int:
        """The bytes that one reading of the keys takes. It chooses the first table's share, within the budget."""
        source, budget, costs = self._workspace.source, self._workspace.budget, []
        for table in self._tables:
            if not table.table.in_reach:
                raise _Uncountable(f"{table.name} is out of reach")
            costs.append(source.cost(table.table, tuple(self._keys[table.name])))
            if len(costs) > 1 and costs[-1] > budget.table_bytes:
                raise _Uncountable(f"{table.name} is over the read budget")
        room = budget.table_bytes
        if budget.run_bytes is not None:
            room = min(room, budget.run_bytes - sum(costs[1:]))
        if costs[0] > room:
            self._share = room / costs[0]
            if room <= 0 or self._share < source.least_fair_share(self._tables[0].table):
                raise _Uncountable("the read budget allows no fair sample of these tables")
        return min(costs[0], room) + sum(costs[1:])

    def _in_database(self, dialect: Engine, billed: int) -> RowFlow:
        databases, sources = self._workspace.databases, []
        if not self._workspace.budget.take(billed):
            raise _Uncountable("the queries would be over the read budget")
        for number, table in enumerate(self._tables):
            columns = self._columns(table)
            selected = [
                *dict.fromkeys(dialect.stated_name(column.path[0]) for column in columns),
                f"1 AS {WEIGHT}",
            ]
            if number == 0:
                selected.append(f"{dialect.call('row number')} AS {ROW_ID}")
            relation = databases.relation(table.table, columns, 1 if number else self._share)
            sources.append(f"(SELECT {', '.join(selected)} FROM {relation} AS t)")
        tables = list(map(native_table, self._tables))
        return self._flow(dialect, tables, sources, lambda sql: databases.rows(self._tables[0].table, sql))

    def _in_duckdb(self) -> RowFlow:
        """Rows with the same keys are joined as one, so a query of billions of rows is counted in moments."""
        sources = [f"keys_{number}" for number in range(len(self._tables))]
        with engine() as db:
            for number, table in enumerate(self._tables):
                self._load(db, sources[number], table, is_sampled=number == 0 and self._share < 1)
            tables = [QueryTable(_as_read(table)) for table in self._tables]
            return self._flow(DUCKDB_ENGINE, tables, sources, lambda sql: db.sql(sql).fetchall())

    def _load(self, db: duckdb.DuckDBPyConnection, name: str, table: TableProfile, is_sampled: bool) -> None:
        source, columns = self._workspace.source, self._columns(table)
        reader = source.open(table.table, int(self._share * source.cost(table.table)) if is_sampled else None)
        names = [quote_name(column.name) for column in columns]
        types = (f"{each} {column.type}" for each, column in zip(names, columns, strict=True))
        db.execute(f"CREATE OR REPLACE TABLE batches ({', '.join(types)}, {WEIGHT} BIGINT)")
        cells = (f"CAST({n} AS JSON)" if c.is_list else n for n, c in zip(names, columns, strict=True))
        insert = f"INSERT INTO batches SELECT {', '.join(cells)}, count(*) FROM batch GROUP BY ALL"
        for batch in reader.batches([column.name for column in columns], grouped=True):
            db.register("batch", pa.Table.from_batches([batch]).rename_columns([c.name for c in columns]))
            db.execute(insert)
        db.execute(
            f"CREATE TABLE {name} AS SELECT *, row_number() OVER () AS {ROW_ID} "
            f"FROM (SELECT {', '.join(names)}, sum({WEIGHT}) AS {WEIGHT} FROM batches GROUP BY ALL)"
        )
        if is_sampled:
            self._share = reader.share

    def _columns(self, table: TableProfile) -> list[Column]:
        return [table.column(name).column for name in self._keys[table.name]]

    def _flow(
        self,
        dialect: Engine,
        tables: Sequence[QueryTable],
        sources: Sequence[str],
        run: Callable[[str], list[tuple]],
    ) -> RowFlow:
        queries = [flow_sql(dialect, self._links[:size], tables, sources) for size in range(len(tables))]
        counts = [[round(int(figure or 0) / self._share) for figure in run(query)[0]] for query in queries]
        first, rows_in = self._tables[0].name, counts[0][0]
        steps = [
            StepRows(table.name, rows, max((rows_in if self._left else before) - matched, 0))
            for table, ((_, before), (rows, matched)) in zip(
                self._tables[1:], itertools.pairwise(counts), strict=True
            )
        ]
        note = f"These are scaled up from {percent(self._share)} of {first}, which is over the read budget."
        return RowFlow.of(first, rows_in, steps, self._left, note * (self._share < 1))


def _as_read(table: TableProfile) -> TableProfile:
    """A reader has already evened out what a database does in its own way."""
    columns = (replace(each, column=replace(each.column, quirk="", collation="")) for each in table.columns)
    return replace(table, columns=tuple(columns))
