"""Which values a statement makes equal, whether directly, through other tables, or by giving both one constant."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from datahub_joins.usage.outlines import Outline
from datahub_joins.usage.terms import Mention, Term

_COARSER = ("field", "items", "split", "day", "month", "epoch-day")
"""After these transforms, rows that differ in the column may have one value."""


class Groups:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._above: dict[Hashable, Hashable] = {}

    def of(self, member: Hashable) -> Hashable:
        while member in self._above:
            member = self._above[member]
        return member

    def unite(self, members: Iterable[Hashable]) -> None:
        tops = list(dict.fromkeys(map(self.of, members)))
        self._above |= dict.fromkeys(tops[:-1], tops[-1])


class Value(NamedTuple):
    """Something that one row of a mention has."""

    mention: Mention
    columns: frozenset[str]
    is_whole: bool = True
    """Whether it tells apart all that its columns do."""

    @classmethod
    def of(cls, term: Term) -> "Value":
        coarser = any(step.name in _COARSER for operand in term.operands for step in operand.transforms)
        return cls(term.mention, term.columns, bool(term.operands) and not coarser)


class Equalities:
    def __init__(self, outline: Outline) -> None:
        self._groups = Groups()
        self.values: dict[Mention, set[Value]] = defaultdict(set)
        """Those that the statement compares or groups by."""
        grains = (part.grain or () for each in outline.combinations for part in each.parts)
        for term in (term for grain in grains for terms in grain for term in terms):
            self.values[term.mention].add(Value.of(term))
        for pair in (pair for link in outline.links.values() for pair in link.equal):
            self._groups.unite(map(Value.of, pair))
            for term in pair:
                self.values[term.mention].add(Value.of(term))
        constants = [
            (Value(mention, frozenset([condition.column])), condition.equals)
            for mention in outline.tests
            for condition in mention.filters
            if condition.equals is not None
        ]
        self._constants = {self.group(value): text for value, text in constants}

    @property
    def constant(self) -> set[Hashable]:
        """The groups that a filter gives one value."""
        return set(self._constants)

    def group(self, value: Value) -> Hashable:
        return self._groups.of(value)

    def of_column(self, mention: Mention, column: str) -> Hashable:
        return self.group(Value(mention, frozenset([column])))

    def are_equal(self, one: Hashable, other: Hashable) -> bool:
        return one == other or self._constants.get(one, one) == self._constants.get(other, other)
