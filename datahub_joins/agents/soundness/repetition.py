"""Whose rows a FROM clause repeats, and which aggregates that inflates.

A row of one part settles another part if it meets one row of that part at most. A part's rows are repeated unless
they settle all the others.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from datahub_joins.agents.answers import Kind, Problem, Severity
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.agents.soundness.equalities import Equalities, Groups, Value
from datahub_joins.agents.soundness.recognition import Recognised
from datahub_joins.usage.outlines import Combination, Outline
from datahub_joins.usage.terms import Mention, Part

_MOST_PARTS = 60


@dataclass
class Repetition:
    snapshot: Snapshot
    outline: Outline
    equalities: Equalities
    joins: Sequence[Recognised]

    def problems(self) -> Iterator[Problem]:
        for each in (each for each in self.outline.combinations if len(each.parts) > 1):
            if len(each.parts) > _MOST_PARTS:
                yield _problem(
                    "unchecked", "warning", [], "The SQL joins too many tables to follow its rows."
                )
            elif unconnected := self._unconnected(each.parts):
                yield unconnected
            elif all(map(_is_known, each.parts)):
                yield from self._of(each)
            elif each.totals:
                text = "Whether rows repeat cannot be told beside a UNION or a table that was not scanned."
                yield _problem("unchecked", "warning", each.parts, text)

    def _unconnected(self, parts: Sequence[Part]) -> Problem | None:
        linked, islands = Groups(), defaultdict(list)
        for mentions in (*self.outline.links, *(part.mentions for part in parts)):
            linked.unite(mentions)
        for part in parts:
            # A subquery of one row, such as a total, needs no condition.
            if part.mentions and part.grain != []:
                islands[linked.of(part.mentions[0])].append(part)
        if len(apart := [island[0] for island in islands.values()]) < 2:
            return None
        if self.outline.has_ambiguous_column or not all(map(_is_known, parts)):
            text = f"No condition can be seen to connect {_listed(apart)}. Put each column's table before its name."
            return _problem("unchecked", "warning", apart, text)
        single = self._settled(None, parts)
        multiplies = sum(not single.issuperset(island) for island in islands.values()) > 1
        text = f"No condition connects {_listed(apart)}, so each row of one meets every row of the other."
        return _problem("cross_join", "error" if multiplies else "warning", apart, text)

    def _of(self, combination: Combination) -> Iterator[Problem]:
        parts = combination.parts
        mentions = {mention for part in parts for mention in part.mentions}
        if any(join.meets_wrong_rows and mentions.issuperset(join.ends) for join in self.joins):
            return  # The remedy is to complete that join, and not to aggregate.
        settled = {part: self._settled(part, parts) for part in parts}
        finest: list[Part] = []
        for part in sorted(parts, key=lambda part: -len(settled[part])):
            if not any(part in settled[other] for other in finest):
                finest.append(part)
        if len(finest) > 1:
            if combination.totals or combination.shows_rows:
                yield self._crossing(finest, settled, "error" if combination.totals else "warning")
            return
        warned = False
        for function, terms in combination.totals:
            read = [part for part in parts if any(term.mention in part.mentions for term in terms)]
            if read and all(len(settled[part]) < len(parts) for part in read):
                # A query that looks a parent up from its child may mean to take a price, say, once for each child.
                is_meant = function == "count" or parts.index(finest[0]) < parts.index(read[0])
                text = (
                    f"`{function}` takes each row of {_listed(read)} once for each row of {_listed(finest)} that it "
                    f"meets. Unless that is meant, aggregate {_listed(finest)} to one row a key in a subquery first."
                )
                warned = True
                yield _problem("fan_out", "warning" if is_meant else "error", [*read, *finest], text)
        if combination.shows_rows and not warned and len(settled[parts[0]]) < len(parts):
            first, last = _listed(parts[:1]), _listed(finest)
            text = (
                f"A row of {first} comes once for each of its rows in {last}, which would inflate its sums."
            )
            yield _problem("fan_out", "note", [parts[0], *finest], text)

    def _crossing(self, finest: list[Part], settled: dict[Part, set[Part]], severity: Severity) -> Problem:
        common = [
            part for part in settled if part not in finest and sum(part in settled[f] for f in finest) > 1
        ]
        ends = {mention for part in finest for mention in part.mentions}
        is_direct = any(join.status == "implied" and ends.issuperset(join.ends) for join in self.joins)
        text = (
            "so each row of one meets every row of the other with that key, and sums and counts over them are "
            "inflated. Aggregate each to one row a key in a subquery first, or use EXISTS for one that only filters."
        )
        if common or is_direct:
            parent = f"one row of {_listed(common[:1])}" if common else "one key"
            text = f"{_listed(finest)} each have many rows for {parent}, {text}"
            return _problem("two_children", severity, finest + common[:1], text)
        return _problem(
            "many_to_many", severity, finest, f"{_listed(finest)} both repeat the joined values, {text}"
        )

    def _settled(self, start: Part | None, parts: Sequence[Part]) -> set[Part]:
        """The parts that one row of `start` settles. Without one, those that have one row in all."""
        group, fixed = self.equalities.group, self.equalities.constant
        rows: set[Mention] = set()
        if start and start.grain is None:
            rows.update(start.mentions)
        elif start and start.grain:
            fixed.update(group(Value.of(term)) for terms in start.grain for term in terms)
        ways = [
            ([group(value) for value in values], end) for join in self.joins for values, end in join.to_one()
        ]
        ways += [(key, mention) for part in parts for mention in part.mentions for key in self._keys(mention)]
        before = -1
        while len(rows) > before:
            before = len(rows)
            fixed.update(group(value) for mention in rows for value in self.equalities.values[mention])
            rows.update(mention for key, mention in ways if fixed.issuperset(key))

        def is_fixed(value: Value) -> bool:
            return value.mention in rows or group(value) in fixed

        def is_settled(part: Part) -> bool:
            if part.grain is None:
                return not _is_known(part) or rows.issuperset(part.mentions)
            return all(is_fixed(Value.of(term)) for terms in part.grain for term in terms)

        return set(filter(is_settled, parts))

    def _keys(self, mention: Mention) -> Iterator[list[Hashable]]:
        if mention.table:
            profile = self.snapshot.tables.profiles[mention.table.name]
            unique = ((c.name,) for c in profile.columns if c.distinct == c.filled > 0)
            for key in (*profile.keys, *unique, *[()] * (profile.rows == 1)):
                yield [self.equalities.of_column(mention, name) for name in key]


def _is_known(part: Part) -> bool:
    return all(mention.table for mention in part.mentions)


def _tables(parts: Iterable[Part]) -> list[str]:
    return [next((each.table.name for each in part.mentions if each.table), "a subquery") for part in parts]


def _listed(parts: Iterable[Part]) -> str:
    return " and ".join(_tables(parts))


def _problem(kind: Kind, severity: Severity, parts: Iterable[Part], message: str) -> Problem:
    return Problem(kind=kind, severity=severity, tables=list(dict.fromkeys(_tables(parts))), message=message)
