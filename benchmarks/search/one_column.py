"""P@10 of single-column search on FREYJA's lake: python -m benchmarks search one_column DATA"""

import csv
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks.harness.product import run


def rows_of(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def main(folder: Path) -> None:
    truth = defaultdict(set)
    for table, column, *answer in rows_of(folder / "truth.csv"):
        truth[table, column].add(tuple(answer))
    ignored = set(map(tuple, rows_of(folder / "ignore.csv")))
    with tempfile.TemporaryDirectory() as scratch:
        store, queries = Path(scratch) / "store", Path(scratch) / "queries.jsonl"
        queries.write_text("".join(json.dumps({"table": t, "columns": [c]}) + "\n" for t, c in truth))
        run("scan", folder / "lake", "--no-semantic", "--store", store)
        for method in ("best", "exact", "freyja"):
            options = ("-k", 10 + len(ignored), "--method", method, "--format", "json", "--store", store)
            precisions = []
            for answers, line in zip(
                truth.values(), run("search", "--queries", queries, *options).splitlines(), strict=True
            ):
                ranked = [(join["right"]["table"], *join["right"]["columns"]) for join in json.loads(line)]
                precisions.append(
                    len(answers.intersection([key for key in ranked if key not in ignored][:10])) / 10
                )
            print(f"--method {method}: P@10 {mean(precisions):.3f} over {len(precisions)} queries")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "search/freyja")
