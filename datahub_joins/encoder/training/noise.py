"""Other ways to write a cell. None of them changes a number, since another number is another thing."""

import re
import string
from collections.abc import Callable, Sequence
from random import Random

_Change = Callable[[list[str], Random], list[str]]


def noisy_copy(cell: str, random: Random, qualifiers: Sequence[str] = ()) -> str:
    """One or two changes. `qualifiers` are words that could stand beside the cell, such as its column's."""
    words = cell.split()
    for _ in range(random.choice((1, 1, 2))):
        if qualifiers and random.random() < 0.25:
            words = _qualify(words, random.choice(qualifiers), random)
            continue
        for change in random.choices(list(_CHANGES), list(_CHANGES.values()), k=8):
            if (changed := change(words, random)) != words:
                words = changed
                break
    return " ".join(words)


def _change_word(words: list[str], random: Random, shortest: int, change: Callable[[str], str]) -> list[str]:
    places = [place for place, word in enumerate(words) if len(word) >= shortest and word.isalpha()]
    if not places:
        return words
    place = random.choice(places)
    return [*words[:place], *change(words[place]).split(), *words[place + 1 :]]


def _typo(words: list[str], random: Random) -> list[str]:
    def slip(word: str) -> str:
        at = random.randrange(1, len(word) - 1)
        head, this, after, tail = word[:at], word[at], word[at + 1], word[at + 2 :]
        other = random.choice("aeiouy" if this in "aeiouy" else string.ascii_lowercase)
        middles = (after, this, after + this, other + after, this + other + after, this + this + after)
        return head + random.choice(middles) + tail

    return _change_word(words, random, 4, slip)


def _shorten(words: list[str], random: Random) -> list[str]:
    def cut(word: str) -> str:
        if random.random() < 0.25:
            return word[0] + re.sub("[aeiou]", "", word[1:])
        return word[: random.choice((1, 3, 3, 4) if len(words) > 1 else (3, 4))] + random.choice((".", ""))

    return _change_word(words, random, 5, cut)


def _initials(words: list[str], random: Random) -> list[str]:
    if not 2 <= len(words) <= 6 or not all(word.isalpha() for word in words):
        return words
    kept = random.choice((0, 0, 1)) if len(words) > 2 else 0
    letters = [word[0] for word in words[: len(words) - kept] if word not in ("of", "the", "and", "for")]
    if len(letters) < 2:
        return words
    return [
        "".join(letters) if random.random() < 0.8 else ".".join(letters) + ".",
        *words[len(words) - kept :],
    ]


def _drop_word(words: list[str], random: Random) -> list[str]:
    return _change_word(words, random, 1, lambda word: "") if len(words) > 2 else words


def _invert(words: list[str], random: Random) -> list[str]:
    if len(words) < 2:
        return words
    at = random.randrange(1, len(words))
    return [*words[at:-1], words[-1] + random.choice((",", "")), *(word.rstrip(",") for word in words[:at])]


def _respace(words: list[str], random: Random) -> list[str]:
    text = " ".join(words)
    if random.random() < 0.5:
        return re.sub(r"(?<!\d)[^\w\s](?!\d)", random.choice(("", " ")), text).split() or words
    return re.sub(r"(?<=\D) (?=\D)", random.choice(("", "-", "_")), text, count=1).split()


def _qualify(words: list[str], qualifier: str, random: Random) -> list[str]:
    cell = " ".join(words)
    forms = (f"{cell} ({qualifier})", f"{cell} {qualifier}", f"{qualifier} of {cell}", f"{cell}, {qualifier}")
    return random.choice((*forms, f"the {cell}")).split()


_CHANGES: dict[_Change, int] = {_typo: 6, _shorten: 3, _initials: 2, _drop_word: 3, _invert: 2, _respace: 2}
