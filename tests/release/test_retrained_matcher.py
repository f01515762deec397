"""The matcher's trees that were trained with 0.1.0 run only if every feature that they knew is still computed."""

import numpy as np
import pytest

from datahub_joins.api import JoinFinder
from datahub_joins.train.fitting import TrainingSet, fit
from tests.encoder.tiny import tiny_backbone
from tests.matching.lakes import ALIKE, write

LETTERS = """
grams bigrams words all grams_lead grams_lead_back bigrams_lead bigrams_lead_back words_lead words_lead_back
all_lead all_lead_back free_lead crowd_lead sibling_lead taken rank grams_left_missing grams_left_heaviest
grams_right_missing grams_right_heaviest words_left_missing words_left_heaviest words_right_missing
words_right_heaviest ratio sorted_ratio set_ratio head_ratio jaro_winkler edits subsequence prefix suffix
acronym shortest length_ratio fewest_words extra_words asides marks_differ slip shared_rarest left_extra
left_extra_telling left_extra_known left_extra_rare left_extra_usually_kept left_extra_unusual right_extra
right_extra_telling right_extra_known right_extra_rare right_extra_usually_kept right_extra_unusual habit
rest_ratio rest_start rest_subsequence rest_shortest column_likeness column_mutual column_clear column_taken
column_settled column_room
""".split()
MEANING = [*LETTERS, *"meaning gist meaning_lead meaning_lead_back gist_lead gist_lead_back".split()]


@pytest.mark.parametrize("name, names", [("letters", LETTERS), ("meaning", MEANING)])
def test_trees_with_the_features_of_0_1_0_still_decide(tmp_path, name, names):
    if name == "meaning":
        pytest.importorskip("torch")
    left = write(tmp_path / "left.csv", ["name"], [[f"{country} (the)"] for country in ALIKE])
    right = write(tmp_path / "right.csv", ["name"], [[country] for country in ALIKE])
    features = dict(zip(names, np.random.default_rng(0).random((len(names), 1000)), strict=True))
    (tmp_path / "models/fuzzy").mkdir(parents=True)
    encoder = {"backbone": tiny_backbone(tmp_path)} if name == "meaning" else {"semantic": False}

    def pairs(labels):
        trees = fit(name, TrainingSet(features, labels, np.ones(1000)))
        (tmp_path / f"models/fuzzy/{name}.txt").write_bytes(trees.content())
        finder = JoinFinder(tmp_path / "store", models=str(tmp_path / "models"), **encoder)
        return [row[:2] for row in finder.match(left, right, "name", "name")]

    assert pairs(features["words"] > 0.4) == [(at, at) for at in range(len(ALIKE))]
    assert pairs(np.zeros(1000)) == []
