"""Train the row matcher's trees."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.column_pairs import ColumnPair, ColumnValues
from datahub_joins.matching.spelling import read_cell
from datahub_joins.train.fitting import TrainingSet, fit
from datahub_joins.train.matcher_examples import Task


def label_pairs(tasks: Iterable[Task], encoder: Encoder | None) -> list[tuple[str, TrainingSet]]:
    """Each task's source, and the pairs that the matcher would score there, with their labels."""
    labelled = []
    for task in tasks:
        columns = ColumnPair(ColumnValues(task.left), ColumnValues(task.right))
        unmatched = columns.unmatched(task.left)
        if pairs := columns.candidates(unmatched, encoder):
            truth = {(a, read_cell(b).identity) for a, b in task.truth}
            labels = [(a.text, b.identity) in truth for a, b in zip(pairs.left, pairs.right, strict=True)]
            weights = np.full(len(labels), task.weight * min(1, 200 / len(unmatched)))
            labelled.append((task.source, TrainingSet(pairs.features, np.array(labels), weights)))
    return labelled


def train_matcher(
    labelled: Iterable[tuple[str, TrainingSet]], models: Path, leave_out: Collection[str] = ()
) -> None:
    examples = TrainingSet.joined([own for source, own in labelled if source not in leave_out])
    model = fit("meaning" if "meaning" in examples.features else "letters", examples)
    (models / "fuzzy").mkdir(parents=True, exist_ok=True)
    (models / "fuzzy" / f"{model.name}.txt").write_bytes(model.content())
