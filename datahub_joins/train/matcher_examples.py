"""Training tasks for the row matcher: labelled ones, harder subsets of them, and generated ones."""

import csv
import gzip
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from datahub_joins.matching.spelling import TOUCHING_KEYS, read_cell

_LABELLED_SETS = ("autofj", "autojoin", "countries", "magellan")
PARTLY_LABELLED = ("beeradvo_ratebeer", "itunes_amazon")
_MOST_LEFT, _MOST_RIGHT = 600, 7_000
_STYLES = 7
_ALIKE_SOUNDS = "c-k ph-f y-i th-t s-z u-ou w-v j-y sh-ch e-a o-u ll-l k-qu".split()
_SOUNDS = [swap for pair in _ALIKE_SOUNDS for swap in (pair.split("-"), pair.split("-")[::-1])]
_SUFFIXES = ("inc", "ltd", "co.", "(the)", "county", "city", "group", "(old)", "total", "*", "region")


@dataclass(frozen=True)
class Task:
    source: str
    """The labelled task that this one is taken from, as `set/task`, or "generated"."""
    left: list[str]
    right: list[str]
    truth: set[tuple[str, str]]
    weight: float = 1.0


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class LabelledFiles:
    """A folder with left.csv, right.csv, matches.csv and keys.txt, with the cleaner list as the right side."""

    name: str
    files: tuple[Path, Path]
    columns: tuple[list[str], list[str]]
    keys: tuple[list[tuple[str, ...]], list[tuple[str, ...]]]
    """Each row's key, lower-cased."""
    matches: set[tuple[int, int]]

    @classmethod
    def read(cls, folder: Path) -> "LabelledFiles":
        a, b = ("right", "left") if folder.parent.name == "autofj" else ("left", "right")
        lines = (folder / "keys.txt").read_text("utf-8").splitlines()
        columns = {side: line.split("|") for side, line in zip(("left", "right"), lines, strict=True)}
        keys = {
            side: [tuple(row[c].strip().lower() for c in names) for row in _rows(folder / f"{side}.csv")]
            for side, names in columns.items()
        }
        return cls(
            f"{folder.parent.name}/{folder.name}",
            (folder / f"{a}.csv", folder / f"{b}.csv"),
            (columns[a], columns[b]),
            (keys[a], keys[b]),
            {(int(row[f"{a}_row"]), int(row[f"{b}_row"])) for row in _rows(folder / "matches.csv")},
        )


def _sample(values: Sequence[str], most: int, rng: random.Random) -> list[str]:
    return rng.sample(values, min(most, len(values)))


def _labelled(files: LabelledFiles, rng: random.Random) -> Task:
    """The task of the first key column, or of the whole key where one side has it in one cell."""
    whole = len(files.columns[0]) != len(files.columns[1])
    left, right = ([" ".join(key) if whole else key[0] for key in keys] for keys in files.keys)
    truth = {(left[a], right[b]) for a, b in files.matches}
    asked = _sample(sorted(set(left) - {""}), _MOST_LEFT, rng)
    partners = {b for a, b in truth if a in asked}
    others = _sample(sorted(set(right) - partners - {""}), _MOST_RIGHT, rng)
    return Task(files.name, asked, sorted({*partners, *others} - {""}), truth)


def _subsets(task: Task, rng: random.Random) -> Iterator[Task]:
    """Subsets that are more like users' files: smaller, and with fewer values that have a partner."""

    def subset(left: list[str], keep: float, others: int, copies: int, weight: float) -> Task:
        asked = set(left)
        partners = sorted({b for a, b in task.truth if a in asked} & set(task.right))
        rest = _sample(sorted(set(task.right) - set(partners)), others, rng)
        right = [value for value in partners if rng.random() < keep] + rest
        return Task(task.source, left + rest[:copies], right, task.truth, weight)

    yield subset(_sample(task.left, 150, rng), 0.4, _MOST_RIGHT, 0, 0.4)
    yield subset(_sample(task.left, 60, rng), 0.8, 200, 180, 0.6)
    yield subset(_sample(task.left, 100, rng), 0.9, 15, 0, 0.5)
    for size in (1, 2, 3, 5, 8, 15):
        yield subset(_sample(task.left, size, rng), rng.random(), size + 1, rng.randint(0, size), 1.0)
    if task.source.startswith("autofj/"):
        # Its reference tables hold no duplicates, so their values are each other's hardest non-matches.
        values = _sample(task.right, len(task.right), rng)
        yield Task(task.source, values[:80] + values[80 : 80 + rng.choice((0, 200))], values[80:], set(), 0.4)


def mistype(word: str, rng: random.Random) -> str:
    """One of PolyJoin's four typos: a neighbouring key instead or as well, a lost or a doubled character."""
    at = rng.randrange(len(word))
    neighbour = rng.choice(TOUCHING_KEYS.get(word[at].lower(), word[at]))
    return word[:at] + rng.choice((neighbour, word[at] + neighbour, "", word[at] * 2)) + word[at + 1 :]


def _transliterated(word: str, rng: random.Random) -> str:
    """The word as another language might spell it."""
    for old, new in rng.sample(_SOUNDS, 8):
        word = word.replace(old, new, 1)
    return word.rstrip("aeiouy") + rng.choice(("a", "e", "ia", "o", "")) if len(word) > 4 else word


def _code(words: Sequence[str], rng: random.Random) -> str:
    letters = "".join(words)
    consonants = letters[0] + "".join(char for char in letters[1:] if char not in "aeiou")
    return rng.choice((letters, letters, consonants, letters[:2] + consonants[2:]))[: rng.choice((3, 3, 4))]


def _respell(value: str, style: int, rng: random.Random) -> str:
    words = value.split()
    at = rng.randrange(len(words))
    styles = [
        f"{value} {rng.choice(_SUFFIXES)}",
        " ".join(mistype(word, rng) if len(word) > 3 else word for word in words),
        " ".join(_transliterated(word, rng) for word in words),
        _code(words, rng),
    ]
    if len(words) > 1:
        initials = "".join(word[0] for word in words if word not in ("of", "the", "and"))
        styles += [
            initials + rng.choice(("", "", rng.choice("acu"))),
            f"{words[-1]}, {' '.join(words[:-1])}",
            " ".join([*words[:at], words[at][: rng.choice((1, 3, 4))] + ".", *words[at + 1 :]]),
        ]
    else:
        styles += [value[: rng.choice((4, 5))], f"the {value}", mistype(value, rng)]
    return styles[style]


def _name_columns(described: Path) -> list[list[str]]:
    found: dict[str, list[str]] = {}
    with gzip.open(described, "rt", encoding="utf-8") as lines:
        for line in lines:
            for column in zip(*json.loads(line)["rows"], strict=True):
                cells = {read_cell(value.strip().lower()) for value in column if value}
                names = sorted(cell.text for cell in cells if not cell.code and 3 < len(cell.text) < 50)
                if len(names) >= max(12, 0.8 * len(cells)):
                    found[names[0]] = names
    return list(found.values())


def _generated(values: list[str], rng: random.Random) -> Task:
    values = _sample(values, rng.choice((6, 12, 50, 50)), rng)
    unmatched = rng.randint(0, len(values) // 2)
    right = values[unmatched:]
    style = rng.choice((None, rng.randrange(_STYLES), rng.randrange(_STYLES)))
    rate = rng.choice((0, 0.2, 0.5, 1))
    left, truth = [], set()
    for value in values[: rng.choice((len(values), len(values), unmatched + 2))]:
        changed = rng.random() < rate
        spelling = (
            _respell(value, rng.randrange(_STYLES) if style is None else style, rng) if changed else value
        )
        left += [spelling, value] if style is None and rng.random() < 0.2 else [spelling]
        truth.add((spelling, value))
    if rng.random() < 0.3:
        return Task("generated", right, left, {(b, a) for a, b in truth}, 0.7)
    return Task("generated", left, right, truth, 0.7)


def training_tasks(data: Path) -> Iterator[Task]:
    """From a folder that holds `fuzzy/` and `described/`."""
    rng = random.Random(0)
    for name in _LABELLED_SETS:
        for keys in sorted((data / "fuzzy" / name).glob("*/keys.txt")):
            if keys.parent.name not in PARTLY_LABELLED:
                task = _labelled(LabelledFiles.read(keys.parent), rng)
                yield task
                yield from _subsets(task, rng)
    for values in _name_columns(data / "described" / "columns.jsonl.gz"):
        yield _generated(values, rng)
        yield _generated(values, rng)
