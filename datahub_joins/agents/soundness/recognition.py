"""Tell, for each two tables that a statement compares, which known join that is, and what it lacks."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from datahub_joins.agents.answers import Kind
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.agents.soundness.equalities import Equalities, Groups, Value
from datahub_joins.agents.soundness.step_checks import WrittenSide, step_faults
from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Decision, Join, NearMiss
from datahub_joins.records.specs import JoinSpec, Key, spec_of
from datahub_joins.store.join_patterns import JoinPattern
from datahub_joins.usage.outlines import Outline
from datahub_joins.usage.terms import Mention, Part, Term
from datahub_joins.wording import in_words, percent, title_of

Ends = tuple[Mention, Mention]
_MOST_SUGGESTED = 3
_AGGREGATES = {"max", "min", "avg", "sum", "count"}


@dataclass
class Recognised:
    ends: Ends
    """With a known join, in its order."""
    equal: list[tuple[Term, Term]]
    status: Literal["known", "implied", "faulty", "unknown"]
    join: Join | None = None
    faults: list[tuple[Kind, str]] = field(default_factory=list)

    @property
    def tables(self) -> list[str]:
        return [end.table.name for end in self.ends if end.table]

    @property
    def keys(self) -> list[Key]:
        return [
            Key(table, tuple(dict.fromkeys(name for pair in self.equal for name in sorted(pair[at].columns))))
            for at, table in enumerate(self.tables)
        ]

    @property
    def written(self) -> str:
        return (" = " if self.equal else " with ").join(
            str(key) if key.columns else key.table for key in self.keys
        )

    @property
    def has_whole_key(self) -> bool:
        """Whether it compares all the columns of a known join."""
        return bool(self.join) and all(kind != "missing_key_part" for kind, _ in self.faults)

    @property
    def meets_wrong_rows(self) -> bool:
        return any(kind in ("missing_key_part", "missing_condition") for kind, _ in self.faults)

    def to_one(self) -> Iterator[tuple[list[Value], Mention]]:
        """The values that, as was measured, find one row at most of the other end."""
        if self.join and not self.meets_wrong_rows:
            for at, count in enumerate(self.join.cardinality.split("-to-")):
                if count == "one":
                    yield [Value.of(pair[1 - at]) for pair in self.equal], self.ends[at]


@dataclass
class Recogniser:
    snapshot: Snapshot
    outline: Outline
    equalities: Equalities
    outline_of_join: Callable[[Join], Outline]
    """That of the join's own SQL."""

    def joins(self) -> list[Recognised]:
        """A comparison of tables that known joins connect already is a filter, and is left out."""
        found = [self._recognised(pair) for pair in self.outline.links if all(end.table for end in pair)]
        connected = Groups()
        for each in (each for each in found if each.has_whole_key):
            connected.unite(each.ends)

        def is_filter(each: Recognised) -> bool:
            return len(set(map(connected.of, each.ends))) == 1 or self._is_threshold(each)

        return [each for each in found if each.has_whole_key or not is_filter(each)]

    def _is_threshold(self, written: Recognised) -> bool:
        """Whether it only compares with a subquery's figure, as `price = (SELECT max(price) …)` does."""
        holders = self._holders(written.ends)
        by_key = any(not (a.made_with | b.made_with) & _AGGREGATES for a, b in written.equal)
        return not by_key and (not holders or any(part.grain == [] for part in holders))

    def _holders(self, ends: Ends) -> list[Part]:
        """The two parts of one FROM clause that the ends are in. None are, if one end only filters the other."""
        for each in self.outline.combinations:
            holders = [part for end in ends for part in each.parts if end in part.mentions]
            if len(set(holders)) == 2:
                return holders
        return []

    def _recognised(self, pair: frozenset[Mention]) -> Recognised:
        equal = self.outline.links[pair].equal
        one, other = (term.mention for term in equal[0]) if equal else sorted(pair, key=_name)
        ends, tables = (one, other), (_name(one), _name(other))
        unknown = Recognised(ends, _oriented(self.outline, ends), "unknown")
        rejection = self._rejection(unknown)
        known = self.snapshot.between(Join, *tables)
        fits = [(join, way, missing) for join in known for way, missing in self._fits(join.spec, ends)]
        whole = [self._checked(join, way) for join, way, missing in fits if not missing]
        best = min(whole, key=lambda each: (each.status == "faulty", len(each.faults)), default=None)
        if best and not (rejection and best.status == "faulty"):
            return best
        if rejection:
            return Recognised(ends, unknown.equal, "faulty", None, [("rejected_join", rejection)])
        is_implied = self._is_implied(unknown)
        for join, way, missing in sorted(fits, key=lambda fit: len(fit[2])):
            if not (is_implied and self._needs_no_whole_key(way, missing)):
                lacking = " and ".join(f"{ours} = {theirs}" for ours, theirs in missing)
                lacking = "its other part" if _is_glued(join.spec) else lacking
                text = f"The key is composite: {title_of(join.spec)}. Without {lacking}, rows meet wrong partners."
                return Recognised(
                    way, _oriented(self.outline, way), "faulty", join, [("missing_key_part", text)]
                )
        if pattern := self._rejecting_pattern(unknown):
            unknown.status = "faulty"
            unknown.faults = [("rejected_join", f"A person rejected such joins, by the pattern {pattern}.")]
        elif is_implied:
            unknown.status = "implied"
        else:
            unknown.faults = [("unknown_join", self._why_unknown(unknown, known))]
        return unknown

    def _rejection(self, written: Recognised) -> str:
        for decision in self.snapshot.between(Decision, *written.tables):
            if decision.verdict == "rejected" and self._is_written(decision.subject, written.ends):
                return f"A person rejected {title_of(decision.subject)}."
        return ""

    def _rejecting_pattern(self, written: Recognised) -> JoinPattern | None:
        return next(
            (each for each in self.snapshot.patterns if written.equal and each.fits(*written.keys)), None
        )

    def _fits(self, spec: JoinSpec, ends: Ends) -> Iterator[tuple[Ends, list[tuple[str, str]]]]:
        """Each way in which the statement compares some of the join's columns, with the pairs that it leaves out."""
        columns = spec.left.compared.columns, spec.right.compared.columns
        pairs = list(product(*columns) if _is_glued(spec) else zip(*columns, strict=True))
        for way in (ends, ends[::-1]):
            if (_name(way[0]), _name(way[1])) != (spec.left.table, spec.right.table):
                continue
            equal, of = _oriented(self.outline, way), self.equalities.of_column
            absent = [
                (a, b) for a, b in pairs if not any(a in x.columns and b in y.columns for x, y in equal)
            ]
            if len(absent) < len(pairs):
                yield (
                    way,
                    [
                        (a, b)
                        for a, b in absent
                        if not self.equalities.are_equal(of(way[0], a), of(way[1], b))
                    ],
                )

    def _is_written(self, spec: JoinSpec, ends: Ends) -> bool:
        return any(not missing for _, missing in self._fits(spec, ends))

    def _checked(self, join: Join, ends: Ends) -> Recognised:
        sides = self._sides(self.outline, join.spec, ends)
        words, faults = in_words(join), list(dict.fromkeys(step_faults(sides)))
        if faults and self._is_as_we_write_it(join, sides):
            faults = []
        if join.spec.via:
            faults = [
                (
                    "fuzzy_join",
                    f"Equality misses the keys that are spelled differently: {title_of(join.spec)}.",
                )
            ]
        elif join.match_rate < 1 or (join.evidence.left_keyless and not join.spec.left.leaves_rows_out):
            text = f"An inner join drops rows of {join.left.table}: {words.headline}. A left join keeps them."
            faults.append(("lost_rows", text))
        is_faulty = any(kind.startswith("missing") for kind, _ in faults)
        if words.standing == "doubtful":
            faults.append(("doubtful_join", f"{title_of(join.spec)}: {words.cautions[0]}"))
        return Recognised(
            ends, _oriented(self.outline, ends), "faulty" if is_faulty else "known", join, faults
        )

    def _sides(self, outline: Outline, spec: JoinSpec, ends: Ends) -> tuple[WrittenSide, WrittenSide]:
        equal = _oriented(outline, ends)
        left, right = (
            WrittenSide(
                key,
                self.snapshot.tables.profiles[key.table],
                end,
                [pair[at] for pair in equal],
                outline.tests[end],
            )
            for at, (key, end) in enumerate(zip((spec.left, spec.right), ends, strict=True))
        )
        return left, right

    def _is_as_we_write_it(self, join: Join, sides: tuple[WrittenSide, WrittenSide]) -> bool:
        """Our SQL takes steps with patterns that only their like can be checked against."""
        with suppress(JoinsError):
            own = self.outline_of_join(join)
            for link in own.links.values():
                for pair in link.equal[:1]:
                    ours = self._sides(own, join.spec, (pair[0].mention, pair[1].mention))
                    if all(
                        a.signature and a.signature <= b.signature for a, b in zip(ours, sides, strict=True)
                    ):
                        return True
        return False

    def _is_implied(self, written: Recognised) -> bool:
        """Whether both sides are one key or refer to it, as two children of one parent do."""
        plain = [
            (a.operands[0].column, b.operands[0].column)
            for a, b in written.equal
            if all(term.is_single and not term.operands[0].transforms for term in (a, b))
        ]
        for pairs in [plain, *([pair] for pair in plain)] if plain else ():
            ours, theirs = (
                self._referred_to(*each)
                for each in zip(written.tables, zip(*pairs, strict=True), strict=True)
            )
            if ours & theirs:
                return True
        return False

    def _referred_to(self, table: str, columns: tuple[str, ...]) -> set[tuple[str, tuple[str, ...]]]:
        found, queue = set(), [(table, columns)]
        while queue:
            found.add(key := queue.pop())
            for join in self.snapshot.joins_of(key[0]):
                if (
                    join.left.table == key[0]
                    and set(join.left.columns) == set(key[1])
                    and _is_plain_reference(join)
                ):
                    parent = dict(zip(join.left.columns, join.right.columns, strict=True))
                    queue += {(join.right.table, tuple(parent[name] for name in key[1]))} - found
        return found

    def _needs_no_whole_key(self, ends: Ends, missing: list[tuple[str, str]]) -> bool:
        """Whether one end only filters the other, or is aggregated over the columns that are left out."""
        holders = self._holders(ends)
        grouped_by = [
            {name for terms in part.grain or () for t in terms for name in t.columns} for part in holders
        ]
        return not holders or any(
            part.grain is not None and pair[at] not in grouped_by[at]
            for pair in missing
            for at, part in enumerate(holders)
        )

    def _why_unknown(self, written: Recognised, known: list[Join]) -> str:
        text = f"No known join is {written.written}."
        if not written.equal:
            text = f"The SQL pairs {written.written} by no equality that holds for every row."
        elif not all(term.columns for pair in written.equal for term in pair):
            text += " It names a column that the scanned table lacks."
        for miss in self.snapshot.between(NearMiss, *written.tables):
            if self._is_written(spec_of((miss.left, miss.right)), written.ends):
                text += f" The scan turned it down, with {percent(miss.match_rate)} of rows matching: {miss.objection}"
                break
        if not known:
            return f"{text} These tables have no join of their own. join_query looks for a chain."
        return (
            f"{text} These tables join as {' or '.join(title_of(j.spec) for j in known[:_MOST_SUGGESTED])}."
        )


def _name(mention: Mention) -> str:
    return mention.table.name if mention.table else ""


def _oriented(outline: Outline, ends: Ends) -> list[tuple[Term, Term]]:
    return [(a, b) if a.mention is ends[0] else (b, a) for a, b in outline.links[frozenset(ends)].equal]


def _is_glued(spec: JoinSpec) -> bool:
    return spec.left.glue is not None or spec.right.glue is not None


def _is_plain_reference(join: Join) -> bool:
    return (join.relation, join.matching) == ("reference", "exact") and not join.spec.is_derived
