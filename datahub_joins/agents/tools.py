"""The four tools. Their docstrings and the descriptions of their arguments are what a model reads."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from datahub_joins.agents.answers import (
    Explanation,
    JoinQuery,
    KnownJoin,
    OtherRoute,
    Refusal,
    SqlCheck,
    SuggestedJoin,
    TableJoins,
)
from datahub_joins.agents.snapshot import Origin, Snapshot
from datahub_joins.agents.soundness.verdict import check_script
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.explaining import explanation_of
from datahub_joins.records.joins import Decision, NearMiss
from datahub_joins.sql.engines import engine_for
from datahub_joins.wording import percent, title_of

_MOST_COLUMNS = 200
_NEEDS_SECRET = "the server lacks the DATAHUB_JOINS_SECRET that opens the tables' records"

TableName = Annotated[
    str,
    Field(
        description="A table's name (`sales/orders`), its name in SQL (`sales.orders`) or its DataHub URN."
    ),
]
Dialect = Annotated[
    str | None,
    Field(
        description="Such as duckdb, postgres, trino, spark, snowflake or bigquery. Omit it for the server's."
    ),
]


class Tools:
    def __init__(self, origin: Origin, dialect: str | None = None) -> None:
        self._origin, self._dialect = origin, dialect

    def table_joins(
        self,
        table: TableName,
        limit: Annotated[int, Field(ge=1, le=100)] = 20,
        offset: Annotated[int, Field(ge=0)] = 0,
        dialect: Dialect = None,
    ) -> TableJoins:
        """List what a table joins with: the partner, the columns, the cardinality and the share of rows that match.

        Use it to find related tables, and before you write a join by hand. Do not guess keys from column names.
        """
        with self._asking(dialect) as (snapshot, notes, dialect):
            name = snapshot.tables.named(table)
            profile, joins = snapshot.tables.profiles[name], snapshot.joins_of(name)
            if len(profile.columns) > _MOST_COLUMNS:
                notes.append(
                    f"Only the first {_MOST_COLUMNS} of {len(profile.columns):,} columns are listed."
                )
            where = profile.table.database
            return TableJoins(
                table=name,
                urn=snapshot.tables.urns.get(name),
                sql_name=snapshot.tables.sql_names.get(name) or (".".join(where.name) if where else None),
                columns=[column.name for column in profile.columns[:_MOST_COLUMNS]],
                total_joins=len(joins),
                joins=[
                    KnownJoin.of(snapshot, join, join.left.table != name, dialect)
                    for join in joins[offset : offset + limit]
                ],
                notes=notes,
            )

    def join_query(
        self,
        tables: Annotated[
            list[TableName],
            Field(
                min_length=2,
                max_length=20,
                description="First the table whose rows you want one of each. "
                "Name a table twice to join it in two roles.",
            ),
        ],
        left_joins: Annotated[
            bool, Field(description="Keep the first table's rows that find no partner.")
        ] = False,
        via: Annotated[
            tuple[str, ...], Field(description="Tables or join ids that the query must use.")
        ] = (),
        avoid: Annotated[tuple[str, ...], Field(description="Tables or join ids that it must not use.")] = (),
        dialect: Dialect = None,
    ) -> JoinQuery:
        """Write one SQL query that joins these tables, through other tables where it must.

        Start from it whenever a question needs several tables: keep its FROM and JOIN clauses, and add your own
        columns, filters and aggregates. It also says where rows multiply or drop out, and which other routes exist.
        """
        with self._asking(dialect) as (snapshot, notes, dialect):

            def named(given: tuple[str, ...]) -> list[str]:
                return [each if each in snapshot.join_ids else snapshot.tables.named(each) for each in given]

            chain = snapshot.planner.chain(
                list(map(snapshot.tables.named, tables)),
                via=named(via),
                avoid=named(avoid),
                left=left_joins,
                dialect=dialect,
                exact=False,
            )
            joins = [KnownJoin.of(snapshot, hop.join, hop.backward, dialect) for hop in chain.steps]
            if any(snapshot.tables.sealed & {join.table, join.partner} for join in joins):
                route = "; ".join(map(str, chain.steps))
                raise JoinsError(
                    f"No query can be written, since {_NEEDS_SECRET}. Join {route}. table_joins gives the SQL "
                    "of any of these joins that is more than plain equality."
                )
            routes = [OtherRoute(difference=each.difference, via=list(each.via)) for each in chain.routes]
            # A route's own warning is worded for the command line.
            warnings = [text for text in chain.warnings if not text.startswith(tuple(map(str, chain.routes)))]
            return JoinQuery(sql=chain.sql, joins=joins, warnings=warnings, other_routes=routes, notes=notes)

    def explain_join(self, left: TableName, right: TableName, dialect: Dialect = None) -> Explanation:
        """Say why two tables do, or do not, join directly.

        Use it when you expected a join that table_joins lacks. It gives the evidence for each suggested join, the
        joins that people rejected or that the data rules out, and a chain through other tables if there is one.
        """
        with self._asking(dialect) as (snapshot, notes, dialect):
            left, right = snapshot.tables.named(left), snapshot.tables.named(right)
            places = None if snapshot.tables.sealed & {left, right} else snapshot.tables.places
            found = explanation_of(
                [snapshot.tables.profiles[name] for name in dict.fromkeys((left, right))],
                snapshot.joins_of(left) + snapshot.joins_of(right),
                snapshot.between(Decision, left, right),
                snapshot.between(NearMiss, left, right),
                lambda: places,
                snapshot.patterns,
            )
            through = []
            if not found.suggested:
                notes += [] if places else [f"The columns were not compared, since {_NEEDS_SECRET}."]
                with suppress(JoinsError):
                    steps = snapshot.planner.chain([left, right], exact=False).steps
                    through = [hop.target.table for hop in steps[:-1]]
            refusals = [
                Refusal(join=title_of(d.subject), reason="A person rejected it.") for d in found.rejected
            ]
            refusals += [
                Refusal(
                    join=f"{m.left} → {m.right}",
                    reason=f"{percent(m.match_rate)} of rows match. {m.objection}",
                )
                for m in found.turned_down
            ]
            suggested = [
                SuggestedJoin(
                    **dict(KnownJoin.of(snapshot, j, j.left.table != left, dialect)),
                    reasons=list(j.evidence.reasons),
                )
                for j in found.suggested
            ]
            return Explanation(
                left=left,
                right=right,
                suggested=suggested,
                not_suggested=refusals,
                remarks=found.remarks,
                connected_through=through,
                notes=notes,
            )

    def check_sql(
        self,
        sql: Annotated[str, Field(description="One or more statements. They are read, and never run.")],
        dialect: Dialect = None,
    ) -> SqlCheck:
        """Check whether the joins in a SQL query are sound, against the joins that were measured on the data.

        Use it on every query with a join before you run it or show it. It finds joins that are unknown or rejected,
        that lack part of a composite key, a cleaning step or a condition, cross joins, and sums that repeated rows
        inflate. Fix every error, and check again.
        """
        with self._asking(dialect) as (snapshot, notes, dialect):
            return check_script(snapshot, sql, dialect).model_copy(update={"notes": notes})

    @contextmanager
    def _asking(self, dialect: str | None) -> Iterator[tuple[Snapshot, list[str], str | None]]:
        """Our own errors reach the model, which can act on them. The SDK keeps the text of any other to itself."""
        try:
            dialect = engine_for(dialect.lower()).dialect if dialect else self._dialect
        except ValueError as error:
            raise ToolError(str(error)) from None
        try:
            snapshot, notes = self._origin.current()
            yield snapshot, list(notes), dialect
        except JoinsError as error:
            raise ToolError(str(error)) from None
