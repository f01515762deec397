"""PolyJoin's benchmark (its section 4 and appendix A), built from base tables, with decoys."""

import csv
import random
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from datahub_joins.train.matcher_examples import mistype

ROWS, PARTITIONS, QUERIES, DECOYS = 50, 3, 5, 10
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


def build(bases: list[Path], width: int, folder: Path, seed: int) -> list[tuple[dict, set[str]]]:
    """Fill `folder/lake` and `folder/queries`. Returns each query with the names of its gold tables."""
    rng = random.Random(seed)
    for part in ("lake", "queries"):
        (folder / part).mkdir(parents=True)
    queries = []

    def fresh(part: str) -> Path:
        return folder / part / f"t{rng.getrandbits(48):012x}.csv"

    for base in bases:
        with base.open(newline="", encoding="utf-8") as file:
            names, *rows = csv.reader(file)
        key = sorted(names, key=lambda name: -len({row[names.index(name)] for row in rows}))[:width]
        drawn = rng.sample(rows, ROWS * PARTITIONS)
        for start in range(0, len(drawn), ROWS):
            columns = {
                name: [row[at] for row in drawn[start : start + ROWS]] for at, name in enumerate(names)
            }
            cuts = [
                (ROWS * size // 10, (a, b))
                for size in range(1, 11)
                for a in (False, True)
                for b in (False, True)
            ]
            rng.shuffle(cuts)
            gold = set()
            for size, noise in cuts[QUERIES:]:
                _write(path := fresh("lake"), columns, key, size, noise, rng)
                gold.add(path.stem)
            for size, noise in cuts[:QUERIES]:
                labels = _write(path := fresh("queries"), columns, key, size, noise, rng)
                queries.append(({"table": str(path), "columns": labels}, gold))
            for size, noise in rng.sample(cuts, DECOYS):
                order = [*key, *(name for name in names if name not in key)]
                shifts = dict(zip(order, rng.sample(range(ROWS), len(order)), strict=True))
                rotated = {
                    name: cells[shifts[name] :] + cells[: shifts[name]] for name, cells in columns.items()
                }
                _write(fresh("lake"), rotated, key, size, noise, rng)
    return queries
