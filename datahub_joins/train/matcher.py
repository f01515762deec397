"""Train the row matcher's trees: those that judge a pair alone, and those that judge it by its columns."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.groupwise import numbered
from datahub_joins.matching.column_pairs import LEAST_FIRST_SCORE, ColumnPair, ColumnValues
from datahub_joins.matching.pair_features import ValuePairs
from datahub_joins.matching.spelling import read_cell
from datahub_joins.models.loading import Model
from datahub_joins.train.fitting import TrainingSet, fit
from datahub_joins.train.matcher_examples import Task, generated_tasks, name_lists

_FULL_WEIGHT = 200
"""A task with more unmatched values than this weighs no more."""
_FOLDS = 2
_FEWEST_LISTS, _RECALIBRATING_TASKS = 5, 400


class Labelled(NamedTuple):
    """The pairs that the matcher would score in one task."""

    source: str
    columns: ColumnPair
    pairs: ValuePairs
    examples: TrainingSet


def label_pairs(tasks: Iterable[Task], encoder: Encoder | None) -> list[Labelled]:
    labelled = []
    for task in tasks:
        columns = ColumnPair(ColumnValues(task.left), ColumnValues(task.right))
        unmatched = columns.unmatched(task.left)
        if pairs := columns.candidates(unmatched, encoder):
            truth = {(a, read_cell(b).identity) for a, b in task.truth}
            labels = [(a.text, b.identity) in truth for a, b in zip(pairs.left, pairs.right, strict=True)]
            weights = np.full(len(labels), task.weight * min(1, _FULL_WEIGHT / len(unmatched)))
            examples = TrainingSet(pairs.features, np.array(labels), weights)
            labelled.append(Labelled(task.source, columns, pairs, examples))
    return labelled


def _in_columns(name: str, tasks: Sequence[Labelled]) -> list[TrainingSet]:
    """The second trees' examples. Their first scores come from trees that did not see the task."""
    folds = numbered(at if task.source == "generated" else task.source for at, task in enumerate(tasks))
    found = []
    for fold in range(_FOLDS):
        held_back = [task for task, own in zip(tasks, folds, strict=True) if own % _FOLDS == fold]
        rest = [task.examples for task, own in zip(tasks, folds, strict=True) if own % _FOLDS != fold]
        model = fit(name, TrainingSet.joined(rest))
        for _, columns, pairs, examples in held_back:
            scores = model.predict(pairs.features)
            if len(likely := np.flatnonzero(scores >= LEAST_FIRST_SCORE)):
                features = columns.in_columns(pairs[likely], scores[likely])
                found.append(TrainingSet(features, examples.target[likely], examples.weight[likely]))
    return found


def train_matcher(
    labelled: Mapping[str, Sequence[Labelled]], models: Path, leave_out: Collection[str] = ()
) -> None:
    """`labelled` has the tasks of `letters`, and those of `meaning` if there is an encoder."""
    trained, second = [], []
    for name, tasks in labelled.items():
        kept = [task for task in tasks if task.source not in leave_out]
        trained.append(fit(name, TrainingSet.joined([task.examples for task in kept])))
        second += _in_columns(name, kept)
    (models / "fuzzy").mkdir(parents=True, exist_ok=True)
    for model in (*trained, fit("columns", TrainingSet.joined(second))):
        (models / "fuzzy" / f"{model.name}.txt").write_bytes(model.content())


def recalibrate_matcher(columns: Iterable[Iterable[str | None]], encoder: Encoder) -> Model | None:
    """The shipped trees that read vectors, corrected for this encoder. None if the columns hold too few names."""
    if len(lists := name_lists(columns)) < _FEWEST_LISTS:
        return None
    rng = random.Random(0)
    rng.shuffle(lists)
    if not (labelled := label_pairs(generated_tasks(lists, _RECALIBRATING_TASKS, rng), encoder)):
        return None
    examples = TrainingSet.joined([task.examples for task in labelled])
    return fit("meaning", examples, on_top_of=Model.load("fuzzy/meaning"))
