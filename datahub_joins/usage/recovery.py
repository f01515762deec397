"""Recover the joins of many statements. One that cannot be read is counted, and nothing quotes it."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import sqlglot
from sqlglot import exp

from datahub_joins.usage.knowledge import Dataset, Knowledge, Query
from datahub_joins.usage.predicates import Comparisons, WrittenJoin
from datahub_joins.usage.scopes import Relation, Scope
from datahub_joins.usage.table_names import TableNames
from datahub_joins.usage.terms import TableShape
from datahub_joins.workers import map_processes

_DIALECTS = ("duckdb", "snowflake", "bigquery", "mysql", "tsql", "spark", "postgres")
"""Tried in turn where a statement's own is not known, or fails. Between them they read most SQL."""
_LITERAL = r"\s*(?:date\s+|timestamp\s+)?(?:'[^'\\]*'|\d[\d.]*\b)(?!\s*['|+])"
_FILTER = re.compile(
    rf"\b(?P<column>\w+)\s*(?:(?P<equality>=|\sin\s*\((?:{_LITERAL}\s*,)*)|[<>!]=?|<>|\slike|\sbetween{_LITERAL}\s+and)"
    + _LITERAL,
    re.IGNORECASE,
)
_LONGEST_STATEMENT = 1_000_000
_SPARE_NODES = 10_000
"""Each level of some nestings doubles the parser's work, so it may build only these and two for each character."""
_CHARACTERS_A_TASK = 1_000_000
"""A few seconds of work, which repay starting a process."""


@dataclass
class Recovered:
    """Statements are given by their places among the queries."""

    joins: dict[WrittenJoin, list[int]] = field(default_factory=lambda: defaultdict(list))
    unparsed: set[int] = field(default_factory=set)
    unsaid: set[int] = field(default_factory=set)
    """Those with a join that no specification can say."""
    ambiguous: set[int] = field(default_factory=set)
    """Those with a name that fits several tables."""


def recover_joins(knowledge: Knowledge, tables: Sequence[TableShape]) -> Recovered:
    tasks, size = defaultdict(list), 0
    for places in _alike(knowledge.queries, tables):
        query = knowledge.queries[places[0]]
        tasks[size // _CHARACTERS_A_TASK].append((places, query))
        size += len(query.sql)
    found = Recovered()
    for part in map_processes(partial(_recover, knowledge.datasets, tables), list(tasks.values())):
        for join, statements in part.joins.items():
            found.joins[join] += statements
        found.unparsed |= part.unparsed
        found.unsaid |= part.unsaid
        found.ambiguous |= part.ambiguous
    return found


def _alike(queries: Sequence[Query], tables: Sequence[TableShape]) -> Iterable[list[int]]:
    """The places of the queries that differ only in what they filter by, so that one is read for all.

    A literal still tells them apart where it could be a type label.
    """
    unlabelled = {name.casefold() for table in tables for name in table.columns}
    unlabelled -= {name.casefold() for table in tables for name in table.labelling}

    def masked(test: re.Match[str]) -> str:
        could_label = test["equality"] and test["column"].casefold() not in unlabelled
        return test[0] if could_label else f"{test['column']} ?"

    groups = defaultdict(list)
    for at, query in enumerate(queries):
        groups[_FILTER.sub(masked, query.sql), query.dialect, query.reads].append(at)
    return groups.values()


def _recover(
    datasets: dict[str, Dataset], tables: Sequence[TableShape], queries: list[tuple[list[int], Query]]
) -> Recovered:
    found, reader = Recovered(), _Reader(datasets, tables)
    with parser_silenced():
        for places, query in queries:
            comparisons, doubts = Comparisons(), reader.doubts
            if reader.read(query, comparisons) is None:
                found.unparsed.update(places)
                continue
            if reader.doubts > doubts:
                found.ambiguous.update(places)
            for join in dict.fromkeys(comparisons.joins()):
                if join:
                    found.joins[join] += places
                else:
                    found.unsaid.update(places)
    return found


class _Reader:
    def __init__(self, datasets: dict[str, Dataset], tables: Sequence[TableShape]) -> None:
        self._datasets, self._tables = datasets, {table.name: table for table in tables}
        self._lake_names = self._names_of((), self._tables)
        self._names = self._names_of(datasets, self._tables)
        self._views: dict[Dataset, Relation] = {}
        self.doubts = 0
        """How many names have fitted several tables."""

    def _names_of(self, ids: Iterable[str], tables: Iterable[str] = ()) -> TableNames[str | Dataset]:
        """A name leads to one of the lake's tables, or else to a dataset."""
        datasets = [self._datasets[id_] for id_ in ids if id_ in self._datasets]
        own = {*tables, *(dataset.table for dataset in datasets if dataset.table)}
        named = [(name, dataset.table or dataset) for dataset in datasets for name in dataset.names]
        return TableNames([*named, *zip(own, own, strict=True)])

    def read(self, query: Query, comparisons: Comparisons) -> Relation | None:
        """None if the statement cannot be read."""
        nearest = self._names_of(query.reads)

        def find_table(name: tuple[str, ...]) -> Relation:
            found = (names.find(name) for names in (nearest, self._lake_names, self._names))
            target, shared = max(found, key=lambda each: (each[1], each[0] is not None))
            self.doubts += target is None and shared > 0
            if isinstance(target, Dataset):
                return self._view(target).mentioned_again()
            return Relation.of(self._tables.get(target or ""))

        # Any text may come here, and no error may leave, since its message could quote the statement.
        with suppress(Exception):
            if tree := parsed(query):
                return Scope(find_table, comparisons).read(tree)
        return None

    def _view(self, dataset: Dataset) -> Relation:
        """The joins inside a view count once, for its definition, and not for each query that reads it."""
        if dataset not in self._views:
            self._views[dataset] = Relation.of(None)  # It stands for the view while the view reads itself.
            doubts = self.doubts
            if dataset.definition and (relation := self.read(dataset.definition, Comparisons())):
                self._views[dataset] = relation
            self.doubts = doubts
        return self._views[dataset]


def parsed(query: Query) -> exp.Expr | None:
    dialects = dict.fromkeys(filter(None, (query.dialect, *_DIALECTS)))
    for dialect in dialects if len(query.sql) <= _LONGEST_STATEMENT else ():
        with suppress(sqlglot.errors.SqlglotError, ValueError):
            tree = sqlglot.parse_one(query.sql, read=dialect, max_nodes=_SPARE_NODES + 2 * len(query.sql))
            # sqlglot takes what it does not understand for a command, and a stray word or two for a column.
            if isinstance(tree, exp.Query) or not isinstance(tree, exp.Command | exp.Condition | exp.Alias):
                return tree
    return None


@contextmanager
def parser_silenced() -> Iterator[None]:
    """sqlglot's warnings quote the statement."""
    logger = logging.getLogger("sqlglot")
    logger.addFilter(silence := lambda record: False)
    try:
        yield
    finally:
        logger.removeFilter(silence)
