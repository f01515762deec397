"""What an expression in a query is made of: which table's columns, and what is done to them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from datahub_joins.records.specs import Condition, Operand, Transform, TransformName

_SEPARATOR = re.compile(r"[\W_]{0,3}")
"""Glue or a delimiter may be only this, so that it can hold nothing personal."""
_ANCHORED = re.compile(r"\^([\w:/# -]+)|([\w:/#@ -]+)\$")
_SAME_KEY = (exp.Collate, exp.Lower, exp.Upper, exp.ParseJSON)
"""These change a key's spelling at most. Measuring finds the steps that a spelling needs."""
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_TIME_UNITS: dict[str, TransformName] = {
    **dict.fromkeys(("DAY", "DD", "%Y-%M-%D", "%Y%M%D", "YYYY-MM-DD", "YYYYMMDD"), "day"),
    **dict.fromkeys(("MONTH", "MM", "%Y-%M", "%Y%M", "YYYY-MM", "YYYYMM"), "month"),
}
"""By a truncation's unit or a format, in capitals."""


class TableShape(NamedTuple):
    """All that reading a query needs of a table's profile."""

    name: str
    columns: tuple[str, ...]
    labelling: frozenset[str] = frozenset()
    """The columns whose values could be type labels. A literal that is compared with another is not even noted."""
    prefixes: tuple[tuple[str, str], ...] = ()
    """Columns, each with a prefix that its values have."""


@dataclass(eq=False)
class Mention:
    """One mention of a table in a query. A table that is joined to itself has two."""

    table: TableShape | None
    """None for a table that is not in the lake."""
    filters: set[Condition] = field(default_factory=set)


class Term(NamedTuple):
    """A value from one mention's row. It has no operands if the steps of a join cannot say how it is computed."""

    mention: Mention
    operands: tuple[Operand, ...] = ()
    glue: str | None = None
    prefix: str = ""
    """Text that the query puts before the value."""
    suffix: str = ""
    reads: frozenset[str] = frozenset()
    """The columns of a term that has no operands."""
    made_with: frozenset[str] = frozenset()
    """The functions that the query applies, by sqlglot's keys, and their literals. It must not be kept."""

    @property
    def columns(self) -> frozenset[str]:
        return self.reads.union(operand.column for operand in self.operands)

    def unsaid(self) -> Term:
        return Term(self.mention, reads=self.columns, made_with=self.made_with)

    @property
    def is_single(self) -> bool:
        return len(self.operands) == 1 and not self.prefix and not self.suffix

    def then(self, name: TransformName, argument: str = "") -> Term:
        if not self.is_single:
            return self.unsaid()
        (before,) = self.operands
        step = Transform(name, argument)
        if before.transforms[-1:] == (step,) and name != "field":
            return self
        after = Operand(before.column, (), (*before.transforms, step))
        path = [each.name for each in after.path]
        in_order = after.transforms == after.path + after.rewrites and "split" not in path[:-1]
        one_list = path.count("items") + path.count("split") < 2
        can_be_said = in_order and one_list and '"' not in argument
        return self._replace(operands=(after,), glue=None) if can_be_said else self.unsaid()


Terms = list[Term]
"""Several for a column of a UNION, and none for a constant."""


@dataclass(eq=False)
class Part:
    """What FROM pairs with others: a table, or a subquery that makes rows of its own."""

    mentions: list[Mention]
    grain: list[Terms] | None = None
    """The values by which a subquery's rows are unique: none if it has one row. None for a table or a UNION."""


Lookup = Callable[["exp.Expr"], Terms]
"""Gives the terms of a column or of a subquery."""


def terms_of(node: exp.Expr, lookup: Lookup) -> Terms:
    if isinstance(node, exp.Column | exp.Query):
        return lookup(node)
    if isinstance(node, exp.Paren | exp.Alias):
        return terms_of(node.this, lookup)
    inner = node.dfs(prune=lambda each: isinstance(each, exp.Column | exp.Query))
    used = {
        f"'{e.name}" if isinstance(e, exp.Literal) else e.key for e in inner if not isinstance(e, exp.Column)
    }
    return [term._replace(made_with=term.made_with | used) for term in _computed(node, lookup)]


def _computed(node: exp.Expr, lookup: Lookup) -> Terms:
    if isinstance(node, _SAME_KEY) or _is_respelling(node):
        return terms_of(node.this, lookup)
    if isinstance(node, exp.Explode | exp.Unnest):
        listed = node.this or node.expressions[0]
        return items_of(terms_of(listed.expression if isinstance(listed, exp.Kwarg) else listed, lookup))
    if isinstance(node, exp.DPipe | exp.Concat):
        if term := _concatenated(node, lookup):
            return [term]
    elif isinstance(node, exp.Substring | exp.SplitPart) and not _transforms(node):
        if terms := [_without_known_prefix(term, node) for term in terms_of(node.this, lookup)]:
            return terms
    elif transforms := _transforms(node):
        terms = terms_of(node.expressions[0] if isinstance(node, exp.Anonymous) else node.this, lookup)
        for transform in transforms:
            terms = [term.then(transform.name, transform.argument) for term in terms]
        return terms
    merged: dict[Mention, Term] = {}
    for term in (term for leaf in leaves(node) for term in lookup(leaf)):
        so_far = merged.get(term.mention, term)
        reads, made_with = so_far.columns | term.columns, so_far.made_with | term.made_with
        merged[term.mention] = Term(term.mention, reads=reads, made_with=made_with)
    return list(merged.values())


def leaves(node: exp.Expr) -> Iterator[exp.Expr]:
    """The columns and the subqueries in an expression."""
    for child in node.iter_expressions():
        if isinstance(child, exp.Column | exp.Query):
            yield child
        else:
            yield from leaves(child)


def items_of(lists: Terms) -> Terms:
    return [term if _ends_in_split(term) else term.then("items") for term in lists]


def fields_of(terms: Terms, path: Iterable[str]) -> Terms:
    for name in path:
        terms = [term.then("field", name) for term in terms]
    return terms


def _ends_in_split(term: Term) -> bool:
    return term.is_single and [each.name for each in term.operands[0].transforms[-1:]] == ["split"]


def _literal(node: exp.Expr, argument: str) -> str | None:
    value = node.args.get(argument)
    if isinstance(value, exp.Neg) and isinstance(value.this, exp.Literal):
        return f"-{value.this.name}"
    return value.name if isinstance(value, exp.Literal | exp.Var) else None


def _is_respelling(node: exp.Expr) -> bool:
    """A stand-in for null counts too, since null never matches."""
    match node:
        case exp.Cast():
            return not _transforms(node)
        case exp.Trim():
            return node.expression is None
        case exp.ToChar():
            return not node.args.get("format")
        case exp.Coalesce() | exp.Nullif():
            others = (child for child in node.iter_expressions() if child is not node.this)
            return not any(other.find(exp.Column, exp.Query) for other in others)
    return False


def _transforms(node: exp.Expr) -> list[Transform]:
    """What a function does to its first argument. Empty if no step does that."""
    text = _literal(node, "expression")
    match node:
        case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return [Transform("unpad")]
        case exp.Cast() if node.to.is_type("date"):
            return [Transform("day")]
        case exp.Date() | exp.TsOrDsToDate() if sum(1 for _ in node.iter_expressions()) == 1 and node.this:
            return [Transform("day")]
        case exp.Anonymous(expressions=[_]) if node.name.lower() == "to_date":
            return [Transform("day")]
        case _ if isinstance(node, (*_TRUNCATIONS, exp.TimeToStr, exp.ToChar)):
            unit = _TIME_UNITS.get((_literal(node, "unit") or _literal(node, "format") or "").upper())
            return [Transform(unit)] if unit else []
        case exp.Trim() if text == "0" and node.args.get("position") == "LEADING":
            return [Transform("unpad")]
        case exp.Pad() if node.args.get("is_left") and _literal(node, "fill_pattern") == "0":
            return [Transform("pad", text)] if text and re.fullmatch("[1-9][0-9]?", text) else []
        case exp.Replace() if text and _literal(node, "replacement") == "":
            if _SEPARATOR.fullmatch(text):
                return [Transform("drop-punctuation")]
            return [Transform("drop-prefix" if text[0].isalnum() else "drop-suffix", text)]
        case exp.RegexpReplace() if text and _literal(node, "replacement") == "":
            if affix := _ANCHORED.fullmatch(text):
                return [Transform("drop-prefix" if affix[1] else "drop-suffix", affix[1] or affix[2])]
        case exp.SplitPart() if (_literal(node, "delimiter"), _literal(node, "part_index")) == ("/", "-1"):
            return [Transform("last-segment")]
        case exp.Split() | exp.StringToArray() | exp.RegexpSplit() if text and _SEPARATOR.fullmatch(text):
            return [Transform("split", text)]
        case exp.JSONExtract() | exp.JSONExtractScalar() if isinstance(node.expression, exp.JSONPath):
            keys = [part for part in node.expression.expressions if not isinstance(part, exp.JSONPathRoot)]
            if all(isinstance(key, exp.JSONPathKey) and isinstance(key.this, str) for key in keys):
                return [Transform("field", key.this) for key in keys]
    return []


def _without_known_prefix(term: Term, node: exp.Expr) -> Term:
    """`substr(id, 5)` and `split_part(id, '_', 2)` drop a prefix, if the column has one that ends there."""
    table = term.mention.table
    for column, prefix in table.prefixes if table and term.is_single else ():
        if isinstance(node, exp.Substring):
            fits = _literal(node, "start") == str(len(prefix) + 1) and not node.args.get("length")
        else:
            *before, after = prefix.split(_literal(node, "delimiter") or prefix)
            fits = not after and _literal(node, "part_index") == str(len(before) + 1)
        if fits and term.operands[0] == Operand(column):
            return term.then("drop-prefix", prefix)
    return term.unsaid()


def _concatenated(node: exp.Expr, lookup: Lookup) -> Term | None:
    """Columns of one row with the same glue between them, and any text before and after."""
    texts, terms = [""], []
    for part in _parts(node):
        if isinstance(part, exp.Literal):
            texts[-1] += part.name
        elif len(found := terms_of(part, lookup)) == 1 and found[0].is_single:
            terms += found
            texts.append("")
        else:
            return None
    glues = set(texts[1:-1])
    if (
        len({term.mention for term in terms}) != 1
        or len(glues) > 1
        or not all(map(_SEPARATOR.fullmatch, glues))
    ):
        return None
    operands = tuple(term.operands[0] for term in terms)
    made_with = frozenset().union(*(term.made_with for term in terms))
    return Term(terms[0].mention, operands, next(iter(glues), None), texts[0], texts[-1], made_with=made_with)


def _parts(node: exp.Expr) -> Iterator[exp.Expr]:
    if isinstance(node, exp.ConcatWs):
        glue, *parts = node.expressions
        yield from [each for part in parts for each in (glue, part)][1:]
    elif isinstance(node, exp.DPipe | exp.Concat | exp.Paren):
        for part in node.iter_expressions():
            yield from _parts(part)
    else:
        yield node
