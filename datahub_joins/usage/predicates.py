"""From the conditions of one statement to the joins that they make."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from datahub_joins.records.specs import Condition, JoinSpec, KeyExpression, Operand, Period
from datahub_joins.usage.terms import Lookup, Mention, Term, Terms, items_of, terms_of

Pair = frozenset[Mention]


class WrittenJoin(Struct, frozen=True, gc=False):
    """A join as a query has it. Its literals have not been checked against the data, so it must not be kept."""

    spec: JoinSpec
    filters: tuple[frozenset[Condition], frozenset[Condition]]
    """Those on each side's rows. The data tells which of them, if any, belongs to the join."""
    whole: bool
    """False if the query pairs the rows by more than this. It is then a join only if one of its keys is unique."""

    def __repr__(self) -> str:
        return "WrittenJoin(…)"


@dataclass
class Link:
    """All that a statement says of two mentions."""

    equal: list[tuple[Term, Term]] = field(default_factory=list)
    ordered: list[tuple[Term, Term, bool]] = field(default_factory=list)
    """The smaller, the greater, and whether they may be equal."""
    whole: bool = True


class Comparisons:
    def __init__(self) -> None:
        self.links: dict[Pair, Link] = defaultdict(Link)

    def add_condition(self, condition: exp.Expr, lookup: Lookup) -> None:
        """A WHERE or an ON clause."""
        spans = {
            frozenset(pairs) for test in _conjuncts(condition) if (pairs := self._add_test(test, lookup))
        }
        if len(spans) > 1 and condition.arg_key == "on":
            # The joined table's key may be spread over several others, each of which holds only a part of it.
            for pair in frozenset().union(*spans):
                self.links[pair].whole = False

    def add_equality(self, left: Terms, right: Terms) -> set[Pair]:
        pairs = set()
        for pair, a, b in _across(left, right):
            self.links[pair].equal.append((a, b))
            pairs.add(pair)
        return pairs

    def _add_test(self, test: exp.Expr, lookup: Lookup) -> set[Pair]:
        """Returns the pairs of mentions that the test compares."""

        def of(argument: str) -> Terms:
            return terms_of(test.args[argument], lookup)

        if (text := _filter_text(test)) is not False:
            column = test if isinstance(test, exp.Column) else max(test.iter_expressions(), key=_is_column)
            _add_filter(terms_of(column, lookup), text)
            return set()
        match test:
            case exp.EQ(expression=exp.Any(this=listed)) if not listed.find(exp.Select):
                return self.add_equality(of("this"), items_of(terms_of(listed, lookup)))
            case exp.EQ(expression=exp.Any()):
                return set()
            case exp.EQ(this=exp.Tuple(expressions=ours), expression=exp.Tuple(expressions=theirs)):
                both = ((terms_of(a, lookup), terms_of(b, lookup)) for a, b in zip(ours, theirs, strict=True))
                return {pair for terms in both for pair in self.add_equality(*terms)}
            case exp.EQ() | exp.NullSafeEQ():
                return self.add_equality(of("this"), of("expression"))
            case _ if test.find(exp.Select):
                return set()  # The scope reads `IN` and `EXISTS` wherever they stand.
            case exp.In() if test.args.get("unnest"):
                return self.add_equality(of("this"), of("unnest"))
            case exp.ArrayContains():
                return self.add_equality(items_of(of("this")), of("expression"))
            case exp.Between():
                return self._add_order(of("low"), of("this"), True) | self._add_order(
                    of("this"), of("high"), True
                )
            case exp.LT() | exp.LTE():
                return self._add_order(of("this"), of("expression"), isinstance(test, exp.LTE))
            case exp.GT() | exp.GTE():
                return self._add_order(of("expression"), of("this"), isinstance(test, exp.GTE))
        involved = terms_of(test, lookup)
        pairs = {pair for pair, _, _ in _across(involved, involved)}
        for pair in pairs:
            self.links[pair].whole = False
        return pairs

    def _add_order(self, smaller: Terms, greater: Terms, or_equal: bool) -> set[Pair]:
        pairs = set()
        for pair, a, b in _across(smaller, greater):
            self.links[pair].ordered.append((a, b, or_equal))
            pairs.add(pair)
        return pairs

    def joins(self) -> Iterator[WrittenJoin | None]:
        """Those between the lake's tables. None stands for one that no specification can say."""
        for (first, second), link in self.links.items():
            if first.table and second.table and (link.equal or first.table != second.table):
                if link.equal:
                    first = link.equal[0][0].mention
                yield _written(first, link)


def _across(left: Terms, right: Terms) -> Iterator[tuple[Pair, Term, Term]]:
    for a, b in product(left, right):
        if a.mention is not b.mention:
            yield frozenset((a.mention, b.mention)), a, b


def _conjuncts(node: exp.Expr) -> list[exp.Expr]:
    """The tests that a row must pass. Of an OR, they are those that all of its branches share."""
    if isinstance(node, exp.Paren):
        return _conjuncts(node.this)
    if isinstance(node, exp.And):
        return [test for part in node.flatten() for test in _conjuncts(part)]
    if isinstance(node, exp.Or):
        # A branch that only lets nulls through changes nothing: a null key never matches, and a null end is open.
        branches = [tests for tests in map(_conjuncts, node.flatten()) if not all(map(_is_null_test, tests))]
        if len(branches) == 1 and all(_filter_text(test) is False for test in branches[0]):
            return branches[0]
        if len(branches) > 1:
            return [*(test for test in branches[0] if all(test in tests for tests in branches[1:])), node]
    return [node]


def _is_null_test(test: exp.Expr) -> bool:
    return isinstance(test, exp.Is) and isinstance(test.expression, exp.Null) and not test.args.get("negate")


def _is_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column)


def _filter_text(test: exp.Expr) -> str | bool | None:
    """The text that a test wants a column to have, None if it wants null, and False for any other test."""
    if isinstance(test, exp.Column):
        return "true"
    if isinstance(test, exp.EQ | exp.Is | exp.In) and not test.args.get("negate"):
        match sorted(test.iter_expressions(), key=_is_column):
            case [exp.Literal(name=text) | exp.Cast(this=exp.Literal(name=text)), exp.Column()]:
                return text
            case [exp.Boolean(this=truth), exp.Column()]:
                return str(truth).lower()
            case [exp.Null(), exp.Column()]:
                return None
    return False


def _add_filter(terms: Terms, text: str | bool | None) -> None:
    for term in terms:
        if term.mention.table and term.is_single and not term.operands[0].transforms:
            column = term.operands[0].column
            if text is None or column in term.mention.table.labelling:
                term.mention.filters.add(Condition(column, None if text is None else str(text)))


def _written(first: Mention, link: Link) -> WrittenJoin | None:
    compared = [_compared(*(pair if pair[0].mention is first else pair[::-1])) for pair in link.equal]
    pairs = list(dict.fromkeys(filter(None, compared)))
    if not pairs or (len(pairs) > 1 and any(term.glue is not None for pair in pairs for term in pair)):
        return None
    pairs.sort(key=lambda pair: [operand.column for term in pair for operand in term.operands])
    left, right = (_side(terms) for terms in zip(*pairs, strict=True))
    whole = link.whole and all(compared)
    if timed := _in_period(link.ordered):
        moment, period = timed
        if moment.mention is first:
            left, right = replace(left, moment=moment.operands[0]), replace(right, period=period)
        else:
            left, right = replace(left, period=period), replace(right, moment=moment.operands[0])
    elif link.ordered:
        whole = False
    ours, theirs = (frozenset(term.mention.filters) for term in pairs[0])
    return WrittenJoin(JoinSpec(left, right), (ours, theirs), whole)


def _side(terms: tuple[Term, ...]) -> KeyExpression:
    assert terms[0].mention.table
    operands = tuple(operand for term in terms for operand in term.operands)
    return KeyExpression(terms[0].mention.table.name, operands, glue=terms[0].glue)


def _compared(a: Term, b: Term) -> tuple[Term, Term] | None:
    """Text that the query adds on one side is taken off the other. Keys that are glued alike are composite."""
    if (a.prefix, a.suffix) == (b.prefix, b.suffix):
        a, b = (term._replace(prefix="", suffix="") for term in (a, b))
    a, b = _less_affixes(a, b), _less_affixes(b, a)
    if a.glue is not None and b.glue is not None:
        alike = a.glue == b.glue and len(a.operands) == len(b.operands)
        return (a._replace(glue=None), b._replace(glue=None)) if alike else None
    return (a, b) if a.operands and b.operands else None


def _less_affixes(term: Term, other: Term) -> Term:
    if other.prefix or other.suffix:
        term = term.then("with-prefix", other.prefix) if other.prefix else term
        return term.then("drop-suffix", other.suffix) if other.suffix else term
    return term._replace(prefix="", suffix="")


def _in_period(ordered: list[tuple[Term, Term, bool]]) -> tuple[Term, Period] | None:
    """A time and the period around it, if the tests say just `start <= time` and `time < end` or `time <= end`."""

    def time(term: Term) -> Operand | None:
        plain = term.is_single and all(each.name == "day" for each in term.operands[0].transforms)
        return term.operands[0] if plain else None

    for (low, moment, from_start), (same, high, to_end) in (
        (ordered, ordered[::-1]) if len(ordered) == 2 else ()
    ):
        start, end = time(low), time(high)
        is_one_time = (moment.mention, moment.operands) == (same.mention, same.operands)
        if is_one_time and from_start and time(moment) and start and end:
            return moment, Period(start, end, to_end)
    return None
