"""The two sides of a join in a query: the values that they compare, and the tests that their rows must pass."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from datahub_joins.records.specs import Condition, KeyExpression, Operand, Period
from datahub_joins.sql.database_columns import bare_column_sql
from datahub_joins.sql.engine_traits import Engine, NoSql, called
from datahub_joins.sql.equality import compared, filters, has_text, is_null, ordered
from datahub_joins.sql.expressions import Cell, needing, text_of
from datahub_joins.sql.nested import nested_cell, path_to_list
from datahub_joins.sql.query_tables import QueryTable

_LONGEST_COMPARISON = 80


def item_names(engine: Engine) -> Iterator[str]:
    """The aliases of a query's unnested lists, in order."""
    return (engine.name(f"_item{f'_{n}' if n > 1 else ''}") for n in itertools.count(1))


class Side:
    """A key over a table. Each list that the key passes through takes the next of the `item_aliases`."""

    def __init__(
        self,
        engine: Engine,
        key: KeyExpression,
        table: QueryTable,
        alias: str = "",
        item_aliases: Iterable[str] = (),
    ) -> None:
        self.engine, self.key, self._table, self._alias = engine, key, table, alias
        # Two fields of one list come from the same item.
        lists = dict.fromkeys((each.column, path_to_list(each.path)) for each in key.operands if each.is_list)
        self._item_aliases = dict(zip(lists, item_aliases, strict=False))
        self._cells = [self.cell(operand) for operand in key.operands]

    def cell(self, operand: Operand) -> Cell:
        cell = self._table.cell(self.engine, operand, self._alias)
        if not operand.path:
            return cell
        to_list = path_to_list(operand.path)
        items = self._item_aliases.get((operand.column, to_list), "")
        with needing(cell), called(f"the step `{to_list[-1].name if to_list else 'field'}`"):
            return nested_cell(self.engine, cell, operand.path, items)

    @property
    def unnests(self) -> list[str]:
        """The joins that give a row of the table for each item of its lists."""
        return list(dict.fromkeys(cell.unnest for cell in self._cells if cell.unnest))

    @property
    def outer_unnests(self) -> list[str]:
        """The same, but a row whose list is empty or null stays."""
        with needing(self._cells[0]), called("a left join to the items of a list"):
            return [
                self.engine.call("outer unnest", each.removeprefix("CROSS JOIN ")) for each in self.unnests
            ]

    @property
    def values(self) -> list[Cell]:
        """What is compared with the other side's, one by one."""
        if self.key.glue is None:
            return self._cells
        if not self.engine.functions:
            raise NoSql(f"{self._cells[0].label} must be put together with others. Run the join in DuckDB.")
        glue = [self.engine.literal(self.key.glue)] if self.key.glue else []
        parts = [part for cell in self._cells for part in (*glue, text_of(self.engine, cell))]
        return [
            Cell(self.engine.concat(parts[len(glue) :]), "VARCHAR", (), self._cells[0].label, derived=True)
        ]

    @property
    def collated(self) -> Iterator[tuple[str, str]]:
        """Each operand's bare column, with its collation if the database compares it as it is."""
        for operand, cell in zip(self.key.operands, self._cells, strict=True):
            column = self._table.profile.column(operand.column).column
            is_bare = self._table.is_native and column.collation and not (cell.changes or operand.transforms)
            yield (
                (bare_column_sql(self.engine, column, self._alias), column.collation) if is_bare else ("", "")
            )

    @property
    def filters(self) -> list[str]:
        """What a row must pass to take part in the join."""
        cells = [*self._cells, *([self.cell(self.key.moment)] if self.key.moment else [])]
        tests = [test for cell in cells for test in filters(self.engine, cell)]
        return tests + ([self._meets(self.key.condition)] if self.key.condition else [])

    def is_open(self, bound: Operand) -> str:
        """The test that an end of a period is null. An engine's table may hold an empty cell as empty text."""
        if bound.column in self._table.retyped and not any(
            step.startswith("null-words") for step in bound.steps
        ):
            bound = Operand(bound.column, ("null-words",))
        return is_null(self.engine, self.cell(bound))

    def _meets(self, condition: Condition) -> str:
        column, wanted = condition.column, condition.equals
        if wanted is None:
            test = is_null(self.engine, self.cell(Operand(column, ("null-words",))))
            return test if test.endswith("IS NULL") else f"({test})"
        cell = self.cell(Operand(column))
        if column in self._table.retyped and wanted.lower() in ("true", "false"):
            # The engine may hold the flag as a boolean, whose text is in lower case.
            spellings = ", ".join(map(self.engine.literal, dict.fromkeys([wanted, wanted.lower()])))
            return f"{self.engine.cast(cell.sql)} IN ({spellings})"
        return has_text(self.engine, cell, wanted)


def join_tests(left: Side, right: Side) -> list[str]:
    """All that follows ON."""
    pairs = [*_indexed_pairs(left, right), *compared_pairs(left, right)]
    periods = [*_in_period(left, right), *_in_period(right, left)]
    return [*(comparison(a, "=", b) for a, b in pairs), *periods, *left.filters, *right.filters]


def compared_pairs(left: Side, right: Side) -> list[tuple[str, str]]:
    return [compared(left.engine, *pair) for pair in zip(left.values, right.values, strict=True)]


def _indexed_pairs(left: Side, right: Side) -> Iterator[tuple[str, str]]:
    """Texts that are the same are equal in any collation too. Saying so lets a database use its indexes."""
    if left.key.glue is None and right.key.glue is None:
        for (ours, collation), (theirs, other) in zip(left.collated, right.collated, strict=True):
            if collation == other and collation not in ("", "?"):
                yield ours, theirs


def comparison(left: str, operator: str, right: str) -> str:
    gap = " " if len(left + right) < _LONGEST_COMPARISON else "\n    "
    return f"{left}{gap}{operator} {right}"


class Bound(NamedTuple):
    """A period's start or end, as SQL."""

    time: str
    operator: str
    limit: str
    is_open: str


def period_bounds(events: Side, versions: Side) -> Iterator[Bound]:
    if (moment := events.key.moment) and (period := versions.key.period):
        for bound, operator in zip((period.start, period.end), period_operators(period), strict=True):
            time, limit = ordered(events.engine, events.cell(moment), versions.cell(bound))
            yield Bound(time, operator, limit, versions.is_open(bound))


def period_operators(period: Period) -> tuple[str, str]:
    return ">=", "<=" if period.end_included else "<"


def _in_period(events: Side, versions: Side) -> Iterator[str]:
    if events.key.moment and versions.key.period:
        yield f"{events.cell(events.key.moment).sql} IS NOT NULL"
    for time, operator, limit, is_open in period_bounds(events, versions):
        yield f"({comparison(comparison(time, operator, limit), 'OR', is_open)})"
