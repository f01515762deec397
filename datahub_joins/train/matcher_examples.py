"""Matching tasks made from lists of names: some names are respelled, and some give way to other things."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import methodcaller
from typing import NamedTuple

from datahub_joins.matching.differences import LEGAL_FORMS
from datahub_joins.matching.spelling import TOUCHING_KEYS, read_cell

Rewrite = Callable[[str], str]

_ALIKE_SOUNDS = "c-k ph-f y-i th-t s-z u-ou w-v j-y sh-ch e-a o-u ll-l k-qu".split()
_SOUNDS = [swap for pair in _ALIKE_SOUNDS for swap in (pair.split("-"), pair.split("-")[::-1])]
_ENDINGS = ("a", "e", "o", "i", "s", "n", "", "", "ia", "an", "ine", "son")
_NUMBERED = ("{1} - {0}", "{1}. {0}", "{0} #{1}", "{0} {1}", "{0} ({1}-{2})", "{1} {0} ({2})")
"""Ways in which a list puts numbers of its own, such as an account's, around each name."""
_WEIGHT = 0.6
"""Against 1 for a labelled task."""


@dataclass(frozen=True)
class Task:
    source: str
    """The labelled task that this one is taken from, as `set/task`, or "generated"."""
    left: list[str]
    right: list[str]
    truth: set[tuple[str, str]]
    weight: float = 1.0


def some(values: Sequence[str], most: int, rng: random.Random) -> list[str]:
    return rng.sample(values, min(most, len(values)))


def mistype(word: str, rng: random.Random) -> str:
    """One of PolyJoin's four typos: a neighbouring key instead or as well, a lost or a doubled character."""
    at = rng.randrange(len(word))
    neighbour = rng.choice(TOUCHING_KEYS.get(word[at].lower(), word[at]))
    return word[:at] + rng.choice((neighbour, word[at] + neighbour, "", word[at] * 2)) + word[at + 1 :]


def _misspelt(word: str, rng: random.Random) -> str:
    """A typo, two letters swapped, or an inner letter as it sounds."""
    if len(word) < 5:
        return word
    at = rng.randrange(1, len(word) - 2)
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    old, new = rng.choice([swap for swap in _SOUNDS if swap[0] in word[1:-1]] or _SOUNDS)
    return rng.choice(
        (
            *[word[0] + mistype(word[1:], rng)] * 4,
            swapped,
            word[0] + word[1:-1].replace(old, new, 1) + word[-1],
        )
    )


def _transliterated(word: str, rng: random.Random) -> str:
    """The word as another language might spell it."""
    for old, new in rng.sample(_SOUNDS, 6):
        word = word.replace(old, new, 1)
    return word.rstrip("aeiouy") + rng.choice(("a", "e", "ia", "o", "")) if len(word) > 4 else word


def _abbreviated(word: str, rng: random.Random) -> str:
    """Cut short as in `N.` and `Corp.`, or contracted as in `Mt.`, `Dept.` and `Blvd.`."""
    consonants = word[0] + "".join(char for char in word[1:] if char not in "aeiou")
    forms = word[:1], word[:3], word[:4], word[0] + word[-1], word[:3] + word[-1], consonants[:4]
    short = rng.choice([form for form in forms if len(form) < len(word) - 1] or [word[:1]])
    return short + rng.choice((".", ".", ".", ""))


def _code(value: str, rng: random.Random) -> str:
    words = value.split()
    letters = "".join(words)
    consonants = letters[0] + "".join(char for char in letters[1:] if char not in "aeiou")
    scattered = letters[0] + "".join(letters[at] for at in sorted(rng.sample(range(1, len(letters)), 2)))
    by_words = words[0][: 4 - min(len(words), 3)] + "".join(word[0] for word in words[1:])
    return rng.choice((letters, letters, by_words, by_words, consonants, scattered))[:3]


def _in_one_word(change: Rewrite, rng: random.Random, place: int | None = None) -> Rewrite:
    def rewrite(value: str) -> str:
        words = value.split()
        at = rng.randrange(len(words)) if place is None else place
        words[at] = change(words[at])
        return " ".join(words)

    return rewrite


def _initials(value: str) -> str:
    words = [word for word in value.split() if word not in ("of", "the", "and")]
    return "".join(word[0] for word in words) if len(words) > 1 else value


def _respellings(words: Sequence[str], rng: random.Random) -> list[Rewrite]:
    """Changes that keep a name's meaning, however few of a list's names they touch."""
    form = rng.choice(LEGAL_FORMS)
    typo = _in_one_word(lambda word: _misspelt(word, rng), rng, rng.choice((None, None, 0, -1)))
    abbreviate = _in_one_word(lambda word: _abbreviated(word, rng), rng)
    return [
        *[typo] * 4,
        lambda value: f"{value}{rng.choice(('', '', ','))} {rng.choice(LEGAL_FORMS)}",
        lambda value: f"{value} {form}",
        lambda value: rng.choice((f"the {value}", f"{value}, the", f"{value} ({rng.choice(words)})")),
        lambda value: ", ".join(value.rsplit(" ", 1)[::-1]),
        lambda value: _initials(value) + rng.choice(("", "", "", rng.choice("acu"))),
        *[lambda value: abbreviate(value) if " " in value else value] * 2,
    ]


def _habits(values: Sequence[str], words: Sequence[str], rng: random.Random) -> list[Rewrite]:
    """Changes that keep the meaning when a list makes them wherever it can."""
    word, few, (old, new) = rng.choice(words), some(words, 3, rng), rng.choice(_SOUNDS)
    ending, [(usual, _)] = rng.choice("sae"), Counter(" ".join(values).split()).most_common(1)
    odd, numbered = rng.random() < 0.5, rng.choice(_NUMBERED)
    return [
        lambda value: f"{value} {word}",
        lambda value: f"{value} {word if rng.random() < 0.85 else rng.choice(few)}",
        lambda value: f"{word}{' of' * odd} {value}",
        lambda value: f"{value}, {rng.choice(few)}",
        lambda value: value + ending,
        *[lambda value: numbered.format(value, *rng.sample(range(1, 3_000), 2))] * 2,
        lambda value: value.replace(" ", f" {rng.choice(words)[0]}. ", 1),
        lambda value: ", ".join(value.rsplit(" ", 1)[::-1]),
        lambda value: f"{value} {rng.choice(LEGAL_FORMS)}",
        lambda value: value.replace(usual, word if odd else usual[:3]),
        lambda value: value[0] + value[1:-1].replace(old, new) + value[-1],
    ]


def _blurring_habits(rng: random.Random) -> list[Rewrite]:
    """Habits that change so much that a name can no longer be told from one that is much like it."""
    width = rng.randint(5, 14)
    return [
        lambda value: value[:width].strip(),
        lambda value: " ".join(_transliterated(each, rng) for each in value.split()),
        lambda value: _code(value, rng),
    ]


class _OtherThings(NamedTuple):
    """Changes that make a name mean something else."""

    alike: list[Rewrite]
    """The same for each name. They are a habit if all names get them."""
    unlike: list[Rewrite]
    """They name other things even then."""
    accidental: list[Rewrite]
    """Near misses, which chance makes of only a few names."""


def _other_things(words: Sequence[str], rng: random.Random) -> _OtherThings:
    word, ending, place = rng.choice(words), rng.choice(_ENDINGS[:6]), rng.choice((0, 0, -1))

    def ended(word: str, ending: str) -> str:
        return (word[:-1] if word[-1] in "aeiou" else word) + ending if len(word) > 3 else word

    return _OtherThings(
        [
            *[lambda value: f"{value} {word}"] * 2,
            lambda value: f"{word} {value}",
            *[_in_one_word(lambda each: ended(each, ending), rng, place)] * 2,
        ],
        [lambda value: f"{value} {rng.choice(words)}", _in_one_word(lambda _: rng.choice(words), rng)],
        [
            _in_one_word(lambda each: ended(each, rng.choice(_ENDINGS)), rng),
            _in_one_word(lambda each: rng.choice("bcdfghklmnprstvwz") + each[rng.randrange(2) :], rng),
            _in_one_word(lambda each: each[:3] + rng.choice(words)[:2] + each[4:], rng),
        ],
    )


def _compounds(values: Sequence[str], words: Sequence[str], rng: random.Random) -> list[tuple[str, str]]:
    """Pairs of different things, one of which is built on a third name, as `New Guinea` is on `Guinea`."""
    pairs = []
    for value in some(values, rng.choice((1, 1, 3)), rng):
        word, other = rng.choice(words), rng.choice(words)
        kinds = [
            *[(word, f"{word} {value}")] * 2,
            (word, f"{value} ({word} {other})"),
            (f"{word} {other}", f"{word} {value}"),
            (f"{word}{rng.choice((' ', ' and ', '/'))}{value}", word),
        ]
        pairs.append(rng.choice(kinds))
    return pairs


def _with_leftovers(values: Sequence[str], words: Sequence[str], rng: random.Random) -> Task:
    """Two lists that are spelled alike but for a few names, so that no habit tells what those few are."""
    values = some(values, rng.choice((8, 20, 40, 80)), rng)
    respellings, others = _respellings(words, rng), [*chain(*_other_things(words, rng))]
    replaced, respelled = rng.choice((0, 1, 1, 2, 3)), rng.choice((0, 0, 1, 2, 5))
    left = [rng.choice(others)(value) for value in values[:replaced]]
    truth = {(rng.choice(respellings)(value), value) for value in values[replaced : replaced + respelled]}
    left += [*sorted(spelling for spelling, _ in truth), *values[replaced + respelled :]]
    return _finished(left[: rng.choice((len(left), 10 + len(left) // 2))], values, truth, words, rng)


def _beneath_a_habit(values: Sequence[str], words: Sequence[str], rng: random.Random) -> Task:
    """One list writes every name in its own way, and a few of its names are also respelled or are other things."""
    values = some(values, rng.choice((12, 25, 50, 100)), rng)
    word, habit = rng.choice(words), rng.choice(_habits(values, words, rng))
    if rng.random() < 0.4:
        values = [f"{value} {word}" for value in values]
        habit = methodcaller("replace", word, _abbreviated(word, rng))
    others, respellings = [*chain(*_other_things(words, rng))], _respellings(words, rng)
    others = rng.choice((others, [rng.choice(others)]))
    replaced, respelled = (round(rng.choice((0, 0.04, 0.1, 0.2)) * len(values)) for _ in range(2))
    same = values[replaced:]
    spellings = [*(rng.choice(respellings)(value) for value in same[:respelled]), *same[respelled:]]
    truth = set(zip(map(habit, spellings), same, strict=True))
    left = [*(habit(rng.choice(others)(value)) for value in values[:replaced]), *sorted(a for a, _ in truth)]
    return _finished(left, values, truth, words, rng)


def _finished(
    left: list[str], right: list[str], truth: set[tuple[str, str]], words: Sequence[str], rng: random.Random
) -> Task:
    """At times with compound names, and at times with the changed list on the right."""
    compounds = _compounds(right, words, rng) if rng.random() < 0.25 else []
    left, right = [*left, *(a for a, _ in compounds)], [*right, *(b for _, b in compounds)]
    if rng.random() < 0.3:
        return Task("generated", right, left, {(b, a) for a, b in truth}, _WEIGHT)
    return Task("generated", left, right, truth, _WEIGHT)


def _with_habits(values: Sequence[str], words: Sequence[str], rng: random.Random) -> Task:
    """Two lists of which one respells a share of the names, or all in one way, or has other things for some."""
    values = some(values, rng.choice((2, 6, 12, 25, 50, 50, 150)), rng)
    respellings, (alike, unlike, accidental) = _respellings(words, rng), _other_things(words, rng)
    habits = _habits(values, words, rng) + _blurring_habits(rng)
    habit = rng.choice(habits) if len(values) > 5 and rng.random() < 0.3 else str
    respellings = rng.choice((respellings, [rng.choice(respellings)]))
    respelled = rng.choice((0, 0, 0.05, 0.15, 0.5, 1) if habit is str else (0, 0, 0.1))
    replaced = rng.choice((0, 0.05, 0.05, 0.1, 0.2, 0.35, 0.6)) if habit is str else 0
    others = alike + unlike + (accidental if replaced <= 0.1 else [])
    others = rng.choice((others, *[[rng.choice(others)]] * 2))
    if habit is str and rng.random() < 0.05:
        others, replaced = unlike[:1], 1
    only_left, only_right = rng.choice((0, 0.1, 0.4)), rng.choice((0, 0.1, 0.6))
    twice = rng.choice((0, 0, 0, 0.5, 1))
    left, right, truth = [], [], set()
    for value in values:
        if rng.random() >= only_left:
            right.append(value)
        if rng.random() < only_right:
            continue
        other = rng.random() < replaced
        spelling = habit(value)
        if other or rng.random() < respelled:
            spelling = rng.choice(others if other else respellings)(spelling)
        left += [spelling, value] if habit is str and rng.random() < twice / (1 + 3 * other) else [spelling]
        truth |= set() if other else {(spelling, value)}
    return _finished(left, right, truth, words, rng)


def name_lists(columns: Iterable[Iterable[str | None]]) -> list[list[str]]:
    """The distinct names of those columns that hold enough of them."""
    found: dict[str, list[str]] = {}
    for column in columns:
        cells = {read_cell(value.strip().lower()) for value in column if value}
        names = sorted(
            cell.text for cell in cells if not cell.code and len(cell.identity) > 3 and len(cell.text) < 50
        )
        if len(names) >= max(12, 0.8 * len(cells)):
            found[names[0]] = names
    return list(found.values())


def generated_tasks(lists: Sequence[Sequence[str]], count: int, rng: random.Random) -> Iterator[Task]:
    words = sorted(
        {w for names in lists for name in names for w in name.split() if w.isalpha() and len(w) > 3}
    )
    for at in range(count if words else 0):
        yield rng.choices((_with_habits, _with_leftovers, _beneath_a_habit), (3, 3, 1))[0](
            lists[at % len(lists)], words, rng
        )
