"""Whether two keys name the same things, and whether loose matching finds clearly more than equality does."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from datahub_joins.matching.column_pairs import HIGHEST_GUESS
from datahub_joins.matching.differences import difference
from datahub_joins.matching.evidence import head
from datahub_joins.matching.lookups import Lookup, through_lookups
from datahub_joins.matching.row_matcher import Cells, KeySet, Match, RowMatcher
from datahub_joins.matching.spelling import initials, read_cell
from datahub_joins.matching.witnesses import Witness
from datahub_joins.profile.sketches import sketch_overlap
from datahub_joins.records.profiles import ColumnProfile
from datahub_joins.records.specs import Key

_LEAST_OVERLAP = 0.3
_LEAST_COVERAGE = 0.7
"""The share of the shorter list that must match. Lists of people or titles that only overlap fall below it."""
_LEAST_MATCH_RATE = 0.3
_MOST_DOUBTFUL = 0.25
_FEW_NAMES, _LONG_LIST = 30, 1_000
"""A few names always find something similar in so long a list, so the two are not matched."""
_ALWAYS_MATCHED = 300
"""Lists this short are cheap to match, and may share no word: names and their abbreviations, or two languages."""
_PROBED = 200
_LEAST_ALIKE = 0.8
"""Of the matches in a long list, at least this share have most words in common or are a typo apart."""
_LEAST_YIELD = 0.2
"""The share of the unequal names that must match. Chance resemblances are rarer than this."""
LEAST_GAIN = 0.05
_FEWEST_RESPELLED = 2
_PROMISING, _PUBLISHED = 0.3, 0.85
"""The scores of a pair that more evidence may confirm, and of one that goes into a crosswalk unreviewed."""
_MOST_EMBEDDED = 1_500
"""Two columns with more names than this between them are matched by their spelling alone."""


def may_gain(ours: ColumnProfile, theirs: ColumnProfile) -> bool:
    """False where the profiles already show that `match_lists` of two whole columns would find nothing."""
    equal = sketch_overlap(ours, theirs) * min(ours.distinct, theirs.distinct)
    known = ours.sketched_whole and theirs.sketched_whole
    return _sizes_allow(ours.distinct, theirs.distinct, round(equal) if known else 0)


def _sizes_allow(ours: int, theirs: int, common: int) -> bool:
    return ours - common >= _FEWEST_RESPELLED and not (ours < _FEW_NAMES and theirs > _LONG_LIST)


@dataclass(frozen=True)
class NameList:
    """A summary of a column's sample, which rules out most pairs of columns without reading them."""

    column: ColumnProfile
    words: frozenset[str]
    """The first letters of the words that few of its values have."""
    seen: float
    """The share of its values that the sample has."""

    @classmethod
    def of(cls, column: ColumnProfile, cells: Iterable[str | None]) -> "NameList":
        values = set(filter(None, cells))
        words = Counter(w[:4] for v in values for w in set(read_cell(v).folded.split()) if w.isalpha())
        rare = frozenset(word for word, count in words.items() if count <= 3 and len(word) > 2)
        return cls(column, rare, min(len(values) / max(column.distinct, 1), 1))

    def overlap(self, other: "NameList") -> float:
        """A rough share of common names, or 0 where it is too low to go on with."""
        shared = len(self.words & other.words)
        expected = min(len(self.words) * other.seen, len(other.words) * self.seen)
        by_words = min(shared / expected, 1) if shared >= 3 else 0
        overlap = max(
            by_words * min(self.seen, other.seen) ** 0.25, sketch_overlap(self.column, other.column)
        )
        return overlap if overlap >= _LEAST_OVERLAP else 0.0


@dataclass(frozen=True)
class ListMatch:
    """The matches between two keys with a column of names, and how well those lists of names agree."""

    matches: Mapping[Cells, Match]
    match_rate: float
    coverage: float
    """The share of the shorter list of names that found a partner."""
    respelled: int
    """Left names whose partner is spelled otherwise."""
    mean_score: float
    """The mean score of those."""
    doubtful: float
    """Of the left names with a partner, the share that seem to be something else that mentions it."""
    lookup: Key | None = None
    """The columns of a third table that paired the names."""

    @property
    def confidence(self) -> float:
        """A rule of thumb, from 0.5 up. Selection turns it into a calibrated probability."""
        return 0.5 + 0.45 * self.mean_score * (2 * self.coverage - 1) * (1 - self.doubtful)


def _extra_words(a: str, b: str) -> set[str]:
    """The words that one name adds to the whole of the other, outside brackets and before any comma.

    Fillers such as "Inc" do not count, nor does a word that has only moved, as in "Harris, Barbara".
    """
    cells = read_cell(a), read_cell(b)
    ours, theirs = (set(head(cell).split()) for cell in cells)
    extra = ours ^ theirs if ours < theirs or theirs < ours else set()
    return {word for word in chain(*difference(*cells).unexplained) if word in extra and len(word) > 2}


def _list_match(left: KeySet, right: KeySet, matches: Mapping[Cells, Match], at: int) -> ListMatch:
    """Nobody reviews these matches, so a partner's second name is dropped unless it only respells the first.

    "Oracle Corp" stays beside "Oracle Corporation", and "Finland, Sweden" does not beside "Finland".
    """
    partners = {key[at]: (match.right[at], match.score) for key, match in matches.items()}
    sure = {a for a, (_, score) in partners.items() if score > HIGHEST_GUESS}
    owners = {b: a for a, (b, _) in sorted(partners.items(), key=lambda item: (item[0] in sure, item[1][1]))}
    rivals = {
        a
        for a, (b, _) in partners.items()
        if a not in sure and owners[b] != a and not _respells(a, b) and not _respells(a, owners[b])
    }
    loose = {a: (b, score) for a, (b, score) in partners.items() if a != b and a not in rivals}
    # "County" after every name is a convention. A different word after each ("Miami Heat") names other things.
    extras = [_extra_words(a, b) for a, (b, _) in loose.items() if a not in sure]
    repeats = Counter(word for words in extras for word in words)
    mentions = sum(any(repeats[word] < max(3, len(extras) / 5) for word in words) for words in extras)
    kept = {key: match for key, match in matches.items() if key[at] not in rivals}
    names = len(partners) - len(rivals)
    return ListMatch(
        kept,
        sum(left.counts[key] for key in kept) / left.counts.total(),
        max(names / len(left.columns[at].values), len(owners) / len(right.columns[at].values)),
        len(loose),
        sum(score for _, score in loose.values()) / max(len(loose), 1),
        (mentions + len(rivals)) / max(len(partners), 1),
    )


def _respells(a: str, b: str) -> bool:
    """Whether one name is the other's initials, or neither has a word that the other cannot account for."""
    short, long = sorted((read_cell(a), read_cell(b)), key=lambda cell: len(cell.identity))
    abbreviates = len(short.identity) <= 4 and short.identity[:2] == initials(long)[:2]
    return abbreviates or not any(difference(short, long).unexplained)


def is_worth_listing(found: ListMatch, left: KeySet, right: KeySet, at: int) -> bool:
    """Whether the lists name the same things, and more of them are respelled than chance would explain."""
    ours, theirs = (len(side.columns[at].values) for side in (left, right))
    common, equal = _equal(left, right, at)
    unequal = min(ours, theirs) - common or ours - common
    return (
        found.coverage >= _LEAST_COVERAGE
        and found.match_rate >= max(_LEAST_MATCH_RATE, (1 + LEAST_GAIN) * equal)
        and found.doubtful <= _MOST_DOUBTFUL
        and found.respelled >= max(_FEWEST_RESPELLED, _LEAST_YIELD * unequal)
    )


def match_lists(left: KeySet, right: KeySet, at: int, matcher: RowMatcher) -> ListMatch | None:
    """The matches of two keys whose cell `at` is a name, if they make a fuzzy join that is worth listing."""
    matcher = replace(matcher, memory={})
    if not is_promising(left, right, at, matcher):
        return None
    found = sure_match(left, right, at, matcher)
    return found if is_worth_listing(found, left, right, at) else None


def _equal(left: KeySet, right: KeySet, at: int) -> tuple[int, float]:
    """How many names are the same on both sides, and the share of the left rows that equality matches."""
    rows = sum(rows for key, rows in left.counts.items() if key in right.counts)
    return len(left.columns[at].values.keys() & right.columns[at].values), rows / left.counts.total()


def _is_hopeless(left: KeySet, right: KeySet, at: int) -> bool:
    """Whether too few names have anything like them on the right. Words show that far sooner than the models."""
    ours, theirs = left.columns[at], right.columns[at]
    fewer, more = sorted((len(ours.values), len(theirs.values)))
    if more <= _ALWAYS_MATCHED:
        return False
    keys = sorted(left.counts, key=lambda key: (-left.counts[key], key))
    # The commonest keys are all looked at. Of the others, each one that is stands for `step` of them.
    step = len(keys) // _PROBED + 1
    probed = dict.fromkeys(keys[:_PROBED], 1) | dict.fromkeys(keys[_PROBED::step], step)
    alike = {key: times for key, times in probed.items() if theirs.holds_like(read_cell(key[at]))}
    rows = sum(left.counts[key] * times for key, times in alike.items())
    names = sum(alike.values()) / len(keys) * len(ours.values)
    return (
        rows < _LEAST_ALIKE * _LEAST_MATCH_RATE * left.counts.total()
        or names < _LEAST_ALIKE * _LEAST_COVERAGE * fewer
    )


def is_promising(
    left: KeySet, right: KeySet, at: int, matcher: RowMatcher, lookups: Sequence[Lookup] = ()
) -> bool:
    """The first step of `match_lists`: whether spelling alone would give a join, if its doubtful pairs held."""
    if not left.counts or not right.counts:
        return False
    ours, theirs = left.columns[at].values, right.columns[at].values
    common, equal = _equal(left, right, at)
    can_gain = _sizes_allow(len(ours), len(theirs), common) and equal * (1 + LEAST_GAIN) <= 1
    if not can_gain or _is_hopeless(left, right, at) or right.columns[at].has_near_duplicates:
        return False
    matcher = replace(matcher, encoder=None, min_score=_PROMISING)
    matches, _ = through_lookups(lookups, matcher.match(left, right), left, right, at)
    return is_worth_listing(_list_match(left, right, matches, at), left, right, at)


def sure_match(
    left: KeySet,
    right: KeySet,
    at: int,
    matcher: RowMatcher,
    witnesses: Callable[[], Iterable[Witness]] = tuple,
    lookups: Sequence[Lookup] = (),
) -> ListMatch:
    """The second step: the pairs that are sure, given all the evidence."""
    ours, theirs = (len(side.columns[at].values) for side in (left, right))
    encoder = matcher.encoder if ours + theirs <= _MOST_EMBEDDED else None
    likely = replace(matcher, encoder=encoder, min_score=_PROMISING).match(left, right, witnesses=witnesses)
    matches, lookup = through_lookups(lookups, likely, left, right, at)
    found = _list_match(left, right, {key: m for key, m in matches.items() if m.score >= _PUBLISHED}, at)
    return replace(found, lookup=lookup)
