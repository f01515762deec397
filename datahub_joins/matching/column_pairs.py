"""Pair the distinct values of one column with those of another, cheapest evidence first."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.pair_features import ValuePairs, candidate_pairs
from datahub_joins.matching.spelling import Cell, holds_codes, is_typo, read_cell, typo_probes, typo_terms
from datahub_joins.models.loading import Models

Options = dict[str, float]
"""The right values that a left value may stand for, each with its probability."""

_RESPELLED_SCORE = 0.99
_TYPO_SCORE = 0.9
_DOUBTFUL_TYPO_SCORE = 0.45
"""Below the score that a match needs, so the key's other cells have to confirm it."""
_NEAR_DUPLICATE_SHARE = 0.1
_LIST_SEPARATOR = re.compile(r"[,;/|]")
_LOWEST_OPTION = 0.15
_LARGEST_BUCKET = 5_000
_FEWEST_LOOK_ALIKES, _LOOK_ALIKE_SHARE = 10, 0.25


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
        options = {other.text: 1.0 if other.text == cell.text else _RESPELLED_SCORE for other in same}
        for other in self._right.one_typo_from(cell):
            # If both columns have both spellings, the two are different things.
            if not (same and other.identity in self._left.by_identity):
                options[other.text] = (
                    _DOUBTFUL_TYPO_SCORE if same or self._right.has_near_duplicates else _TYPO_SCORE
                )
        return options

    def _has_match(self, value: str) -> bool:
        return value in self._right.values or max(self.options(value).values(), default=0) >= _TYPO_SCORE

    def _is_list(self, value: str) -> bool:
        """Whether a cell lists several right values, as "France, Spain" does. It matches none of them."""
        parts = {read_cell(part).identity for part in _LIST_SEPARATOR.split(value)}
        return len(parts & self._right.by_identity.keys()) > 1

    def unmatched(self, values: Iterable[str]) -> list[str]:
        """Those of these left values that no rule matches, and that the model might."""
        unmatched = [
            v
            for v in dict.fromkeys(values)
            if not (read_cell(v).code or self._has_match(v) or self._is_list(v))
        ]
        return [] if unmatched and self._left.codes and self._right.codes else unmatched

    def candidates(self, values: Sequence[str], encoder: Encoder | None) -> ValuePairs | None:
        """The pairs for the model to score, for some unmatched values."""
        targets = [cells[0] for cells in self._right.by_identity.values() if not cells[0].code]
        if not values or not targets:
            return None
        claimed = set(self._left.by_identity)
        claimed.update(
            read_cell(other).identity
            for value in self._left.values
            if value not in self._right.values
            for other, score in self.options(value).items()
            if score == _TYPO_SCORE
        )
        taken = np.array([cell.identity in claimed for cell in targets])
        return candidate_pairs([read_cell(value) for value in values], targets, taken, encoder)

    def score_by_model(self, values: Iterable[str], encoder: Encoder | None, models: Models) -> None:
        """Add the options that n-grams and the encoder find for those of these values that are unmatched."""
        asked = self.unmatched(values)
        if (found := self.candidates(asked, encoder)) is None:
            return
        model = models.meaning if "meaning" in found.features else models.letters
        scores = np.minimum(model.predict(found.features), _RESPELLED_SCORE - 0.01)
        # Grecia is Greece, but Austria is not Australia, and the pairs look the same. So look-alikes count only
        # where many values have one, as they do between two languages.
        likely = np.flatnonzero(found.alike & (scores >= 2 * _LOWEST_OPTION))
        respelled = len({found.left[at].text for at in likely})
        if respelled < max(_FEWEST_LOOK_ALIKES, _LOOK_ALIKE_SHARE * len(asked)):
            scores[found.alike] = 0
        for at in np.flatnonzero(scores >= _LOWEST_OPTION):
            options = self.options(found.left[at].text)
            for other in self._right.by_identity[found.right[at].identity]:
                options[other.text] = max(float(scores[at]), options.get(other.text, 0))
