"""The row matcher's training tasks: labelled files, harder subsets of them, and generated ones."""

import csv
import gzip
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datahub_joins.matching.nearest import gram_vectors, nearest_sparse
from datahub_joins.matching.spelling import read_cell
from datahub_joins.train.matcher_examples import Task, generated_tasks, name_lists, some

_LABELLED_SETS = ("autofj", "autojoin", "countries", "magellan")
PARTLY_LABELLED = ("beeradvo_ratebeer", "itunes_amazon")
_MOST_LEFT, _MOST_RIGHT = 600, 7_000
_WITH_DUPLICATES = ("autojoin/", "magellan/")
_GENERATED, _OVERLAPPING = 6_000, 20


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


def _labelled(files: LabelledFiles, rng: random.Random) -> Task:
    """The task of the first key column, or of the whole key where one side has it in one cell."""
    whole = len(files.columns[0]) != len(files.columns[1])
    left, right = ([" ".join(key) if whole else key[0] for key in keys] for keys in files.keys)
    truth = {(left[a], right[b]) for a, b in files.matches}
    asked = some(sorted(set(left) - {""}), _MOST_LEFT, rng)
    partners = {b for a, b in truth if a in asked}
    others = some(sorted(set(right) - partners - {""}), _MOST_RIGHT, rng)
    return Task(files.name, asked, sorted({*partners, *others} - {""}), truth, 2.0)


def subsets(task: Task, rng: random.Random) -> Iterator[Task]:
    """Subsets that are more like users' files: smaller, and with fewer values that have a partner."""

    def subset(left: list[str], keep: float, others: int, copies: int, weight: float) -> Task:
        asked = set(left)
        partners = sorted({b for a, b in task.truth if a in asked} & set(task.right))
        rest = some(sorted(set(task.right) - set(partners)), others, rng)
        right = [value for value in partners if rng.random() < keep] + rest
        return Task(task.source, left + rest[:copies], right, task.truth, weight)

    yield subset(some(task.left, 150, rng), 0.4, _MOST_RIGHT, 0, 0.4)
    # Two nearly complete lists of the same things, most of them spelled alike.
    for size in (10, 25, 40, 60):
        copies = rng.choice((30, 100, 200))
        yield subset(
            some(task.left, size, rng), rng.uniform(0.6, 1), copies + rng.randint(0, 50), copies, 0.8
        )
    yield subset(some(task.left, 100, rng), 0.9, 15, 0, 0.5)
    for size in (1, 2, 3, 5, 8, 15):
        yield subset(some(task.left, size, rng), rng.random(), size + 1, rng.randint(0, size), 1.0)
    if not task.source.startswith(_WITH_DUPLICATES):
        # The values of a clean list are each other's hardest non-matches.
        values = some(task.right, len(task.right), rng)
        yield Task(task.source, values[:80] + values[80 : 80 + rng.choice((0, 200))], values[80:], set(), 0.4)
        twins = _twins(values)
        yield from (_overlapping(task, twins, rng) for _ in range(_OVERLAPPING))


def _twins(values: list[str]) -> list[tuple[str, str]]:
    """Some values, each with the one that is spelled most like it. The closer half."""
    grams = gram_vectors([read_cell(value).folded for value in values])
    at, found = nearest_sparse(grams[:_MOST_LEFT], grams, 2)
    order = np.argsort(-(grams[at] * grams[found]).sum(axis=1), kind="stable")
    twins = [(values[a], values[b]) for a, b in zip(at[order], found[order], strict=True) if a != b]
    return twins[: len(twins) // 2]


def _overlapping(task: Task, twins: list[tuple[str, str]], rng: random.Random) -> Task:
    """Two lists that share values and respell a few, and whose other leftovers resemble each other."""
    shared, size = some(task.right, rng.choice((0, 8, 20, 50, 150)), rng), rng.choice((1, 1, 2, 4, 10))
    apart = dict(rng.sample(twins, min(size, len(twins))))
    respelled = some(task.left, rng.choice((0, 0, size, 3 * size)), rng)
    partners = {b for a, b in task.truth if a in respelled} & set(task.right)
    right = {*shared, *apart.values(), *partners, *some(task.right, rng.choice((0, 2, 30)), rng)}
    return Task(task.source, [*shared, *apart, *respelled], sorted(right - apart.keys()), task.truth)


def training_tasks(data: Path) -> Iterator[Task]:
    """From a folder that holds `fuzzy/` and `described/`."""
    rng = random.Random(0)
    for name in _LABELLED_SETS:
        for keys in sorted((data / "fuzzy" / name).glob("*/keys.txt")):
            if keys.parent.name not in PARTLY_LABELLED:
                task = _labelled(LabelledFiles.read(keys.parent), rng)
                yield task
                yield from subsets(task, rng)
    with gzip.open(data / "described" / "columns.jsonl.gz", "rt", encoding="utf-8") as lines:
        lists = name_lists(column for line in lines for column in zip(*json.loads(line)["rows"], strict=True))
    yield from generated_tasks(lists, min(_GENERATED, 40 * len(lists)), rng)
