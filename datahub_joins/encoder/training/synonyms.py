"""The synonyms that a lake holds in its own lookup tables: a state beside its code, a name beside its translation."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import combinations
from statistics import mode

from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from datahub_joins.encoder.training.key_corpus import SampledColumn, SampledTable

Pair = tuple[str, str]
"""Two spellings of one thing."""

_FEWEST_ROWS = 5
_ROWS_JUDGED = 40
_LEAST_ALIKE = 0.7


def find_synonyms(table: SampledTable) -> list[list[Pair]]:
    """A list for each two columns that name the same things.

    A country and its capital also pair off one to one. So most rows must show the kinship in their letters, which
    vouches for the rest, or the columns must be one field in two scripts.
    """
    found = []
    for left, right in combinations([c for c in table.columns if len(c.names) >= _FEWEST_ROWS], 2):
        pairs = _one_to_one(left, right)
        unlike = [(a, b) for a, b in pairs if a != b and _numbers(a) == _numbers(b)]
        judged = pairs[:_ROWS_JUDGED]
        if len(unlike) >= 3 and (_mostly_alike(judged) or _is_translation(left, right)):
            found.append(unlike)
    return found


def _one_to_one(left: SampledColumn, right: SampledColumn) -> list[Pair]:
    """The columns' pairs of names, or none if a name has two partners."""
    lefts, rights = set(left.names), set(right.names)
    rows = dict.fromkeys(zip(left.cells, right.cells, strict=True))
    pairs = [(a, b) for a, b in rows if a in lefts and b in rights]
    return pairs if len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs}) else []


def _mostly_alike(pairs: Sequence[Pair]) -> bool:
    """Whether most rows abbreviate their partner, or are spelled more like it than like any other row."""
    likeness = process.cdist(*zip(*pairs, strict=True), scorer=fuzz.ratio)
    nearest = (likeness < likeness.diagonal()[:, None]).sum(1) == len(pairs) - 1
    alike = sum(near or _abbreviates(pair) for near, pair in zip(nearest, pairs, strict=True))
    return bool(alike >= _LEAST_ALIKE * len(pairs))


def _abbreviates(pair: Pair) -> bool:
    short, long = sorted(("".join(filter(str.isalnum, cell)) for cell in pair), key=len)
    return LCSseq.similarity(short, long) == len(short)


def _is_translation(left: SampledColumn, right: SampledColumn) -> bool:
    """As `name_en` and `name_ja` are: the headers differ in one word, and the cells in their script."""
    ours, theirs = (set(column.name_in_words.split()) for column in (left, right))
    one_field = bool(ours & theirs) and max(len(ours - theirs), len(theirs - ours)) == 1
    return one_field and _script(left) != _script(right)


def _script(column: SampledColumn) -> str:
    letters = filter(str.isalpha, "".join(column.names[:_ROWS_JUDGED]))
    return mode(unicodedata.name(letter, "").partition(" ")[0] for letter in letters)


def _numbers(cell: str) -> list[str]:
    return re.findall(r"\d+", cell)
