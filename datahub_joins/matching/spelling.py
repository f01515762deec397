"""What two spellings may differ in, and what they may not. No model overrules these rules."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA

_SHORTEST_TYPO = 5
"""In shorter words, one letter makes another word more often than a typo: Iran and Iraq, Mali and Bali."""
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)|(?<=[a-z])-$")
_DROPPED_MARKS = re.compile(r"['’`´]|(?<=\b[^\W\d])\.(?=[^\W\d]\b)|(?<=\d),(?=\d{3}\b)")
_FULL_STOP = re.compile(r"(?<!\d)\.|\.(?!\d)")
_LONG_WORD = re.compile(r"(?<!\S)[^\d\s]{4,}(?!\S)")
_ADDRESS = re.compile(r"\S+@\S+|\S+://\S+|www\.\S+|/\S+")
_LABEL = re.compile(r"[^\W\d][+#−]*|x{0,3}(?:ix|iv|v?i{0,3})|jr|sr")
_MISREAD = re.compile("[à-ï][\x80-\xbf]{2}|[Â-Åâ-å][\x80-\xbf]")
_MONTH = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_CONTRASTS = {
    word: label
    for label, words in {
        "n": "north northern nord norte",
        "s": "south southern sud sur",
        "e": "east eastern",
        "w": "west western",
        **{a[0] + b[0]: f"{a}{b} {a}{b}ern" for a in ("north", "south") for b in ("east", "west")},
        "m": "men mens male males boys",
        "f": "women womens female females girls ladies",
        **{word: word for word in ("upper", "lower", "non", "not")},
    }.items()
    for word in words.split()
}
"""Words that distinguish two otherwise equal names. Synonyms share a label."""
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_VOWELS = "aeiouy"
STOP_WORDS = frozenset({"the", "of", "and", "for", "de", "la"})


class _Folding(dict[int, str]):
    """A `str.translate` table that drops Latin accents and turns punctuation into spaces."""

    def __missing__(self, point: int) -> str:
        char = chr(point)
        category = unicodedata.category(char)
        if 0x300 <= point <= 0x36F or category == "Cf":
            char = ""
        elif char not in ".#%" and (char == "|" or category[0] in "PZC"):
            char = " "
        self[point] = char
        return char


_FOLDING = _Folding({ord("&"): " and ", ord("ø"): "o", ord("ł"): "l", ord("đ"): "d", ord("ı"): "i"})


def _touching_keys() -> dict[str, str]:
    touching = {}
    for row, keys in enumerate(_KEYBOARD):
        for at, key in enumerate(keys):
            above = _KEYBOARD[row - 1][at : at + 2] if row else ""
            below = _KEYBOARD[row + 1][max(at - 1, 0) : at + 1] if row < 2 else ""
            touching[key] = keys[max(at - 1, 0) : at] + keys[at + 1 : at + 2] + above + below
    return touching


TOUCHING_KEYS = _touching_keys()


class Cell(NamedTuple):
    """A value in the forms that the rules compare."""

    text: str
    folded: str
    """Its words, without case, accents or punctuation."""
    identity: str
    """The same for values that differ only in case, accents, punctuation or spacing."""
    numbers: tuple[str, ...]
    """Its numbers in order, with their signs, and the months of its dates."""
    labels: frozenset[str]
    """What tells Block A from Block B, Henry VII from Henry VIII, and North Korea from South Korea."""
    code: bool
    """A number, date, address or identifier, in which every character counts."""


def reread(text: str) -> str:
    """Mend UTF-8 that was read as Latin-1, and perhaps lower-cased since: `josã©` is `josé`."""

    def mend(found: re.Match[str]) -> str:
        misread = found[0] if len(found[0]) == 3 else found[0][0].upper() + found[0][1]
        return misread.encode("latin-1").decode(errors="ignore") or found[0]

    return _MISREAD.sub(mend, text)


@lru_cache(maxsize=200_000)
def read_cell(text: str) -> Cell:
    plain = _DROPPED_MARKS.sub("", reread(text).casefold())
    plain = _DROPPED_MARKS.sub("", unicodedata.normalize("NFKD", plain))
    words = _FULL_STOP.sub(" ", _MINUS.sub("−", plain)).translate(_FOLDING).split()
    folded = " ".join(words)
    labels = frozenset(_CONTRASTS.get(w, w) for w in words if w in _CONTRASTS or _LABEL.fullmatch(w))
    if _ADDRESS.fullmatch(text) or not any(map(str.isalpha, folded)):
        return Cell(text, folded, text, tuple(_NUMBER.findall(text)), labels, True)
    if not _NUMBER.search(folded):
        return Cell(text, folded, "".join(words), (), labels, False)
    numbers: list[str] = []
    for word in words:
        month = _MONTH.fullmatch(word)
        sign = "−" if word[0] == "−" else ""
        numbers += [month[1]] if month else [sign + number for number in _NUMBER.findall(word)]
    identity = _NUMBER.sub(r"|\g<0>|", folded).replace(" ", "")
    code = " " not in text or not _LONG_WORD.search(folded)
    return Cell(text, folded, identity, tuple(numbers), labels, code)


@lru_cache(maxsize=50_000)
def initials(cell: Cell) -> str:
    words = [word for word in cell.folded.split() if word not in STOP_WORDS]
    return "".join(word[0] for word in words) if len(words) > 1 else ""


def holds_codes(cells: Sequence[Cell]) -> bool:
    """Single words that all have one length are tickers or booking references, not names."""
    one_length = len({len(cell.text) for cell in cells}) == 1
    return len(cells) >= 8 and one_length and not any(" " in cell.text for cell in cells)


def _is_subsequence(few: Sequence[str], many: Sequence[str]) -> bool:
    rest = iter(many)
    return all(item in rest for item in few)


def conflict(a: Cell, b: Cell) -> bool:
    """Whether two values with different identities must never match, however similar they are."""
    return (
        a.code
        or b.code
        or max(len(a.folded), len(b.folded)) < _SHORTEST_TYPO
        or not (_is_subsequence(a.numbers, b.numbers) or _is_subsequence(b.numbers, a.numbers))
        or not (a.labels <= b.labels or b.labels <= a.labels)
    )


def _changed_word(a: Cell, b: Cell) -> tuple[str, str] | None:
    ours, theirs = a.folded.split(), b.folded.split()
    if len(ours) != len(theirs):
        return None
    changed = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    return changed[0] if len(changed) == 1 else None


def _mistyped(a: str, b: str) -> bool:
    if OSA.distance(a, b, score_cutoff=1) != 1 or max(len(a), len(b)) < _SHORTEST_TYPO:
        return False
    if len(a) != len(b):
        return True
    changed = [(x, y) for x, y in zip(a, b, strict=True) if x != y]
    x, y = changed[0]
    return len(changed) == 2 or len(a) >= 9 or y in TOUCHING_KEYS.get(x, "") or {x, y} <= set(_VOWELS)


def is_typo(a: Cell, b: Cell) -> bool:
    """Whether one typo in one word turns one value into the other."""
    if a.numbers != b.numbers or conflict(a, b):
        return False
    words = _changed_word(a, b)
    if words is None:
        return _mistyped(a.identity, b.identity) and a.labels == b.labels
    # In a long value the other words agree, so the mistyped word may be one letter shorter.
    padding = "~" if len(a.folded) >= 12 and len(words[0]) != len(words[1]) else ""
    return _mistyped(padding + words[0], padding + words[1])


def typo_terms(text: str, length: int) -> tuple[str, str]:
    """Index terms for a text's start and end. One edit leaves at least one of the two as it was."""
    half = (length - 1) // 2
    return f"{length}<{text[:half]}", f"{length}>{text[len(text) - half :]}"


def typo_probes(text: str) -> list[str]:
    """The terms to look up in order to find every indexed text that is one edit from this one."""
    lengths = range(max(len(text) - 1, 4), len(text) + 2)
    return [term for length in lengths for term in typo_terms(text, length)]


def look_alike(a: Cell, b: Cell) -> bool:
    """Whether they differ in one word only, by a little more than a typo or by a contrast such as "West".

    Austria and Australia do, as do Virginia and West Virginia, and UK and Ukraine. Dept and Department do
    not, if there are other words beside them. A few letters look like any name whose initials they are not.
    """
    code, name = sorted((a, b), key=lambda cell: len(cell.identity))
    if len(code.identity) <= 3 and initials(name) and code.identity not in name.folded.split():
        return not (code.identity.startswith(initials(name)) or initials(name).startswith(code.identity))
    ours, theirs = set(a.folded.split()), set(b.folded.split())
    if len(ours ^ theirs) == 1 and (ours ^ theirs) <= _CONTRASTS.keys():
        return True
    words = _changed_word(a, b)
    if words is None or is_typo(a, b):
        return False
    short, long = sorted(words, key=len)
    alone = " " not in a.folded
    # An abbreviation saves at least two letters, so XL is not short for XXL.
    saved = len(long) - len(short)
    if short[0] == long[0] and _is_subsequence(short, long) and saved > (1 if len(short) <= 3 else 2):
        return alone
    return len(long) <= 2 or OSA.normalized_similarity(short, long) >= 0.5
