"""Small tables of invented names."""

import csv
from random import Random

_SYLLABLES = ["ka", "lo", "mir", "ten", "sa", "vor", "ul", "bre", "dan", "ith", "go", "pel"]


def invented_columns(seed, rows=40):
    random = Random(seed)

    def word():
        return "".join(random.choices(_SYLLABLES, k=3))

    return {
        "town": [word() for _ in range(rows)],
        "owner_name": [f"{word()} {word()}" for _ in range(rows)],
        f"count_{seed}": [str(random.randrange(1000)) for _ in range(rows)],
        "founded": [str(random.randrange(1900, 2000)) for _ in range(rows)],
    }


def write_lake(folder, tables):
    folder.mkdir()
    for seed in range(tables):
        columns = invented_columns(seed)
        with (folder / f"t{seed}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return str(folder)
