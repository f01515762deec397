"""Precision, recall and calibration of `match`'s matcher on every fuzzy set, with the encoder and without.

python -m benchmarks fuzzy rows DATA

The matcher's trees learn from these sets, so each task is scored by trees that were trained without it.
The tasks of every set but autofj share values or sources, so those sets are left out whole.
"""

import csv
import io
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.harness.product import COMMAND
from benchmarks.training.matcher import cached_encoder, labelled_tasks, vectors_option
from datahub_joins.cli.encoder_options import endpoint_option
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.matching.column_pairs import HIGHEST_GUESS
from datahub_joins.matching.file_pairs import match_rows, read_rows
from datahub_joins.matching.row_matcher import MIN_SCORE, RowMatcher
from datahub_joins.models.loading import Models
from datahub_joins.store import Store
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.matcher import train_matcher
from datahub_joins.train.matcher_labels import PARTLY_LABELLED, LabelledFiles
from datahub_joins.workspace import Workspace

CALIBRATION_CUTS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
FOLDS = 5
SET_FOLDS = {"countries": 0, "autofj/Country": 0, "autojoin": 1, "magellan": 2, "semajoin": 3}

Pairs = set[tuple[int, int]]


@contextmanager
def sidecar(*options: str) -> Iterator[str]:
    command = [COMMAND, "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def match_arguments(task: LabelledFiles) -> list[str]:
    sides = zip(("--left-on", "--right-on"), task.columns, strict=True)
    return [
        "match",
        *map(str, task.files),
        *(f"{option}={name}" for option, names in sides for name in names),
    ]


def pairs_in(crosswalk: str) -> Pairs:
    return {(int(row["left_row"]), int(row["right_row"])) for row in csv.DictReader(io.StringIO(crosswalk))}


def scores(found: Pairs, truth: Pairs) -> tuple[float, float, float]:
    """Precision, recall and F1. A task with no answer has no precision."""
    right = len(found & truth)
    return right / len(found) if found else np.nan, right / len(truth), 2 * right / (len(found) + len(truth))


def unlike(task: LabelledFiles, pairs: Pairs) -> Pairs:
    """Without the rows whose partner is spelled the same but for case."""
    alike = {a for a, b in task.matches if task.keys[0][a] == task.keys[1][b]}
    return {(a, b) for a, b in pairs if a not in alike}


def baselines(tasks: list[LabelledFiles]) -> Iterator[tuple[str, tuple[float, float, float]]]:
    """Each row's nearest neighbour: always, and above the task's best cut, which takes the labels to find."""
    with sidecar("--untrained") as url, connect([url]) as encoder:
        for task in tasks:
            left, right = ([key[0] for key in keys] for keys in task.keys)
            grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit(left + right)
            for name, alike in {
                "n-grams": (grams.transform(left) @ grams.transform(right).T).toarray(),
                "untrained encoder": encoder.embed(left) @ encoder.embed(right).T,
            }.items():
                found = sorted(
                    unlike(task, set(enumerate(alike.argmax(axis=1).tolist()))), key=lambda p: -alike[p]
                )
                cuts = [
                    scores(set(found[: end + 1]), unlike(task, task.matches)) for end in range(len(found))
                ]
                yield name, cuts[-1]
                yield f"{name}, cut with hindsight", max(cuts, key=lambda cut: cut[2])


def calibration(guesses: list[tuple[float, bool]]) -> None:
    """Of the pairs that the models scored, by score."""
    score, right = np.array(guesses).T
    bins = np.digitize(score, CALIBRATION_CUTS)
    error = sum(abs((score - right)[bins == at].sum()) for at in set(bins)) / len(score)
    print("| Scores from | Pairs | Mean score | Right |\n|---|---|---|---|")
    for at in sorted(set(bins)):
        own = bins == at
        print(
            f"| {CALIBRATION_CUTS[at - 1]} | {own.sum()} | {score[own].mean():.3f} | {right[own].mean():.3f} |"
        )
    print(f"Expected calibration error: {error:.3f}\n")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--set", "sets", multiple=True, help="Score only these sets.")
@click.option(
    "--baselines", "with_baselines", is_flag=True, help="Score nearest neighbours on countries too."
)
@endpoint_option
@vectors_option
def main(
    data: Path, sets: tuple[str, ...], with_baselines: bool, endpoints: tuple[str, ...], vectors: Path | None
) -> None:
    tasks = [LabelledFiles.read(keys.parent) for keys in sorted(data.glob("fuzzy/*/*/keys.txt"))]
    folds = {
        task.name: SET_FOLDS.get(task.name, SET_FOLDS.get(task.name.split("/")[0], at % FOLDS))
        for at, task in enumerate(tasks)
    }
    tasks = [task for task in tasks if not sets or task.name.split("/")[0] in sets]
    results, guesses = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, cached_encoder(endpoints, vectors) as encoder:
        labelled, models = labelled_tasks(data, encoder), {}
        for fold in {folds[task.name] for task in tasks}:
            train_matcher(labelled, Path(scratch, str(fold)), {name for name in folds if folds[name] == fold})
            models[fold] = Models.load(ModelShelf(f"{scratch}/{fold}"))
        source = Workspace(Store(Path(scratch, "store"))).source
        for task in tasks:
            group, name = task.name.split("/")
            left, right = (read_rows(source, str(task.files[at]), task.columns[at]) for at in (0, 1))
            for method, own in {"encoder": encoder, "--no-semantic": None}.items():
                rows = match_rows(left, right, RowMatcher(models[folds[task.name]], own, CALIBRATION_CUTS[0]))
                found = {row[:2] for row in rows if row.score >= MIN_SCORE}
                precision, recall, f1 = scores(found, task.matches)
                row = (np.nan, recall, np.nan) if name in PARTLY_LABELLED else (precision, recall, f1)
                click.echo(f"{task.name} {method}: precision {row[0]:.2f}, recall {row[1]:.2f}", err=True)
                results[group, method].append(row)
                if group == "countries":
                    results["countries, unlike rows", method].append(
                        scores(unlike(task, found), unlike(task, task.matches))
                    )
                if own and group in ("autofj", "countries"):
                    guesses[group] += [
                        (r.score, r[:2] in task.matches) for r in rows if r.score <= HIGHEST_GUESS
                    ]
    if with_baselines:
        for method, row in baselines([task for task in tasks if task.name.startswith("countries/")]):
            results["countries, unlike rows", method].append(row)
    for group, own in guesses.items():
        print(f"Calibration on {group}, with the encoder\n")
        calibration(own)
    print("| Set | Method | Tasks | Precision | Recall | F1 |\n|---|---|---|---|---|---|")
    for (group, method), rows in sorted(results.items()):
        print(
            f"| {group} | {method} | {len(rows)} |", *(f"{mean:.3f} |" for mean in np.nanmean(rows, axis=0))
        )


if __name__ == "__main__":
    main()
