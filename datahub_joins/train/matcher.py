"""Train the row matcher's trees."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.matching.column_pairs import ColumnPair, Vocabulary
from datahub_joins.matching.judge import model_name
from datahub_joins.matching.spelling import read_cell
from datahub_joins.models.loading import Model, import_lightgbm, matrix
from datahub_joins.train.matcher_examples import Task

_ROUNDS = 250
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 24,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.4,
    "lambda_l2": 10,
    "max_bin": 63,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_RISING = (
    "grams",
    "words",
    "bigrams",
    "meaning",
    "gist",
    "all",
    "ratio",
    "sorted_ratio",
    "set_ratio",
    "head_ratio",
)
"""More of these, or of any lead over a rival, never makes a match less likely."""


@dataclass(frozen=True)
class Examples:
    source: str
    names: list[str]
    matrix: np.ndarray
    labels: np.ndarray
    weight: float


def gather(tasks: Iterable[Task], encoder: Encoder | None) -> list[Examples]:
    """The candidate pairs that the matcher would put to its trees in each task, labelled."""
    gathered = []
    for task in tasks:
        pair = ColumnPair(Vocabulary(task.left), Vocabulary(task.right))
        asked = pair.open_values(task.left)
        found, targets = pair.candidates(asked, encoder)
        if found is not None:
            truth = {(a, read_cell(b).identity) for a, b in task.truth}
            pairs = zip(found.left, found.right, strict=True)
            labels = np.array([(asked[a], read_cell(targets[b]).identity) in truth for a, b in pairs])
            weight = task.weight * min(1, 200 / len(asked))
            rows = matrix(found.features, list(found.features))
            gathered.append(Examples(task.source, list(found.features), rows, labels, weight))
    return gathered


def train(examples: Iterable[Examples], models: Path, leave_out: Collection[str] = ()) -> None:
    lightgbm = import_lightgbm()
    kept = [each for each in examples if each.source not in leave_out]
    names = kept[0].names
    data = lightgbm.Dataset(
        np.concatenate([each.matrix for each in kept]),
        np.concatenate([each.labels for each in kept]),
        weight=np.concatenate([np.full(len(each.labels), each.weight) for each in kept]),
        feature_name=names,
    )
    rising = [int(name in _RISING or "_lead" in name) for name in names]
    trees = lightgbm.train(_SETTINGS | {"monotone_constraints": rising}, data, _ROUNDS)
    path = models / f"{model_name(semantic='meaning' in names)}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(Model(path.stem, trees.model_to_string()).content())
