"""Score references on a folder of schemas, each a `lake/` with a `truth.csv`.

\b
python -m datahub_joins.train.shipped DATA --out OUT --folds FOLDS
python -m benchmarks joins references DATA/keys --folds FOLDS --hidden --merged
python -m benchmarks joins references DATA/applications --folds FOLDS --skip-constant
"""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import click

from benchmarks.harness.product import run_json
from datahub_joins.records.specs import Key
from datahub_joins.train.labels import read_labels, write_labels
from datahub_joins.train.scoring import calibration_error

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def is_constant(schema: Path, key: Key) -> bool:
    with (schema / "lake" / f"{key.table}.csv").open(newline="", encoding="utf-8") as file:
        values = {tuple(row[name] for name in key.columns) for row in csv.DictReader(file)}
    return sum(map(all, values)) <= 1


def prepared(schema: Path, work: Path, skip_constant: bool) -> Path:
    """The schema again, with all the pairs that count neither way in its dropped.csv."""
    work.mkdir()
    (work / "lake").symlink_to(schema.resolve() / "lake")
    truth = read_labels(schema / "truth.csv")
    ignored = [pair for pair in truth if skip_constant and is_constant(schema, pair[0])]
    write_labels(work / "truth.csv", [pair for pair in truth if pair not in ignored])
    for path in filter(Path.exists, (schema / "dropped.csv", schema / "undeclared.csv")):
        ignored += read_labels(path)
    write_labels(work / "dropped.csv", ignored)
    return work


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


def evaluate(schema: Path, models: Path | None) -> dict:
    labels = ("--labels", schema / "truth.csv", "--ignore", schema / "dropped.csv")
    chosen = ("--models", models) if models else ()
    return run_json("evaluate", schema / "lake", *labels, *chosen, "--store", schema / "store")


def recall(results: list[dict], counts: Callable[[dict], bool] = bool) -> str:
    found, missed = (
        sum(counts(left) for r in results for left, _ in r[name]) for name in ("found", "missed")
    )
    return f"{found / max(found + missed, 1):.3f} ({found} of {found + missed})"


def schema_of(key: dict) -> str:
    return key["table"].partition("/")[0]


def report(results: list[dict]) -> None:
    suggested = [
        (join["confidence"], name == "right")
        for r in results
        for name in ("right", "wrong")
        for join in r[name]
    ]
    print(f"Mean F1 {mean(r['f1'] for r in results):.3f}, worst {min(r['f1'] for r in results):.2f}")
    print(f"Precision {mean(right for _, right in suggested):.3f}, recall {recall(results)}")
    print(f"Recall of composite keys {recall(results, lambda key: len(key['columns']) > 1)}")
    print(f"Calibration error {calibration_error(*zip(*suggested, strict=True)):.3f}")


def report_merged(models_of: dict[Path, Path | None], work: Path) -> None:
    """All the schemas in one lake. Each is scored in the run whose models never saw it."""
    lake, results, crossing = merged_lake(list(models_of), work), [], []
    for models in dict.fromkeys(models_of.values()):
        result = evaluate(lake, models)
        own = {schema.name for schema, its in models_of.items() if its == models}
        results.append(
            {name: [p for p in result[name] if schema_of(p[0]) in own] for name in ("found", "missed")}
        )
        joins = [join for join in result["right"] + result["wrong"] if schema_of(join["left"]) in own]
        crossing += [schema_of(join["left"]) != schema_of(join["right"]) for join in joins]
    print(f"In one lake: {mean(crossing):.1%} of references cross schemas, recall {recall(results)}")


@click.command(help=__doc__)
@click.argument("folder", type=FOLDER)
@click.option(
    "--folds", type=FOLDER, help="Use for each schema the models that never saw it, not the shipped ones."
)
@click.option("--skip-constant", is_flag=True, help="Ignore the declared keys whose child holds one value.")
@click.option("--hidden", is_flag=True, help="Also score each schema with its column names hidden.")
@click.option("--merged", is_flag=True, help="Also score all the schemas in one lake.")
def main(folder: Path, folds: Path | None, skip_constant: bool, hidden: bool, merged: bool) -> None:
    fold_of = json.loads((folds / "folds.json").read_text()) if folds else {}
    with tempfile.TemporaryDirectory() as scratch:
        work, models_of, plain, nameless = Path(scratch), {}, [], []
        for original in sorted(path.parent for path in folder.glob("*/lake")):
            schema = prepared(original, work / original.name, skip_constant)
            models = models_of[schema] = folds and folds / str(fold_of[f"{folder.name}/{schema.name}"])
            plain.append(evaluate(schema, models))
            line = "{0:22} F1 {f1:.2f}, precision {precision:.2f}, recall {recall:.2f}".format(
                schema.name, **plain[-1]
            )
            if hidden:
                nameless.append(evaluate(without_names(schema, schema / "hidden"), models))
                line += f"; names hidden {nameless[-1]['f1']:.2f}"
            print(line, flush=True)
        report(plain)
        if hidden:
            print(f"Mean F1 with column names hidden {mean(r['f1'] for r in nameless):.3f}")
        if merged:
            report_merged(models_of, work / "all schemas")


if __name__ == "__main__":
    main()
