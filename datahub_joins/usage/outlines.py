"""All that judging one statement's joins needs: what it compares, whose rows it combines, and what it adds up."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from datahub_joins.errors import JoinsError
from datahub_joins.usage.knowledge import Query
from datahub_joins.usage.predicates import Comparisons, Pair
from datahub_joins.usage.recovery import parsed, parser_silenced
from datahub_joins.usage.scopes import FindTable, Relation, Scope
from datahub_joins.usage.terms import Lookup, Mention, Part, Term, Terms, terms_of

_MOST_NODES = 50_000
"""CTEs that each use the last one twice double the statement at every level."""
_SENSITIVE = (exp.Sum, exp.Avg, exp.Count, exp.CountIf, exp.Median, exp.Stddev, exp.Variance)
"""The aggregates whose results change if a row comes twice."""


@dataclass(eq=False)
class Combination:
    """One FROM clause, with those of its subqueries that only pass rows on."""

    parts: list[Part]
    totals: list[tuple[str, Terms]]
    """Each aggregate that repeated rows would change, by its function's name. `count(*)` has no terms."""
    shows_rows: bool
    """Whether the combined rows are the statement's result."""


class Outline(Comparisons):
    def __init__(self) -> None:
        super().__init__()
        self.combinations: list[Combination] = []
        self.tests: dict[Mention, Terms] = defaultdict(list)
        """For each mention, what any condition reads of it."""
        self.has_ambiguous_column = False

    def _add_test(self, test: exp.Expr, lookup: Lookup) -> set[Pair]:
        if not test.find(exp.Select):
            for term in terms_of(test, lookup):
                self.tests[term.mention].append(term)
        return super()._add_test(test, lookup)


def outline_of(query: Query, find_table: FindTable) -> Outline:
    outline = Outline()
    # As in `recovery`, no error of the parser may leave, since its message could quote the statement.
    with parser_silenced(), suppress(Exception):
        if tree := parsed(query):
            _OutlineScope(find_table, outline).read(_without_ctes(tree))
            return outline
    raise JoinsError(
        "The SQL cannot be parsed, or is too large or too deeply nested. Give whole statements, and their dialect."
    )


def _without_ctes(tree: exp.Expr) -> exp.Expr:
    """Each use of a CTE becomes a subquery, so that it has its own joins. A recursive one stays."""
    room = _MOST_NODES
    for clause in reversed(list(tree.find_all(exp.With))):
        owner = clause.parent
        if not owner or any(_reads_itself(cte) for cte in clause.expressions if clause.recursive):
            continue
        for cte in reversed(clause.pop().expressions):
            for table in _uses(owner, cte):
                if (room := room - sum(1 for _ in cte.this.walk())) < 0:
                    raise OverflowError
                names = table.alias_column_names or cte.alias_column_names
                alias = exp.TableAlias(
                    this=exp.to_identifier(table.alias_or_name), columns=list(map(exp.to_identifier, names))
                )
                kept = {name: table.args.get(name) for name in ("joins", "pivots")}
                table.replace(exp.Subquery(this=cte.this.copy(), alias=alias, **kept))
    return tree


def _uses(node: exp.Expr, cte: exp.CTE) -> list[exp.Table]:
    return [t for t in node.find_all(exp.Table) if not t.db and t.name.casefold() == cte.alias.casefold()]


def _reads_itself(cte: exp.CTE) -> bool:
    return bool(_uses(cte.this, cte))


class _OutlineScope(Scope):
    _comparisons: Outline

    def read(self, node: exp.Expr) -> Relation:
        relation = super().read(node)
        if isinstance(node, exp.SetOperation):
            terms = [*relation.rest, *(term for _, terms in relation.columns for term in terms)]
            relation.parts = [Part([Mention(None), *{term.mention for term in terms}])]
        elif isinstance(node, exp.Select):
            joins = node.args.get("joins") or ()
            # These joins repeat no row.
            filtering = {
                j.alias_or_name.casefold() for j in joins if {j.kind, j.method} & {"SEMI", "ANTI", "ASOF"}
            }
            parts = [
                part for alias, source in self._sources if alias not in filtering for part in source.parts
            ]
            aggregates = _aggregates(node)
            totals = [
                (each.sql_name().lower(), terms_of(each, self._lookup))
                for each in aggregates
                if isinstance(each, _SENSITIVE) and not isinstance(each.this, exp.Distinct)
            ]
            grain = self._grain(node, relation, aggregates)
            is_result = not node.find_ancestor(exp.Select, exp.Where, exp.With)
            self._comparisons.combinations.append(Combination(parts, totals, is_result and grain is None))
            mentions = [mention for part in parts for mention in part.mentions]
            relation.parts = parts if grain is None else [Part(mentions, grain)]
        return relation

    def _among(self, sources: list[tuple[str, Relation]], path: list[str]) -> Terms | None:
        is_merged = path[0].casefold() in self._merged
        self._comparisons.has_ambiguous_column |= not is_merged and len(self._holders(sources, path)) > 1
        return super()._among(sources, path)

    def _grain(self, node: exp.Select, result: Relation, aggregates: list[exp.AggFunc]) -> list[Terms] | None:
        """None if the query only passes rows on."""

        def values(expressions: list[exp.Expr]) -> list[Terms]:
            return [self._grouped_by(each, result) for each in expressions]

        group, distinct, limit = map(node.args.get, ("group", "distinct", "limit"))
        if group and group.expressions:
            return values(group.expressions)
        if group:  # GROUP BY ALL, or a rollup.
            return values([each for each in node.expressions if not each.find(exp.AggFunc)])
        if any(not each.find_ancestor(exp.Window) for each in aggregates) or (
            limit and limit.text("expression") == "1"
        ):
            return []
        if distinct and (on := distinct.args.get("on")):
            return values(on.expressions or [on.unnest()])
        if distinct:
            return [terms for _, terms in result.columns]
        # Rows are numbered in a subquery, or under QUALIFY, to keep the first of each partition.
        clauses = [node.args.get("qualify"), *(node.expressions if node.parent else ())]
        for window in (each for clause in filter(None, clauses) for each in clause.find_all(exp.Window)):
            if isinstance(window.this, exp.RowNumber | exp.Rank) and window.args.get("partition_by"):
                return values(window.args["partition_by"])
        return None

    def _grouped_by(self, node: exp.Expr, result: Relation) -> list[Term]:
        """GROUP BY may name a result's column by its position or its alias."""
        if node.is_int and 0 < int(node.name) <= len(result.columns):
            return result.columns[int(node.name) - 1][1]
        terms = terms_of(node, self._lookup)
        is_alias = isinstance(node, exp.Column) and not any(term.mention.table for term in terms)
        return result.by_name.get(node.name.casefold(), terms) if is_alias else terms


def _aggregates(select: exp.Select) -> list[exp.AggFunc]:
    clauses = filter(None, (*select.expressions, select.args.get("having"), select.args.get("order")))
    nodes = (
        node for clause in clauses for node in clause.dfs(prune=lambda node: isinstance(node, exp.Query))
    )
    return [node for node in nodes if isinstance(node, exp.AggFunc)]
