"""Pair two spellings as a third table lists them, rather than guess."""

from collections.abc import Mapping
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

    def lists_spellings(self, matches: Mapping[Cells, Match], left: KeySet, at: int) -> bool:
        """Whether it bears out what the matcher found. A table of teams and their rivals does not."""
        found = {key[at]: match.right[at] for key, match in matches.items()}
        agreed = [found[name] == other for (name,), other in self.spellings.items() if name in found]
        asked = sum(name in left.columns[at].values for (name,) in self.spellings)
        return sum(agreed) >= max(_LEAST_AGREEMENT * len(agreed), _LEAST_CONFIRMED * asked, 1)

    def corrected(
        self, matches: Mapping[Cells, Match], left: KeySet, right: KeySet, at: int
    ) -> dict[Cells, Match]:
        """With the pairs that it lists, and without the guesses that it contradicts."""
        corrected, listed = dict(matches), set(self.spellings.values())
        for key in left.counts:
            if key in right.counts or (name := self.spellings.get((key[at],))) is None:
                continue
            if (other := (*key[:at], name, *key[at + 1 :])) in right.counts:
                corrected[key] = Match(other, RESPELLED_SCORE)
            elif (guess := matches.get(key)) and name != guess.right[at] in listed:
                del corrected[key]
        return corrected
