"""Score references on the `keys` schemas, each with models that never saw it.

python -m datahub_joins.train.shipped DATA --out OUT --folds FOLDS
python benchmarks/references.py DATA FOLDS
"""

import csv
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from product import run_json

from datahub_joins.records.specs import Key
from datahub_joins.train.labels import read_labels, write_labels
from datahub_joins.train.scoring import calibration_error


def copy_labels(schemas: list[Path], work: Path, rename: Callable[[Path, Key], Key | None]) -> None:
    for name in ("truth.csv", "dropped.csv"):
        pairs = [
            (schema, pair)
            for schema in schemas
            if (schema / name).exists()
            for pair in read_labels(schema / name)
        ]
        renamed = [(rename(schema, left), rename(schema, right)) for schema, (left, right) in pairs]
        write_labels(work / name, [(left, right) for left, right in renamed if left and right])


def merged_lake(schemas: list[Path], work: Path) -> Path:
    for schema in schemas:
        shutil.copytree(schema / "lake", work / "lake" / schema.name)
    copy_labels(schemas, work, lambda schema, key: Key(f"{schema.name}/{key.table}", key.columns))
    return work


def without_names(schema: Path, work: Path) -> Path:
    (work / "lake").mkdir(parents=True)
    names = {}
    for path in (schema / "lake").iterdir():
        header, _, rows = path.read_text(encoding="utf-8").partition("\n")
        columns = next(csv.reader([header]))
        names |= {(path.stem, column): f"c{i}" for i, column in enumerate(columns)}
        hidden = ",".join(f"c{i}" for i in range(len(columns)))
        (work / "lake" / path.name).write_text(f"{hidden}\n{rows}", encoding="utf-8")

    def rename(_: Path, key: Key) -> Key | None:
        known = all((key.table, column) in names for column in key.columns)
        return Key(key.table, tuple(names[key.table, column] for column in key.columns)) if known else None

    copy_labels([schema], work, rename)
    return work


def evaluate(folder: Path, models: Path, store: Path) -> dict:
    ignore = ("--ignore", folder / "dropped.csv") if (folder / "dropped.csv").exists() else ()
    return run_json(
        "evaluate",
        folder / "lake",
        "--labels",
        folder / "truth.csv",
        *ignore,
        "--models",
        models,
        "--store",
        store,
    )


def recall(results: list[dict], counts: Callable[[dict], bool] = bool) -> str:
    found, missed = (
        sum(counts(left) for r in results for left, _ in r[name]) for name in ("found", "missed")
    )
    return f"{found / (found + missed):.3f} ({found} of {found + missed})"


def schema_of(key: dict) -> str:
    return key["table"].partition("/")[0]


def main(data: Path, folds: Path) -> None:
    fold_of = json.loads((folds / "folds.json").read_text())
    schemas = [data / "keys" / name for name in fold_of]
    with tempfile.TemporaryDirectory() as folder:
        work, plain, hidden = Path(folder), [], []
        for schema in schemas:
            models = folds / str(fold_of[schema.name])
            plain.append(evaluate(schema, models, work / schema.name))
            hidden.append(
                evaluate(without_names(schema, work / f"{schema.name}-hidden"), models, work / "hidden")
            )
            print(f"{schema.name:22} F1 {plain[-1]['f1']:.2f}, names hidden {hidden[-1]['f1']:.2f}")
        merged_lake(schemas, work)
        merged = []
        for fold in sorted(set(fold_of.values())):
            result = evaluate(work, folds / str(fold), work / "merged")
            own = {name for name, its in fold_of.items() if its == fold}
            merged.append(
                {
                    name: [pair for pair in result[name] if schema_of(pair[0]) in own]
                    for name in ("found", "missed")
                }
                | {
                    "joins": [
                        join for join in result["right"] + result["wrong"] if schema_of(join["left"]) in own
                    ]
                }
            )
    suggested = [
        (join["confidence"], name == "right")
        for r in plain
        for name in ("right", "wrong")
        for join in r[name]
    ]
    crossing = [schema_of(join["left"]) != schema_of(join["right"]) for r in merged for join in r["joins"]]
    print(
        f"Mean F1 {mean(r['f1'] for r in plain):.3f}; with column names hidden {mean(r['f1'] for r in hidden):.3f}"
    )
    print(f"Precision {mean(right for _, right in suggested):.3f}, recall {recall(plain)}")
    print(f"Recall of composite keys {recall(plain, lambda key: len(key['columns']) > 1)}")
    print(f"Calibration error {calibration_error(*zip(*suggested, strict=True)):.3f}")
    print(f"In one lake: {mean(crossing):.1%} of references cross schemas, recall {recall(merged)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
