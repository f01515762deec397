"""A header that may be a value is withheld, so a benchmark's labels need the column's name in the store."""

import csv
from pathlib import Path

from product import run_json


def stored_names(lake: Path, store: Path) -> dict[tuple[str, str], str]:
    """Profile a folder of CSV files. By table and header, the names of the columns whose header is withheld."""
    names = {}
    for table in run_json("profile", lake, "--store", store)["tables"]:
        with (lake / f"{table['table']}.csv").open(
            encoding="utf-8-sig", errors="replace", newline=""
        ) as file:
            header = next(csv.reader(file))
        stored = {column["name"] for column in table["columns"]}
        for position, name in enumerate(header, 1):
            if name not in stored and f"field{position}" in stored:
                names[table["table"], name] = f"field{position}"
    return names
