"""Pair the distinct values of one column with those of another, cheapest evidence first."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.pair_features import Candidates, find_candidates
from datahub_joins.matching.spelling import Cell, holds_codes, read_cell, slip, typo_probes, typo_terms
from datahub_joins.models.loading import Models

Options = dict[str, float]
"""The right values that a left value may stand for, each with its probability."""

RESPELLED = 0.99
_SLIP = 0.9
_DOUBTFUL_SLIP = 0.45
"""Not enough alone: the other cells of a key have to bear it out."""
_CROWDED = 0.1
_LIST_SEPARATOR = re.compile(r"[,;/|]")
_FLOOR = 0.15
_LARGEST_BUCKET = 5_000
_RESPELLING_VALUES, _RESPELLING_SHARE = 10, 0.25


class Vocabulary:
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

    def slips(self, cell: Cell) -> list[Cell]:
        """The values that are one slip away."""
        if cell.code or self.codes:
            return []
        near: dict[str, None] = {}
        for term in typo_probes(cell.identity):
            bucket = self._by_typo_term.get(term)
            if bucket and len(bucket) <= _LARGEST_BUCKET:
                found = process.extract(
                    cell.identity, bucket, scorer=OSA.distance, score_cutoff=1, limit=None
                )
                near.update((identity, None) for identity, edits, _ in found if edits)
        return [other for identity in near for other in self.by_identity[identity] if slip(cell, other)]

    @cached_property
    def crowded(self) -> bool:
        """Whether its own values are often a slip apart, as first names are, so that a slip proves little."""
        probes = self.cells[:: len(self.cells) // 200 + 1]
        return sum(bool(self.slips(cell)) for cell in probes) > _CROWDED * len(probes) + 2


class ColumnPair:
    """What is known so far of the values of a left column in a right one."""

    def __init__(self, left: Vocabulary, right: Vocabulary) -> None:
        self._left, self._right = left, right
        self._options: dict[str, Options] = {}

    def options(self, value: str) -> Options:
        if value not in self._options:
            self._options[value] = self._by_rule(read_cell(value))
        return self._options[value]

    def _by_rule(self, cell: Cell) -> Options:
        same = self._right.by_identity.get(cell.identity, ())
        options = {other.text: 1.0 if other.text == cell.text else RESPELLED for other in same}
        for other in self._right.slips(cell):
            # Two spellings that both sides use are two things.
            if not (same and other.identity in self._left.by_identity):
                options[other.text] = _DOUBTFUL_SLIP if same or self._right.crowded else _SLIP
        return options

    def _settled(self, value: str) -> bool:
        return value in self._right.values or max(self.options(value).values(), default=0) >= _SLIP

    def _lists(self, value: str) -> bool:
        """Whether a cell lists several right values, as "France, Spain" does, and so is none of them."""
        parts = {read_cell(part).identity for part in _LIST_SEPARATOR.split(value)}
        return len(parts & self._right.by_identity.keys()) > 1

    def open_values(self, values: Iterable[str]) -> list[str]:
        """Those of these left values that no rule pairs, and that something looser might."""
        unsettled = [
            v for v in dict.fromkeys(values) if not (read_cell(v).code or self._settled(v) or self._lists(v))
        ]
        return [] if unsettled and self._left.codes and self._right.codes else unsettled

    def candidates(
        self, values: Sequence[str], encoder: Encoder | None
    ) -> tuple[Candidates | None, list[str]]:
        """The candidates for some open values, and the right values that they number."""
        targets = [cells[0] for cells in self._right.by_identity.values() if not cells[0].code]
        if not values or not targets:
            return None, []
        claimed = set(self._left.by_identity)
        claimed.update(
            read_cell(other).identity
            for value in self._left.values
            if value not in self._right.values
            for other, score in self.options(value).items()
            if score == _SLIP
        )
        taken = np.array([cell.identity in claimed for cell in targets])
        found = find_candidates([read_cell(value) for value in values], targets, taken, encoder)
        return found, [cell.text for cell in targets]

    def look_closer(self, values: Iterable[str], encoder: Encoder | None, models: Models) -> None:
        """Add what n-grams and the encoder say of those of these values that are open."""
        asked = self.open_values(values)
        found, targets = self.candidates(asked, encoder)
        if found is None:
            return
        model = models.meaning if "meaning" in found.features else models.letters
        scores = np.minimum(model.predict(found.features), RESPELLED - 0.01)
        # Grecia is Greece, and Austria is not Australia. Only the rest of the column tells the two apart:
        # between two languages, many values have such a partner.
        respelled = len(np.unique(found.left[found.alike & (scores >= 2 * _FLOOR)]))
        if respelled < max(_RESPELLING_VALUES, _RESPELLING_SHARE * len(asked)):
            scores[found.alike] = 0
        for at in np.flatnonzero(scores >= _FLOOR):
            options = self.options(asked[found.left[at]])
            for other in self._right.by_identity[read_cell(targets[found.right[at]]).identity]:
                options[other.text] = max(float(scores[at]), options.get(other.text, 0))
