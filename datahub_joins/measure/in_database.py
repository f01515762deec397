"""Measure a join in the database that holds both of its tables. Only counts come back."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from datahub_joins.errors import TableUnavailable
from datahub_joins.measure.measurement import Measurement, Overlap
from datahub_joins.measure.readings import Reading
from datahub_joins.measure.row_counts import measurement_of_rows
from datahub_joins.measure.scaling import scaled
from datahub_joins.measure.step_choice import Tables
from datahub_joins.records.specs import JoinSpec
from datahub_joins.sql.engines import engine_for
from datahub_joins.sql.figure_queries import counts_rows, database_figures_sql
from datahub_joins.workspace import Workspace

_MOST_FAULTS = 3
"""After this many timeouts or other faults, a table's remaining joins are left to estimates."""


class DatabaseMeasurer:
    def __init__(self, workspace: Workspace) -> None:
        self._databases, self._budget = workspace.databases, workspace.budget
        self._answers: dict[tuple[str, str], Sequence[int]] = {}
        self._faults: Counter[str] = Counter()
        self.unread: set[str] = set()

    def __call__(
        self, spec: JoinSpec, tables: Tables, readings: tuple[Reading, Reading]
    ) -> Measurement | None:
        """None leaves it to an estimate. Raises NoSql if the database lacks a step."""
        is_sampled = any(reading.over_budget for reading in readings)
        if is_sampled and counts_rows(spec):
            return None
        larger = max(tables, key=lambda table: table.table.size)
        try:
            answer = self._ask(spec, tables, readings) if self._faults[larger.name] < _MOST_FAULTS else None
        except TableUnavailable as error:
            self._faults[larger.name] += 1
            self._databases.faults[larger.name], answer = str(error), None
        if answer is None:
            self.unread.update(table.name for table in tables)
            return None
        if counts_rows(spec):
            return measurement_of_rows(spec, answer)
        left_rows, left_keys, left_singles, right_rows, right_keys, right_singles, null_words, *overlap = (
            answer
        )
        measurement = Overlap(*overlap).measurement((left_rows, left_keys), (right_rows, right_keys))
        measurement = replace(
            measurement, steps=(spec.left.steps, spec.right.steps), matches_nulls=null_words > 0
        )
        shares = readings[0].share, readings[1].share
        return scaled(measurement, shares, (left_singles, right_singles)) if is_sampled else measurement

    def _ask(self, spec: JoinSpec, tables: Tables, readings: tuple[Reading, Reading]) -> Sequence[int] | None:
        """None if the run's budget does not cover the query."""
        where, relations, cost = tables[0].table.database, [], 0.0
        assert where
        for side, table, reading in zip((spec.left, spec.right), tables, readings, strict=True):
            columns = [table.column(name).column for name in side.columns]
            relations.append(self._databases.relation(table.table, columns, reading.share))
            cost += reading.share * table.table.size * len(columns) / len(table.columns)
        query = database_figures_sql(engine_for(where.dialect), spec, tables, relations)
        if (where.server, query) not in self._answers:
            # A warehouse bills for the columns of each query, however often it has read them.
            if where.is_metered and not self._budget.take(int(cost)):
                return None
            (answer,) = self._databases.rows(tables[0].table, query)
            self._answers[where.server, query] = [int(figure or 0) for figure in answer]
        return self._answers[where.server, query]
