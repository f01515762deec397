"""What to say of a join, from the side of either table."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple, Protocol

from datahub_joins.records.joins import (
    VISIBLE_GROWTH,
    Cardinality,
    Evidence,
    Join,
    Matching,
    Origin,
    Relation,
    percent,
    usage_in_words,
)
from datahub_joins.records.key_wording import key_in_words, side_in_words
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.wording.amounts import confidence_in_words, count_of

DOUBTFUL_BELOW = 0.8
_MATCHING = {
    "exact": "exact",
    "canonical": "after evening out case, spaces, numbers and dates",
    "derived": "after the steps that the keys name",
    "fuzzy": "fuzzy, through a crosswalk of similar keys",
}
_ORIGIN = {
    "inferred": "inferred from the data",
    "declared": "a declared foreign key",
    "accepted": "accepted in review",
}


class Figured(Protocol):
    """What a join in the store and one in the catalog have in common."""

    @property
    def relation(self) -> Relation: ...
    @property
    def matching(self) -> Matching: ...
    @property
    def origin(self) -> Origin: ...
    @property
    def cardinality(self) -> Cardinality: ...
    @property
    def confidence(self) -> float: ...
    @property
    def measured(self) -> bool: ...
    @property
    def evidence(self) -> Evidence: ...


class _End(NamedTuple):
    key: KeyExpression
    keyed: int
    matched: int
    keyless: int | None

    @property
    def rows(self) -> int:
        return self.keyed + (self.keyless or 0)

    def lack(self, count: int = 2) -> str:
        """What is said of that many keyless rows."""
        if self.key.leaves_rows_out:
            return "takes no part" if count == 1 else "take no part"
        return "has no key" if count == 1 else "have no key"


def title_of(spec: JoinSpec) -> str:
    return f"{key_in_words(spec.left)} {'≈' if spec.via else '→'} {key_in_words(spec.right)}"


def pairs_of(spec: JoinSpec) -> list[tuple[str, str]]:
    """What is compared with what: the pairs of columns, or the two sides of a derived join in words."""
    if spec.is_derived:
        return [(side_in_words(spec.left), side_in_words(spec.right))]
    return list(zip(spec.left.compared.columns, spec.right.compared.columns, strict=True))


def in_words(join: Join, table: str | None = None) -> "JoinWords":
    """As `table` sees the join. Without one, and for a self-join, as its left side does."""
    return JoinWords(join, join.spec, from_right=table == join.right.table != join.left.table)


@dataclass(frozen=True)
class JoinWords:
    join: Figured
    spec: JoinSpec
    """With the tables under the names that the reader knows."""
    from_right: bool = False

    @property
    def table(self) -> str:
        return self._ends[self.from_right].key.table

    @property
    def partner(self) -> str:
        return self._ends[not self.from_right].key.table

    @property
    def verb(self) -> str:
        """What stands between `table` and `partner`."""
        if self._is_fuzzy:
            return "fuzzily matched by" if self.from_right else "fuzzily matches"
        if self.join.relation == "shared":
            return "shares a key with"
        return "referenced by" if self.from_right else "references"

    @property
    def pairs(self) -> list[str]:
        """One for each line, with this table's column first."""
        sign = " ≈ " if self._is_fuzzy else " = "
        return [sign.join(pair[::-1] if self.from_right else pair) for pair in pairs_of(self.spec)]

    @property
    def headline(self) -> str:
        """How the left rows fare or, from the right, how much of that table the join reaches."""
        if not self.from_right:
            return self._match()
        covers = f"covers {self._share(self._ends[1].matched, self._ends[1].rows)} of this table"
        return f"{self._fuzzy_match(' of its rows')}; {covers}" if self._is_fuzzy else covers

    @property
    def brief(self) -> str:
        """The left side's headline in about twenty characters, for a card, an edge or a cell."""
        left, guessed = self._ends[0], self.join.evidence.left_guessed
        about = "" if self.join.measured else "~"
        rate = about + percent(left.matched / max(left.keyed, 1))
        if self._is_fuzzy:
            rate = f"{rate} fuzzy" if guessed is None else self._fuzzy_match("")
        if left.keyless:
            lack = "left out" if left.key.leaves_rows_out else "no key"
            return (
                f"{'~' * self._keyless_is_estimated}{percent(left.keyless / left.rows)} {lack}, rest {rate}"
            )
        return rate if self._is_fuzzy else f"{rate} match"

    @property
    def cardinality(self) -> str:
        """A reference stays one where its parent repeats a few keys."""
        counts = self.join.cardinality.split("-to-")
        flawed = self.join.relation == "reference" and counts[1] == "many" and not self.spec.left.is_list
        if flawed:
            counts[1] = "one"
        return "-to-".join(counts[::-1] if self.from_right else counts) + " with duplicates" * flawed

    @property
    def growth(self) -> str:
        """Empty if no row of this table comes out twice."""
        matched, joined = self._ends[self.from_right].matched, self.join.evidence.joined_rows
        if not matched or joined <= matched * (1 if self.join.measured else VISIBLE_GROWTH):
            return ""
        if joined < 1.1 * matched:
            return f"adds {self._about}{count_of(joined - matched, 'row')}"
        return f"rows ×{joined / matched:,.1f}".replace(".0", "")

    @property
    def standing(self) -> str:
        """`accepted`, `declared`, `doubtful`, or nothing for a likely suggestion."""
        if self.join.origin != "inferred":
            return self.join.origin
        return "doubtful" if self.join.confidence < DOUBTFUL_BELOW else ""

    @property
    def usage(self) -> str:
        """Without its flaws, which the headline and the growth give."""
        return usage_in_words(self.join.evidence).partition(", but")[0]

    @property
    def facts(self) -> list[str]:
        """The headline, then phrases of a few words. What the join does to rows is said of the left ones."""
        growth = "" if self.from_right else self.growth
        return list(filter(None, [self.headline, self.cardinality, growth, self.usage, self.standing]))

    @property
    def cautions(self) -> list[str]:
        """Sentences on what could go wrong in a query from this table to its partner."""
        own, guessed = self._ends[self.from_right], self.join.evidence.left_guessed
        cautions = []
        if self.standing == "doubtful":
            sure = confidence_in_words(self.join.confidence)
            cautions.append(f"This join is doubtful (confidence {sure}). Check it before you rely on it.")
        if self._is_fuzzy:
            which = f"The matches of {count_of(guessed, 'row')}" if guessed else "Some matches"
            cautions.append(f"{which} of {self.spec.left.table} are guesses. Look over the crosswalk.")
        if self.growth:
            remedy = (
                f"A row comes once for each item that matches, so sums over {self.table} will be inflated."
                if own.key.is_list
                else f"Reduce {self.partner} to one row a key first, or sums over {self.table} will be inflated."
            )
            cautions.append(
                f"Rows multiply: the join turns {count_of(own.matched, 'matched row')} of {self.table} into "
                f"{self._about}{self.join.evidence.joined_rows:,}. {remedy}"
            )
        return cautions

    @property
    def figures(self) -> list[tuple[str, str]]:
        """Every figure under a label, the left side first."""
        join, (left, right) = self.join, self._ends
        labels = [
            f"Rows of {key_in_words(end.key) if left.key.table == right.key.table else end.key.table}"
            for end in (left, right)
        ]
        if labels[0] == labels[1]:  # Two lakes may each have a table of that name.
            labels = [f"{labels[0]}, on the left", f"{labels[1]}, on the right"]
        matching = "derived" if self.spec.is_derived else join.matching
        if not join.measured:
            measured = "no, the figures are estimates"
        elif when := join.evidence.measured_at:
            measured = f"{datetime.fromtimestamp(when, timezone.utc):%Y-%m-%d}"
        else:
            measured = "yes"
        return [
            (labels[0], self._counts(left, "matched", join.evidence.left_guessed)),
            (labels[1], self._counts(right, "referenced" if join.relation == "reference" else "matched")),
            ("Rows of the inner join", f"{self._about}{join.evidence.joined_rows:,}"),
            ("Cardinality", JoinWords(join, self.spec).cardinality),
            ("Matching", _MATCHING[matching]),
            ("Origin", _ORIGIN[join.origin]),
            ("Confidence", confidence_in_words(join.confidence)),
            ("Measured", measured),
        ]

    @property
    def _ends(self) -> tuple[_End, _End]:
        seen = self.join.evidence
        return (
            _End(self.spec.left, seen.left_rows, seen.left_matched, seen.left_keyless),
            _End(self.spec.right, seen.right_rows, seen.right_matched, seen.right_keyless),
        )

    @property
    def _is_fuzzy(self) -> bool:
        return self.join.matching == "fuzzy"

    @property
    def _about(self) -> str:
        return "" if self.join.measured else "about "

    @property
    def _keyless_is_estimated(self) -> bool:
        return self.join.evidence.sampled or not self.join.measured

    def _share(self, part: int, whole: int) -> str:
        return ("" if self.join.measured else "an estimated ") + percent(part / max(whole, 1))

    def _match(self) -> str:
        left, keyless, rows = self._ends[0], "", "rows"
        if left.keyless is None:
            rows += " with a key"
        elif left.keyless:
            share, rows = left.keyless / left.rows, "the rest"
            amount = count_of(left.keyless, "row") if share < 0.01 else percent(share)
            lack = left.lack(left.keyless if share < 0.01 else 2)
            keyless = f"{'about ' * self._keyless_is_estimated}{amount} {lack}; "
        if self._is_fuzzy:
            return keyless + self._fuzzy_match(f" of {rows}")
        return f"{keyless}{self._share(left.matched, left.keyed)} of {rows} match"

    def _fuzzy_match(self, of_rows: str) -> str:
        left, guessed = self._ends[0], self.join.evidence.left_guessed
        if guessed is None:
            return f"{self._share(left.matched, left.keyed)}{of_rows} match, some by guess"
        equal = self._share(left.matched - guessed, left.keyed)
        return f"{equal}{of_rows} equal, {percent(guessed / max(left.keyed, 1))} guessed"

    def _counts(self, end: _End, verb: str, guessed: int | None = None) -> str:
        keyed = " with a key" * (end.keyless is None)
        counts = f"{self._about}{end.matched:,} of {end.keyed:,}{keyed} {verb}"
        if guessed:
            counts += f", {guessed:,} of them by guess"
        if end.keyless:
            counts += f"; {'about ' * self._keyless_is_estimated}{end.keyless:,} more {end.lack(end.keyless)}"
        return counts
