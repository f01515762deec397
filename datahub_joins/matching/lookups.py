"""Pair two spellings as a third table lists them, rather than guess."""

from collections import Counter
from collections.abc import Iterable, Mapping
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
            return _corrected(matches, listed, Counter(spellings.values()), left, right, at), columns
    return matches, None


def _corrected(
    matches: Mapping[Cells, Match],
    listed: Mapping[str, str],
    claims: Mapping[str, int],
    left: KeySet,
    right: KeySet,
    at: int,
) -> dict[Cells, Match]:
    """With the pairs that are listed, and without the guesses that give a name another's partner.

    `claims` says for how many names the table lists each partner.
    """
    corrected, ours = dict(matches), left.columns[at].values
    for key in left.counts:
        if key in right.counts or (name := listed.get(key[at])) is None:
            continue
        other, guess = (*key[:at], name, *key[at + 1 :]), matches.get(key)
        # What stands for several names may be their group, as a company is for its subsidiaries.
        # There the table only confirms what the spelling suggests.
        own = claims[name] == 1 and name not in ours
        if other in right.counts and (own or (guess and guess.right == other)):
            corrected[key] = Match(other, RESPELLED_SCORE)
        elif guess and name != guess.right[at] and guess.right[at] in claims:
            del corrected[key]
    return corrected
