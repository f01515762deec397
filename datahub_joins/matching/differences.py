"""What two spellings differ in, in terms that can be counted over a whole list."""

import re
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from rapidfuzz.distance import OSA, JaroWinkler, LCSseq, Postfix, Prefix

from datahub_joins.matching.evidence import LONGEST, head
from datahub_joins.matching.spelling import STOP_WORDS, TOUCHING_KEYS, Cell

LEGAL_FORMS = tuple(
    "inc ltd llc co corp plc gmbh ag sa bv llp limited incorporated corporation company".split()
)
_FILLERS = STOP_WORDS | set(LEGAL_FORMS)
_ALIKE_WORDS = 0.84
_REPEATS = re.compile(r"(.)\1+")


class Name(NamedTuple):
    words: list[str]
    head: list[str]
    """Its words outside brackets and before any comma."""


class Difference(NamedTuple):
    words: tuple[tuple[str, ...], tuple[str, ...]]
    """The words that only the left value has, and those that only the right one has."""
    unexplained: tuple[tuple[str, ...], tuple[str, ...]]
    """Those of them that are not fillers, and not a respelling or the initials of words on the other side."""
    letters: tuple[str, str]
    """What is replaced in the two closest words, and by what. Each ends in a space where it ends a word."""
    shape: tuple[int, ...]
    """How the pair differs, whatever the words: for example, by one more word at the left value's end."""
    figures: dict[str, float]


def _read_name(cell: Cell) -> Name:
    return Name(cell.folded[:LONGEST].split(), head(cell).split())


def _unexplained(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[str, ...]:
    glued, initials = "".join(theirs), "".join(word[0] for word in theirs if word not in STOP_WORDS)
    our_initials = "".join(word[0] for word in ours if word not in STOP_WORDS)

    def respells(word: str, other: str) -> bool:
        abbreviated = word[0] == other[0] and LCSseq.similarity(word, other) == min(len(word), len(other))
        return abbreviated or JaroWinkler.similarity(word, other) >= _ALIKE_WORDS

    if len(our_initials) > 1 and our_initials in theirs:
        return ()
    return tuple(
        word
        for word in ours
        if word not in _FILLERS
        and not (len(word) > 1 and word in initials)
        and not (len(word) > 3 and word in glued)
        and not any(respells(word, other) for other in theirs)
    )


def _slip(x: str, y: str, start: int, end: int) -> int:
    """The kind of a one-letter edit, from 0 for none up to the kinds that only a slip of the hand makes."""
    if not x or not y or OSA.distance(x, y, score_cutoff=1) != 1:
        return 0
    if len(x) == len(y):
        a, b = x[start], y[start]
        if start + end < len(x) - 1:
            return 7
        return 5 if b in TOUCHING_KEYS.get(a, "") else 2 if {a, b} <= set("aeiouy") else 1
    if _REPEATS.sub(r"\1", x) == _REPEATS.sub(r"\1", y):
        return 8
    longer = max(x, y, key=len)
    beside = longer[max(start - 1, 0) : start + 2]
    return 6 if set(beside) & set(TOUCHING_KEYS.get(longer[start], "")) else 3 + (len(x) < len(y))


def _place(extra: tuple[str, ...], name: Name) -> int:
    """Where a name has its extra words: nowhere, in an aside, inside, at its start, at its end, or both."""
    if not (own := set(extra) & set(name.head)):
        return int(bool(extra))
    return 2 + (name.head[0] in own) + 2 * (name.head[-1] in own)


@lru_cache(maxsize=20_000)
def difference(left: Cell, right: Cell) -> Difference:
    """Cached, since the tables of a lake keep asking about the same countries and states."""
    a, b = _read_name(left), _read_name(right)
    ours = tuple(word for word in a.words if word not in b.words)
    theirs = tuple(word for word in b.words if word not in a.words)
    unexplained = _unexplained(ours, theirs), _unexplained(theirs, ours)
    # Only the two closest words are compared, or a middle initial would hide that `Maria` has become `Mario`.
    x, y = max(product(ours, theirs), key=lambda pair: OSA.normalized_similarity(*pair), default=("", ""))
    start = Prefix.similarity(x, y)
    end = Postfix.similarity(x[start:], y[start:])
    ending = "" if end else " "
    places = _place(ours, a), _place(theirs, b)
    figures: dict[str, float] = {
        "shared_words": len(a.words) - len(ours),
        "same_head": set(a.head) - _FILLERS == set(b.head) - _FILLERS,
        "slip_kind": _slip(x, y, start, end),
        "same_start": start,
        "same_end": end,
        "letters_changed": OSA.distance(x, y),
        "all_letters_changed": OSA.distance(" ".join(ours), " ".join(theirs)),
        "marked_as_short": bool(x) and (f"{x}." in left.text or f"{y}." in right.text),
        "only_fillers": _FILLERS.issuperset(ours + theirs),
    }
    for side, name, own, place in zip(("left", "right"), (a, b), unexplained, places, strict=True):
        figures |= {
            f"{side}_place": place,
            f"{side}_unexplained": len(own),
            f"{side}_unexplained_share": sum(map(len, own)) / max(sum(map(len, name.words)), 1),
            f"{side}_unexplained_head": sum(word in name.head for word in own),
        }
    letters = x[start : len(x) - end] + ending, y[start : len(y) - end] + ending
    return Difference((ours, theirs), unexplained, letters, (*places, *map(bool, unexplained)), figures)
