import gzip
import json
import random

import pytest

from datahub_joins.errors import JoinsError
from datahub_joins.matching.row_matcher import KeySet, RowMatcher
from datahub_joins.models.loading import Models
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.matcher import label_pairs, train_matcher
from datahub_joins.train.matcher_labels import training_tasks
from tests.matching.lakes import ALIKE, write


def test_trees_learn_from_the_labels_and_not_from_tasks_left_out(tmp_path):
    rng = random.Random(0)
    names = ["".join(rng.choices("abcdefghiklmnoprstu", k=9)) for _ in range(400)]
    for task, matches in {"agree": [(at, at) for at in range(400)], "differ": []}.items():
        folder = tmp_path / "fuzzy/autojoin" / task
        write(folder / "left.csv", ["name"], [[f"{name} holdings"] for name in names])
        write(folder / "right.csv", ["name"], [[name] for name in names])
        write(folder / "matches.csv", ["left_row", "right_row"], matches)
        (folder / "keys.txt").write_text("name\nname\n")
    (tmp_path / "described").mkdir()
    with gzip.open(tmp_path / "described/columns.jsonl.gz", "wt") as file:
        json.dump({"rows": [[name] for name in ALIKE]}, file)
    tasks = list(training_tasks(tmp_path))
    assert {task.source for task in tasks} == {"autojoin/agree", "autojoin/differ", "generated"}
    examples = label_pairs(tasks, None)
    left, right = KeySet((f"{name} holdings",) for name in names[:50]), KeySet((name,) for name in names[:50])
    for left_out, expected in {"differ": 50, "agree": 0}.items():
        train_matcher({"letters": examples}, tmp_path / left_out, {f"autojoin/{left_out}"})
        assert (
            len(RowMatcher(Models.load(ModelShelf(str(tmp_path / left_out)))).match(left, right)) == expected
        )


def test_a_broken_model_is_named(tmp_path):
    (tmp_path / "fuzzy").mkdir()
    (tmp_path / "fuzzy/letters.txt").write_text("not a model")
    with pytest.raises(JoinsError, match=r"letters\.txt is damaged"):
        RowMatcher(Models.load(ModelShelf(str(tmp_path)))).match(
            KeySet([("acme widgets ltd",)]), KeySet([("acme widgets",)])
        )
