"""Follow a statement's columns to their tables, through aliases, subqueries, CTEs and views.

sqlglot's own `qualify` needs the columns of every table, also of those outside the lake, and takes several times
as long as parsing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from datahub_joins.records.specs import Operand
from datahub_joins.usage.predicates import Comparisons
from datahub_joins.usage.table_names import parts_of, parts_of_path
from datahub_joins.usage.terms import Mention, Part, TableShape, Term, Terms, fields_of, terms_of

_MOST_BRANCHES = 64
"""Unions and self-joins of CTEs multiply, so a column is followed into no more tables than this."""
_MOST_COLUMNS = 2_000
"""Each `SELECT *` from a CTE that is joined to itself doubles the columns."""
_DML = (exp.Update, exp.Delete, exp.Merge)
_DATABASE_READERS = ("read_duckdb", "sqlite_scan")
"""These take a file, and then the name of a table in it."""


@dataclass
class Relation:
    """The columns of a table or of a query. Names are in lower case."""

    columns: list[tuple[str, Terms]] = field(default_factory=list)
    rest: Terms = field(default_factory=list)
    """Where any other column of it would come from."""
    is_open: bool = False
    """Whether it may have columns that are not listed, as a table outside the lake has."""
    parts: list[Part] = field(default_factory=list)
    """What its rows are combinations of. For a query, only `usage.outlines` fills it in."""

    @classmethod
    def of(cls, table: TableShape | None) -> Relation:
        mention = Mention(table)
        names = table.columns if table else ()
        columns = [(name.casefold(), [Term(mention, (Operand(name),))]) for name in names]
        return cls(columns, [Term(mention)], table is None, [Part([mention])])

    @cached_property
    def by_name(self) -> dict[str, Terms]:
        return dict(reversed(self.columns))

    def column(self, path: Sequence[str]) -> Terms | None:
        """The lake names a struct's leaf by its dotted path. What is left of the path leads into the cell."""
        for end in range(len(path), 0, -1):
            if (terms := self.by_name.get(".".join(path[:end]).casefold())) is not None:
                return fields_of(terms, path[end:])
        return None

    def renamed(self, names: Sequence[str]) -> Relation:
        if not names:
            return self
        known = [] if self.is_open else [terms for _, terms in self.columns]
        columns = zip(map(str.casefold, names), known + [self.rest] * len(names), strict=False)
        return Relation([*columns, *self.columns[len(names) :]], self.rest, parts=self.parts)

    def mentioned_again(self) -> Relation:
        """Each use of a CTE or a view is a new mention of its tables."""
        fresh: dict[Mention, Mention] = {}

        def again(terms: Terms) -> Terms:
            for old in (term.mention for term in terms if term.mention not in fresh):
                fresh[old] = Mention(old.table, set(old.filters))
            return [Term(fresh[term.mention], *term[1:]) for term in terms]

        return Relation(
            [(name, again(terms)) for name, terms in self.columns], again(self.rest), self.is_open
        )


FindTable = Callable[[tuple[str, ...]], Relation]
"""Gives a new mention of the table or view with this name."""


class Scope:
    """One SELECT, UPDATE, DELETE or MERGE. Reading it adds what it compares to `comparisons`."""

    def __init__(
        self,
        find_table: FindTable,
        comparisons: Comparisons,
        outer: Scope | None = None,
        ctes: Mapping[str, Relation] | None = None,
    ) -> None:
        self._find_table, self._comparisons, self._outer = find_table, comparisons, outer
        self._ctes = dict(ctes or {})
        self._sources: list[tuple[str, Relation]] = []
        self._merged: dict[str, Terms] = {}
        """The columns that USING has made one."""
        self._subqueries: dict[int, Relation] = {}

    def read(self, node: exp.Expr) -> Relation:
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            self._add_cte(cte)
        if isinstance(node, exp.SetOperation):
            first, second = self._subquery(node.this), self._subquery(node.expression)
            return _stacked(first, second, node.args.get("by_name")) if isinstance(node, exp.Union) else first
        if isinstance(node, exp.Subquery):
            return self._subquery(node.this)
        if isinstance(node, exp.Create | exp.Insert) and isinstance(node.expression, exp.Query):
            names = node.this.expressions if isinstance(node.this, exp.Schema) else ()
            return self._subquery(node.expression).renamed([name.name for name in names])
        if not isinstance(node, (exp.Select, *_DML)):
            return Relation.of(None)

        using = node.args.get("using") or []
        targets = (
            [node.this, *(using if isinstance(using, list) else [using])] if isinstance(node, _DML) else []
        )
        for source in (*targets, *([node.args["from_"].this] if node.args.get("from_") else ())):
            self._add_source(source)
        for lateral in node.args.get("laterals") or ():
            self._add_source(lateral)
        self._add_joins(node)
        for clause in filter(None, (node.args.get("on"), node.args.get("where"))):
            self._add_condition(clause.this if isinstance(clause, exp.Where) else clause)
        for clause in (*node.expressions, *filter(None, (node.args.get("having"), node.args.get("qualify")))):
            self._read_subqueries(clause)
        return self._selected(node.expressions if isinstance(node, exp.Select) else ())

    def _subquery(self, node: exp.Expr) -> Relation:
        if id(node) not in self._subqueries:
            inner = type(self)(self._find_table, self._comparisons, self, self._ctes)
            self._subqueries[id(node)] = inner.read(node)
        return self._subqueries[id(node)]

    def _add_cte(self, cte: exp.CTE) -> None:
        name, names = cte.alias.casefold(), cte.alias_column_names
        if isinstance(cte.this, exp.Union) and cte.parent and cte.parent.args.get("recursive"):
            self._ctes[name] = self._subquery(cte.this.this).renamed(names)
        self._ctes[name] = self._subquery(cte.this).renamed(names)

    def _add_source(self, node: exp.Expr) -> None:
        inner, names = node.this if isinstance(node, exp.Lateral) else node, node.alias_column_names
        if (
            isinstance(inner, exp.Subquery)
            and isinstance(inner.this, exp.Table | exp.Subquery)
            and not node.alias
        ):
            self._add_source(inner.this)  # Joins in brackets.
        elif isinstance(inner, exp.Explode | exp.Unnest) or _is_function_of_a_row(inner):
            items = terms_of(inner, self._lookup)
            name = "value" if len(names) > 2 else names[0] if names else node.alias
            self._sources.append((node.alias.casefold(), Relation([(name.casefold(), items)], items)))
        else:
            relation = self._subquery(inner) if isinstance(inner, exp.Query) else self._table(inner)
            relation = Relation.of(None) if node.args.get("pivots") else relation.renamed(names)
            self._sources.append((node.alias_or_name.casefold(), relation))
        self._add_joins(node)

    def _table(self, node: exp.Expr) -> Relation:
        if not isinstance(node, exp.Table):
            return Relation.of(None)
        if isinstance(node.this, exp.Func):  # Such as `read_parquet`.
            texts = [text.name for text in node.this.find_all(exp.Literal, bfs=False) if text.is_string]
            if node.this.name.lower() in _DATABASE_READERS:
                return self._find_table(parts_of_path(texts[0]) + parts_of(".".join(texts[1:])))
            return self._find_table(parts_of_path(texts[0])) if texts else Relation.of(None)
        if not node.db and node.name.casefold() in self._ctes:
            return self._ctes[node.name.casefold()].mentioned_again()
        name = ".".join(part.name for part in node.parts)
        return self._find_table(parts_of_path(name) if "." in node.name else parts_of(name))

    def _add_joins(self, node: exp.Expr) -> None:
        for join in node.args.get("joins") or ():
            before = len(self._sources)
            self._add_source(join.this)
            earlier, joined = self._sources[:before], self._sources[before:]
            names = [name.name for name in join.args.get("using") or ()]
            if join.method == "NATURAL":
                names = [name for _, new in joined for name in new.by_name if self._holders(earlier, [name])]
            for name in names:
                ours = self._among(earlier, [name]) or _unknown(earlier)
                theirs = next(iter(self._holders(joined, [name])), None) or _unknown(joined)
                self._comparisons.add_equality(ours, theirs)
                self._merged[name.casefold()] = theirs if join.side == "RIGHT" else ours
            if condition := join.args.get("on"):
                self._add_condition(condition)

    def _add_condition(self, condition: exp.Expr) -> None:
        self._comparisons.add_condition(condition, self._lookup)
        self._read_subqueries(condition)

    def _read_subqueries(self, clause: exp.Expr) -> None:
        """`x IN (SELECT y …)` joins x and y wherever it stands, as does `x = ANY (SELECT y …)`."""
        for node in clause.dfs(prune=lambda node: isinstance(node, exp.Query)):
            if isinstance(node, exp.Query):
                relation, test = self._subquery(node), node.parent
                test = test.parent if isinstance(test, exp.Any) and isinstance(test.parent, exp.EQ) else test
                if test and (node.arg_key == "query" or test is not node.parent) and not relation.is_open:
                    sought = test.this.expressions if isinstance(test.this, exp.Tuple) else [test.this]
                    for value, (_, terms) in zip(sought, relation.columns, strict=False):
                        self._comparisons.add_equality(terms_of(value, self._lookup), terms)

    def _selected(self, expressions: Iterable[exp.Expr]) -> Relation:
        found = Relation()
        for node in expressions:
            if not (node.is_star and isinstance(node, exp.Star | exp.Column)):
                found.columns.append((node.output_name.casefold(), terms_of(node, self._lookup)))
                continue
            star, only = (
                (node.this, node.text("table").casefold()) if isinstance(node, exp.Column) else (node, "")
            )
            left_out = {each.name.casefold() for each in star.args.get("except_") or ()}
            replaced = {
                each.alias.casefold(): terms_of(each, self._lookup) for each in star.args.get("replace") or ()
            }
            for relation in (relation for alias, relation in self._sources if only in ("", alias)):
                kept = (column for column in relation.columns if column[0] not in left_out)
                found.columns += [(name, replaced.get(name, terms)) for name, terms in kept]
                found.rest += relation.rest if relation.is_open else []
                found.is_open |= relation.is_open
                left_out.update(relation.by_name.keys() & self._merged.keys())
        columns = [(name, terms[:_MOST_BRANCHES]) for name, terms in found.columns[:_MOST_COLUMNS]]
        return Relation(columns, found.rest[:_MOST_BRANCHES] or [Term(Mention(None))], found.is_open)

    def _lookup(self, node: exp.Expr) -> Terms:
        if isinstance(node, exp.Query):
            relation = self._subquery(node)
            return relation.columns[0][1] if relation.columns else relation.rest
        assert isinstance(node, exp.Column)
        return self._column([part.name for part in node.parts])

    def _column(self, path: list[str]) -> Terms:
        # The table may be named in full, as in `sales.orders.id`.
        for at, alias in enumerate(map(str.casefold, path[:-1])):
            if named := [relation for name, relation in self._sources if name == alias]:
                terms = named[0].column(path[at + 1 :]) if len(named) == 1 else [Term(Mention(None))]
                return fields_of(named[0].rest, path[at + 1 :]) if terms is None else terms
        if (terms := self._among(self._sources, path)) is not None:
            return terms
        # A bare name that no known table has may belong to an unknown one, rather than to the outer query.
        hidden = len(path) == 1 and any(relation.is_open for _, relation in self._sources)
        return self._outer._column(path) if self._outer and not hidden else [Term(Mention(None))]

    def _among(self, sources: list[tuple[str, Relation]], path: list[str]) -> Terms | None:
        if len(path) == 1 and path[0].casefold() in self._merged:
            return self._merged[path[0].casefold()]
        holders = self._holders(sources, path)
        return [Term(Mention(None))] if len(holders) > 1 else holders[0] if holders else None

    @staticmethod
    def _holders(sources: list[tuple[str, Relation]], path: list[str]) -> list[Terms]:
        return [terms for _, relation in sources if (terms := relation.column(path)) is not None]


def _is_function_of_a_row(source: exp.Expr) -> bool:
    """Such as `regexp_split_to_table(o.tags, ',')`. A bare name may be a file reader's option."""
    return isinstance(source.this, exp.Func) and any(
        column.table for column in source.this.find_all(exp.Column)
    )


def _unknown(sources: list[tuple[str, Relation]]) -> Terms:
    """A column of one of these that the lake does not show."""
    return [Term(term.mention) for _, relation in sources for term in relation.rest]


def _stacked(first: Relation, second: Relation, by_name: bool | None) -> Relation:
    if first.is_open or second.is_open:  # The places of the columns are not known.
        return first
    others = defaultdict(list, second.by_name.items() if by_name else enumerate(t for _, t in second.columns))
    columns = [
        (name, (terms + others[name if by_name else at])[:_MOST_BRANCHES])
        for at, (name, terms) in enumerate(first.columns)
    ]
    return Relation(columns, first.rest)
