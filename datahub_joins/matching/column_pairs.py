"""Pair the distinct values of one column with those of another, cheapest evidence first."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, islice

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.habits import Wording, habit_features
from datahub_joins.matching.pair_features import ValuePairs, candidate_pairs
from datahub_joins.matching.spelling import Cell, holds_codes, is_typo, read_cell, typo_probes, typo_terms
from datahub_joins.models.loading import Features, Models
from datahub_joins.store.cache import cache_key

Options = dict[str, float]
"""The right values that a left value may stand for, each with its probability."""
Memory = dict[str, dict[str, Options]]
"""What one set of models made of pairs of columns. Many tables of a lake hold the same list of names."""

RESPELLED_SCORE, HIGHEST_GUESS = 0.99, 0.98
_TYPO_SCORE = 0.9
_DOUBTFUL_TYPO_SCORE = 0.45
"""Below the score that a match needs, so the key's other cells have to confirm it."""
_NEAR_DUPLICATE_SHARE = 0.1
_LIST_SEPARATOR = re.compile(r"[,;/|]")
_MOST_TYPOS_EMBEDDED = 1_000
_LOWEST_OPTION = 0.03
LEAST_FIRST_SCORE = 0.01
"""A pair that the first trees score lower is not looked at again."""
_LARGEST_BUCKET = 5_000
_MOST_COMPARED = 50
_FEWEST_LOOK_ALIKES, _LOOK_ALIKE_SHARE, _LOOK_ALIKE_SCORE = 5, 0.04, 0.15


class ColumnValues:
    """A column's distinct values, indexed on first use."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = dict.fromkeys(values)

    @cached_property
    def cells(self) -> list[Cell]:
        return [read_cell(value) for value in self.values]

    @cached_property
    def codes(self) -> bool:
        return holds_codes(self.cells)

    @cached_property
    def by_identity(self) -> dict[str, list[Cell]]:
        groups: dict[str, list[Cell]] = {}
        for cell in self.cells:
            groups.setdefault(cell.identity, []).append(cell)
        return groups

    @cached_property
    def names(self) -> list[Cell]:
        """One spelling of each value that is not a code, in an order that does not depend on the rows'."""
        return sorted(min(cells) for cells in self.by_identity.values() if not cells[0].code)

    @cached_property
    def wording(self) -> Wording:
        return Wording.of(self.names)

    @cached_property
    def _by_typo_term(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for identity, cells in self.by_identity.items():
            if not cells[0].code:
                for term in typo_terms(identity, len(identity)):
                    index.setdefault(term, []).append(identity)
        return index

    def one_typo_from(self, cell: Cell) -> list[Cell]:
        """The values that are one typo away."""
        if cell.code or self.codes:
            return []
        near: dict[str, None] = {}
        identity = cell.identity
        for term in typo_probes(identity):
            bucket = self._by_typo_term.get(term)
            if bucket and len(bucket) <= _LARGEST_BUCKET:
                found = process.extract(identity, bucket, scorer=OSA.distance, score_cutoff=1, limit=None)
                near.update((other, None) for other, edits, _ in found if edits)
        return [other for each in near for other in self.by_identity[each] if is_typo(cell, other)]

    @cached_property
    def _by_word(self) -> dict[str, list[Cell]]:
        index: dict[str, list[Cell]] = {}
        for cell in self.cells:
            for word in set(cell.folded.split()):
                index.setdefault(word, []).append(cell)
        return index

    def holds_like(self, cell: Cell) -> bool:
        """Whether a value is a typo away, or has most of this one's words, or the other way round."""
        if cell.identity in self.by_identity:
            return True
        words = set(cell.folded.split())
        holders = sorted(filter(None, map(self._by_word.get, words)), key=len)
        for other in islice(chain(*holders), _MOST_COMPARED):
            theirs = set(other.folded.split())
            if 2 * len(words & theirs) > min(len(words), len(theirs)):
                return True
        return bool(self.one_typo_from(cell))

    @cached_property
    def has_near_duplicates(self) -> bool:
        """Whether its own values are often one typo apart, as first names are. A typo is then weak evidence."""
        probes = self.cells[:: len(self.cells) // 200 + 1]
        return (
            sum(bool(self.one_typo_from(cell)) for cell in probes) > _NEAR_DUPLICATE_SHARE * len(probes) + 2
        )


class ColumnPair:
    """The right values that each left value may match, as far as rules and the model have found them."""

    def __init__(self, left: ColumnValues, right: ColumnValues) -> None:
        self._left, self._right = left, right
        self._options: dict[str, Options] = {}

    def options(self, value: str) -> Options:
        if value not in self._options:
            self._options[value] = self._by_rule(read_cell(value))
        return self._options[value]

    def _by_rule(self, cell: Cell) -> Options:
        same = self._right.by_identity.get(cell.identity, ())
        options = {other.text: 1.0 if other.text == cell.text else RESPELLED_SCORE for other in same}
        for other in self._right.one_typo_from(cell):
            # If both columns have both spellings, the two are different things.
            if not (same and other.identity in self._left.by_identity):
                options[other.text] = (
                    _DOUBTFUL_TYPO_SCORE if same or self._right.has_near_duplicates else _TYPO_SCORE
                )
        return options

    def _is_list(self, value: str) -> bool:
        """Whether a cell lists several right values, as "France, Spain" does. It matches none of them."""
        parts = {read_cell(part).identity for part in _LIST_SEPARATOR.split(value)}
        return len(parts & self._right.by_identity.keys()) > 1

    def unmatched(self, values: Iterable[str]) -> list[str]:
        """Those of these left values that have no equal on the right, and that the models might match."""
        unmatched = [
            cell.text
            for cell in map(read_cell, sorted(set(values)))
            if not (cell.code or cell.identity in self._right.by_identity or self._is_list(cell.text))
        ]
        return [] if unmatched and self._left.codes and self._right.codes else unmatched

    def candidates(self, values: Sequence[str], encoder: Encoder | None) -> ValuePairs | None:
        """The pairs for the models to score, for some unmatched values."""
        if not values or not (targets := self._right.names):
            return None
        taken = np.array([cell.identity in self._left.by_identity for cell in targets])
        return candidate_pairs([read_cell(value) for value in values], targets, taken, encoder)

    def in_columns(self, pairs: ValuePairs, scores: np.ndarray) -> Features:
        """What the two columns say of these pairs, which the first trees gave these scores."""
        return habit_features(pairs, scores, self._left.wording, self._right.wording)

    def score_by_models(
        self, values: Iterable[str], encoder: Encoder | None, models: Models, memory: Memory
    ) -> None:
        """Replace what the rules found for the unmatched among these values."""
        asked = self.unmatched(values)
        # The encoder adds little to a typo, or where every right value has its partner.
        typos = [value for value in asked if self.options(value)]
        if len(typos) == len(asked) or self._right.by_identity.keys() <= self._left.by_identity.keys():
            encoder = None
        batches = [(asked, encoder)]
        if encoder and len(typos) > _MOST_TYPOS_EMBEDDED:
            batches = [(typos, None), ([value for value in asked if not self.options(value)], encoder)]
        for batch, own in batches:
            key = cache_key(batch, sorted(self._left.values), sorted(self._right.values), own is None)
            if key not in memory:
                memory[key] = self._judged(batch, own, models)
            self._options |= memory[key]

    def _judged(self, values: Sequence[str], encoder: Encoder | None, models: Models) -> dict[str, Options]:
        """Judge the candidates pair by pair, and then each likely pair by what the others show."""
        # Values that differ only in punctuation would be each other's rivals.
        # So one of them is judged, and they all share its dictionary of options.
        spellings = {read_cell(value).identity: value for value in values}
        judged: dict[str, Options] = {identity: {} for identity in spellings}
        options = {value: judged[read_cell(value).identity] for value in values}
        if (found := self.candidates(list(spellings.values()), encoder)) is None:
            return options
        scores = (models.meaning if encoder else models.letters).predict(found.features)
        if len(likely := np.flatnonzero(scores >= LEAST_FIRST_SCORE)):
            found = found[likely]
            features = self.in_columns(found, scores[likely])
            scores = models.columns.predict(features)
            # Grecia is Greece, but Austria is not Australia, and the pairs look the same. So look-alikes count
            # only where many values have one, as they do between two languages, or where other columns agree.
            rare = features["same_alike"] < max(_FEWEST_LOOK_ALIKES, _LOOK_ALIKE_SHARE * len(values))
            scores = np.where(features["look_alike"] & rare, np.minimum(scores, _LOOK_ALIKE_SCORE), scores)
            for at in np.flatnonzero(scores >= _LOWEST_OPTION):
                value = found.left[at].text
                # No spelling shows which of two names a value is a typo of.
                highest = _DOUBTFUL_TYPO_SCORE if self._is_typo_of_several(value) else HIGHEST_GUESS
                for other in self._right.by_identity[found.right[at].identity]:
                    options[value][other.text] = min(float(scores[at]), highest)
        return options

    def _is_typo_of_several(self, value: str) -> bool:
        return len({read_cell(other).identity for other in self.options(value)}) > 1
