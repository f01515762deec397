"""Scores an encoder on held-back tables, with no labels. The questions depend on the tables alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from datahub_joins.encoder.protocol import Vectors
from datahub_joins.encoder.serialise import MAX_KEY_COLUMNS
from datahub_joins.encoder.training.batches import draw_keys, spell_otherwise
from datahub_joins.encoder.training.key_corpus import SampledTable
from datahub_joins.encoder.training.synonyms import Pair, find_synonyms

Embed = Callable[[Sequence[str]], Vectors]

_MAX_COLUMNS = 150
_CELLS_PER_COLUMN = 40
_KEYS_PER_WIDTH = 200
# A gain of less than this, on a few thousand questions, is chance.
_MARGIN = 0.005


@dataclass(frozen=True)
class Scores:
    cells: float | None
    """How often another spelling of a cell is nearest to that cell, of those in its column."""
    keys: float
    """How often a key is nearest to the other half of its own rows, of the keys of its width."""

    def beats(self, other: "Scores") -> bool:
        """Clearly better at one thing, and not clearly worse at the other."""
        gains = [self.keys - other.keys, (self.cells or 0) - (other.cells or 0)]
        return sum(gains) > _MARGIN and min(gains) >= -_MARGIN


def best_match_accuracy(embed: Embed, groups: Sequence[Sequence[Pair]]) -> float | None:
    """The share of pairs whose second text is nearer to their first than to any other first of the group."""
    texts = list(dict.fromkeys(text for group in groups for pair in group for text in pair))
    vectors, rows = embed(texts), {text: row for row, text in enumerate(texts)}
    right = []
    for group in groups:
        firsts, seconds = ([rows[pair[side]] for pair in group] for side in (0, 1))
        nearest = (vectors[seconds] @ vectors[firsts].T).argmax(1)
        right += [firsts[found] == wanted for found, wanted in zip(nearest, firsts, strict=True)]
    return fmean(right) if right else None


def cell_questions(tables: Sequence[SampledTable]) -> list[list[Pair]]:
    random = Random(0)
    columns = [column for table in tables for column in table.columns if len(column.names) >= 5]
    groups = [spell_otherwise(c.names[:_CELLS_PER_COLUMN], c, random) for c in columns[:_MAX_COLUMNS]]
    return groups + [pairs for table in tables for pairs in find_synonyms(table)][:_MAX_COLUMNS]


def key_questions(tables: Sequence[SampledTable], width: int) -> list[Pair]:
    random = Random(width)
    keys = draw_keys(tables, _KEYS_PER_WIDTH, range(width, width + 1), random)
    pairs = []
    for key in {frozenset(key.columns): key for key in keys}.values():
        rows = key.shuffled_rows(random)
        pairs.append((key.text(rows[::2]), key.text(rows[1::2])))
    return pairs


def score_encoder(embed: Embed, tables: Sequence[SampledTable]) -> Scores:
    keys = [key_questions(tables, width) for width in range(1, MAX_KEY_COLUMNS + 1)]
    return Scores(best_match_accuracy(embed, cell_questions(tables)), best_match_accuracy(embed, keys) or 0.0)
