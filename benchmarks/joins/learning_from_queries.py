"""Give half of an application's keys as queries, run `retrain ranker`, and score the other half.

python -m benchmarks joins learning_from_queries DATA [--folds FOLDS]
"""

import dataclasses
import json
import random
import tempfile
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import click
from click.testing import CliRunner

from datahub_joins import cli
from datahub_joins.models.loading import Models
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.labels import read_labels, write_labels
from datahub_joins.usage.scripts import quoted

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def run(*arguments: object) -> str:
    result = CliRunner().invoke(cli.main, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout if result.exit_code == 0 else result.output


def trial(lake: Path, work: Path, seed: int) -> tuple[dict, dict, str]:
    """The scores before and after, from scans without the queries. The given half counts neither way."""
    keys = read_labels(lake / "truth.csv")
    random.Random(seed).shuffle(keys)
    given, other = keys[::2], keys[1::2]
    write_labels(work / "other.csv", other)
    unsure = [key for name in ("dropped.csv", "undeclared.csv") for key in read_labels(lake / name)]
    write_labels(work / "ignored.csv", given + unsure)
    with (work / "queries.sql").open("w", encoding="utf-8") as file:
        for child, parent in given:
            pairs = zip(child.columns, parent.columns, strict=True)
            on = " AND ".join(f'c."{a}" = p."{b}"' for a, b in pairs)
            print(f"SELECT * FROM {quoted(child.table)} c JOIN {quoted(parent.table)} p ON {on};", file=file)
    store = "--store", work / "store"
    scoring = "--labels", work / "other.csv", "--ignore", work / "ignored.csv", "--format", "json", *store
    run("scan", lake / "lake", "--no-semantic", "--queries", work / "queries.sql", *store)
    before = json.loads(run("evaluate", *scoring))
    verdict = run("retrain", "ranker", *store)
    return before, json.loads(run("evaluate", *scoring)), verdict


def as_shipped(folder: Path | None):
    """`retrain ranker` adds trees to the shipped ranker, so these models must stand in for the shipped ones."""
    load = Models.load
    base = load(ModelShelf(str(folder)) if folder else None)

    def loaded(shelf: ModelShelf | None = None) -> Models:
        retrained = shelf and (Path(shelf.location) / "ranker.txt").exists()
        return dataclasses.replace(base, ranker=load(shelf).ranker) if retrained else base

    return patch.object(Models, "load", loaded)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER)
@click.option("--folds", type=FOLDER, help="Score each lake with the models that never saw it.")
@click.option("--models", type=FOLDER, help="Or score all with these.")
@click.option("--seed", default=0)
def main(data: Path, folds: Path | None, models: Path | None, seed: int) -> None:
    results = []
    for lake in sorted(path for path in (data / "applications").iterdir() if path.is_dir()):
        if folds:
            fold_of = json.loads((folds / "folds.json").read_text())
            models = folds / str(fold_of[f"applications/{lake.name}"])
        with tempfile.TemporaryDirectory() as work, as_shipped(models):
            before, after, verdict = trial(lake, Path(work), seed)
        results.append((before, after))
        changes = (f"{name} {before[name]:.2f} → {after[name]:.2f}" for name in ("precision", "recall", "f1"))
        print(
            f"{lake.name:22} {', '.join(changes)}; {'kept' if 'new model is in' in verdict else 'not kept'}",
            flush=True,
        )
    for name in ("precision", "recall", "f1"):
        old, new = (mean(scores[name] for scores in side) for side in zip(*results, strict=True))
        print(f"Mean {name}: {old:.3f} → {new:.3f}")


if __name__ == "__main__":
    main()
