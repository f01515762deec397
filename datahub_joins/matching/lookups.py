"""Pair two spellings as a third table lists them, rather than guess."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from datahub_joins.matching.column_pairs import RESPELLED_SCORE
from datahub_joins.matching.row_matcher import Cells, KeySet, Match
from datahub_joins.records.specs import Key

_LEAST_AGREEMENT = 0.8
_LEAST_CONFIRMED = 0.25


class Lookup(NamedTuple):
    columns: Key
    spellings: Mapping[Cells, str]
    """For each name in the first column, the one in the second."""


def through_lookups(
    lookups: Iterable[Lookup], matches: Mapping[Cells, Match], left: KeySet, right: KeySet, at: int
) -> tuple[Mapping[Cells, Match], Key | None]:
    """The matches as the first table that bears them out corrects them, and its columns. Cell `at` is the name."""
    partners = {key[at]: match.right[at] for key, match in matches.items()}
    for columns, spellings in lookups:
        listed = {name: spellings[name,] for name in left.columns[at].values if (name,) in spellings}
        # A table of teams and their rivals holds names from both lists too, and pairs them otherwise.
        agreed = [partners[name] == other for name, other in listed.items() if name in partners]
        if sum(agreed) >= max(_LEAST_AGREEMENT * len(agreed), _LEAST_CONFIRMED * len(listed), 1):
            return _corrected(matches, listed, set(spellings.values()), left, right, at), columns
    return matches, None


def _corrected(
    matches: Mapping[Cells, Match],
    listed: Mapping[str, str],
    known: Container[str],
    left: KeySet,
    right: KeySet,
    at: int,
) -> dict[Cells, Match]:
    """With the pairs that are listed, and without the guesses that give a name another's partner."""
    corrected, ours = dict(matches), left.columns[at].values
    claims = Counter(listed.values())
    for key in left.counts:
        if key in right.counts or (name := listed.get(key[at])) is None:
            continue
        # What stands for several of our names is their group, as a country is for its territories.
        own = claims[name] == 1 and name not in ours
        if own and (other := (*key[:at], name, *key[at + 1 :])) in right.counts:
            corrected[key] = Match(other, RESPELLED_SCORE)
        elif (guess := matches.get(key)) and name != guess.right[at] and guess.right[at] in known:
            del corrected[key]
    return corrected
