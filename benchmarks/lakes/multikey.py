"""PolyJoin's benchmark (its section 4 and appendix A), built from base tables, with decoys."""

import csv
import itertools
import random
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from datahub_joins.train.matcher_examples import mistype

ROWS, PARTITIONS, QUERIES, DECOYS = 50, 3, 5, 10
SIZES = range(ROWS // 10, ROWS + 1, ROWS // 10)
NOISE = 0.9
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_SYNONYMS = {
    "name": "title",
    "id": "key",
    "date": "day",
    "city": "town",
    "address": "location",
    "type": "kind",
}

Columns = dict[str, list[str]]
Cut = tuple[Columns, int, tuple[bool, bool]]
"""A partition's columns, how many of its rows to take, and whether the names and the cells get noise."""
Queries = list[tuple[dict, set[str]]]
"""Each query with the names of its gold tables."""


def _noisy_name(name: str, table: str, rng: random.Random) -> str:
    words = re.findall(r"[A-Za-z0-9]+", name) or ["column"]
    return rng.choice(
        [
            f"{table}_{name}",
            "_".join(word[: max(1, round(len(word) * rng.uniform(0.25, 0.5)))] for word in words),
            "_".join(word[0] + re.sub("[aeiouAEIOU]", "", word[1:]) for word in words),
            "_".join(_SYNONYMS.get(word.lower(), word) for word in words),
            "".join(word[0] for word in words),
        ]
    )


def _noise_for(cells: list[str], rng: random.Random) -> Callable[[str], str]:
    filled = [cell for cell in cells if cell]
    if not filled or not all(map(_NUMBER.fullmatch, filled)):
        return lambda cell: mistype(cell, rng)
    numbers = [float(cell) for cell in filled]
    mean, spread = statistics.fmean(numbers), statistics.pstdev(numbers)

    def changed(cell: str) -> str:
        if rng.random() < 0.5:
            digits = len(cell.lstrip("-0.").replace(".", "").rstrip("0"))
            return f"{float(cell):.{max(digits - 1, 1)}e}".replace("e+0", "e").replace("e-0", "e-")
        drawn = rng.gauss(mean * rng.uniform(0.9, 1.1), spread * rng.uniform(0.9, 1.1))
        return f"{drawn:.{len(cell.partition('.')[2])}f}"

    return changed


def _write(
    path: Path, columns: Columns, key: list[str], rows: int, noise: tuple[bool, bool], rng: random.Random
) -> list[str]:
    """Write a random cut of a partition. Returns what its key columns are called there."""
    chosen = rng.sample(range(ROWS), rows)
    kept = [name for name in columns if name in key or rng.random() < 0.75]
    rng.shuffle(kept)
    header: dict[str, str] = {}
    body = []
    for name in kept:
        label = (_noisy_name(name, path.stem, rng) if noise[0] else name).strip()
        while label.lower() in map(str.lower, header.values()):
            label += "_"
        header[name] = label
        change = _noise_for(columns[name], rng)
        cells = (columns[name][row] for row in chosen)
        body.append([change(cell) if noise[1] and cell and rng.random() < NOISE else cell for cell in cells])
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.values(), *zip(*body, strict=True)])
    return [header[name] for name in key]


def _rotated(columns: Columns, key: list[str], rng: random.Random) -> Columns:
    """A decoy: each column keeps its values, and no row stays whole."""
    order = [*key, *(name for name in columns if name not in key)]
    shifts = dict(zip(order, rng.sample(range(ROWS), len(order)), strict=True))
    return {name: cells[shifts[name] :] + cells[: shifts[name]] for name, cells in columns.items()}


def _fill(folder: Path, key: list[str], cuts: list[Cut], rng: random.Random) -> Queries:
    """Write a partition's tables, its queries and its decoys."""

    def fresh(part: str) -> Path:
        (folder / part).mkdir(parents=True, exist_ok=True)
        return folder / part / f"t{rng.getrandbits(48):012x}.csv"

    rng.shuffle(cuts)
    gold, queries = set(), []
    for columns, size, noise in cuts[QUERIES:]:
        _write(path := fresh("lake"), columns, key, size, noise, rng)
        gold.add(path.stem)
    for columns, size, noise in cuts[:QUERIES]:
        labels = _write(path := fresh("queries"), columns, key, size, noise, rng)
        queries.append(({"table": str(path), "columns": labels}, gold))
    for columns, size, noise in rng.sample(cuts, DECOYS):
        rotated = _rotated(columns, key, rng)
        _write(fresh("lake"), rotated, key, size, noise, rng)
    return queries


def build(bases: list[Path], width: int, folder: Path, seed: int) -> Queries:
    """Fill `folder/lake` and `folder/queries`."""
    rng, queries = random.Random(seed), []
    for base in bases:
        with base.open(newline="", encoding="utf-8") as file:
            names, *rows = csv.reader(file)
        key = sorted(names, key=lambda name: -len({row[names.index(name)] for row in rows}))[:width]
        drawn = rng.sample(rows, ROWS * PARTITIONS)
        for start in range(0, len(drawn), ROWS):
            columns = _columns(names, drawn[start : start + ROWS])
            cuts = [(columns, size, (a, b)) for size in SIZES for a in (False, True) for b in (False, True)]
            queries += _fill(folder, key, cuts, rng)
    return queries


def build_aliased(tables: dict[tuple[str, ...], list[dict]], folder: Path, seed: int) -> Queries:
    """The same, but no cell is mistyped: each table has its keys in one of their real spellings.

    Its other columns are numbers of its own, as those of a table from another publisher would be.
    """
    rng, queries = random.Random(seed), []
    for header, rows in tables.items():
        drawn = rng.sample(rows, ROWS * PARTITIONS)
        for start in range(0, len(drawn), ROWS):
            cuts = []
            for size, renamed in itertools.product(SIZES, (False, True, False, True)):
                spelling = rng.choice(sorted(drawn[0]))
                body = [
                    (*row[spelling], f"{rng.uniform(0, 1000):.2f}") for row in drawn[start : start + ROWS]
                ]
                cuts.append((_columns((*header, "amount"), body), size, (renamed, False)))
            queries += _fill(folder, list(header), cuts, rng)
    return queries


def _columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Columns:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
