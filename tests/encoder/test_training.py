import math
import re
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins.encoder.hardware import choose_device
from datahub_joins.encoder.model import load_encoder
from datahub_joins.encoder.training import loop
from datahub_joins.encoder.training.batches import CellPairs, Key, draw_keys
from datahub_joins.encoder.training.clustering import cluster_in_layers, preferences
from datahub_joins.encoder.training.key_corpus import hold_back, sampled_table
from datahub_joins.encoder.training.losses import centroid_loss, key_loss
from datahub_joins.encoder.training.noise import noisy_copy
from datahub_joins.encoder.training.settings import Settings
from datahub_joins.encoder.training.synonyms import find_synonyms
from datahub_joins.encoder.training.validation import Scores, best_match_accuracy
from datahub_joins.encoder.weights import Weights
from tests.encoder.devices import DEVICES
from tests.encoder.lakes import invented_columns

CPU = torch.device("cpu")
QUICK = Settings(epochs=2, keys_per_epoch=12, keys_per_step=4, cells_per_step=16, learning_rate=1e-3)
TABLES = [sampled_table(f"t{seed}", invented_columns(seed).items(), {}) for seed in range(10)]


def test_the_losses_are_the_papers_equations():
    key, targets = torch.tensor([[1.0, 0.0]]), torch.tensor([[0.6, 0.8], [0.8, 0.6], [0.0, 1.0]])
    first = -math.log(math.exp(12) / (math.exp(12) + math.exp(16) + 1))
    second = -math.log(math.exp(16) / (math.exp(12) + math.exp(16)))
    assert key_loss(key, targets, torch.tensor([0]), 0.05).item() == pytest.approx(first, rel=1e-4)
    layers = [(targets, torch.tensor([0])), (targets[:2], torch.tensor([1]))]
    assert centroid_loss(key, layers, 0.05).item() == pytest.approx((first + second) / 2, rel=1e-4)


def test_preferences_rise_from_the_least_similarity_to_the_median():
    assert preferences(np.array([-8, -3, -2, -1, 0]), 3) == [-8, -5, -2]


def test_layers_recover_planted_groups_from_coarse_to_fine():
    random = np.random.default_rng(0)
    subgroups = np.repeat(np.eye(3, 32), 3, axis=0) + 0.35 * np.eye(9, 32, k=3)
    sizes = [30, 30, 30, 4, 4, 4, 4, 4, 4]
    points = np.repeat(subgroups, sizes, axis=0) + random.normal(0, 0.01, (sum(sizes), 32))
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
    coarse, _, fine = cluster_in_layers(points, 3, 200, seed=0)
    planted = np.repeat(range(9), sizes)
    assert len(coarse.centroids) < len(fine.centroids) == 9
    assert len(set(zip(fine.labels, planted, strict=True))) == 9
    assert len(set(zip(coarse.labels, planted // 3, strict=True))) == len(coarse.centroids)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_identical_descriptions_are_one_cluster(count):
    layers = cluster_in_layers(np.tile(np.float32([1, 0]), (count, 1)), 3, 200, seed=0)
    assert [layer.labels.tolist() for layer in layers] == [[0] * count] * 3


WORDS = st.sampled_from(["north", "st.", "of", "birmingham", "12", "2024", "a-7", "&", "4.5", "東京"])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(WORDS, min_size=1, max_size=6).map(" ".join), st.integers())
def test_a_noisy_copy_is_never_blank_and_keeps_its_numbers(cell, seed):
    copy = noisy_copy(cell, Random(seed), ["city"])
    assert copy
    assert sorted(re.findall(r"\d+", copy)) == sorted(re.findall(r"\d+", cell))


STATES = ["Alaska", "Arizona", "Florida", "Georgia", "Kansas", "Maine"]
MONTHS = ["January", "February", "March", "April", "August", "October"]


@pytest.mark.parametrize(
    ("left", "right", "found"),
    [
        (("state", STATES), ("code", ["AK", "AZ", "FL", "GA", "KS", "ME"]), True),
        (
            ("state", STATES),
            ("capital", ["Juneau", "Phoenix", "Tallahassee", "Atlanta", "Topeka", "Augusta"]),
            False,
        ),
        (("month", MONTHS), ("mese", ["gennaio", "febbraio", "marzo", "aprile", "agosto", "ottobre"]), True),
        (
            ("name_en", MONTHS),
            ("name_ru", ["январь", "февраль", "март", "апрель", "август", "октябрь"]),
            True,
        ),
        (("month", MONTHS), ("on_duty", ["Иван", "Ольга", "Пётр", "Анна", "Олег", "Вера"]), False),
        (("state", STATES), ("code", ["AK", "AZ", "FL", "GA", "KS", "AK"]), False),
    ],
)
def test_synonyms_are_columns_that_name_the_same_things_and_not_any_that_line_up(left, right, found):
    pairs = [(a.lower(), b.lower()) for a, b in zip(left[1], right[1], strict=True)]
    assert find_synonyms(sampled_table("t", [left, right], {})) == [pairs] * found


def test_a_synonym_is_drawn_with_the_rows_that_its_spelling_would_lead_to():
    pairs = [(f"{stem}{end}", f"{stem}{end}o") for stem in ("aaaa", "kkkk", "zzzz") for end in "bcdfghjlmn"]
    for seed in range(10):
        drawn = CellPairs([], [pairs]).draw(8, Random(seed))
        assert len(drawn) >= 7
        assert set(drawn) <= set(pairs)
        assert len({left[0] for left, _ in drawn}) == 1
        at_random = CellPairs([], [pairs], hard_negatives=False).draw(8, Random(seed))
        assert len({left[0] for left, _ in at_random}) > 1


def test_training_learns_the_synonyms_of_the_lakes_own_lookup_table(backbone):
    names = invented_columns(99, rows=12)["owner_name"]
    codes = [name[1] + name[-3:] for name in names]
    asked = [list(zip(names, codes, strict=True))]

    def learned(*tables):
        sampled = [sampled_table(f"t{at}", table.items(), {}) for at, table in enumerate(tables)]
        longer = replace(QUICK, epochs=1, keys_per_epoch=60, keys_per_step=1, learning_rate=0.01, blend=1)
        trained = loop.train_adapter(Weights(backbone), sampled, longer, CPU)
        return best_match_accuracy(load_encoder(trained).embed, asked)

    assert learned({"name": names, "code": codes}) > 0.9 > 0.6 > learned({"name": names}, {"code": codes})


def test_no_text_is_its_own_negative_and_numbers_are_not_cells():
    for seed in range(20):
        texts = [text for pair in CellPairs(TABLES).draw(64, Random(seed)) for text in pair]
        assert len(set(texts)) == len(texts) > 16
    assert not CellPairs(
        [sampled_table("t", [("id", ["INV-1001", "INV-1002", "17", "2024-01-01"])], {})]
    ).draw(8, Random(0))


def test_keys_have_one_to_four_columns_each_with_its_description_or_name():
    assert {len(key.columns) for key in draw_keys(TABLES, 50, range(1, 5), Random(0))} == {1, 2, 3, 4}
    table = sampled_table("t", [("shipTo_city", ["Oslo"]), ("b", ["x"])], {("t", "b"): "A letter."})
    assert Key(table.columns).description == "ship to city [SEP] A letter."


def test_the_same_tables_are_held_back_in_any_order():
    training, held = hold_back(TABLES)
    assert (len(training), len(held)) == (8, 2)
    assert hold_back(TABLES[::-1]) == (training, held)
    assert set(training).isdisjoint(held)


@pytest.mark.parametrize(
    ("new", "better"),
    [((0.8, 0.8), False), ((0.85, 0.8), True), ((0.95, 0.7), False), ((0.801, 0.801), False)],
)
def test_a_gain_must_be_clear_and_not_bought_with_a_loss(new, better):
    assert Scores(*new).beats(Scores(0.8, 0.8)) is better


def test_the_momentum_encoder_moves_a_tenth_of_the_way_once_an_epoch(backbone):
    trainer = loop.Trainer(Weights(backbone), TABLES, QUICK, CPU)
    name = "layers.0.qkv.up"
    trainer.advance()
    trainer.advance()
    assert trainer.parameters[name].any()
    assert not trainer.momentum[name].any()
    trainer.advance()
    torch.testing.assert_close(trainer.momentum[name], 0.1 * trainer.parameters[name].detach())


@pytest.mark.parametrize("weight", ["key_weight", "centroid_weight", "cell_weight"])
def test_each_loss_alone_trains_the_adapter(backbone, weight):
    idle = replace(QUICK, key_weight=0, centroid_weight=0, cell_weight=0, keys_per_epoch=64)
    for chosen, moves in [(idle, False), (replace(idle, **{weight: 1}), True)]:
        trainer = loop.Trainer(Weights(backbone), TABLES, chosen, CPU)
        trainer.advance()
        assert bool(trainer.parameters["layers.0.qkv.up"].any()) is moves


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("stop", [2, 3, 5])
def test_a_stopped_run_resumes_to_the_same_weights(backbone, tmp_path, monkeypatch, stop, device):
    device = choose_device(device)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", -1)
    steps = []

    def train(chosen, progress=lambda _, done, total: steps.append(done)):
        steps.clear()
        return loop.train_adapter(
            Weights(backbone), TABLES, chosen, device, checkpoint_file=tmp_path / "run", progress=progress
        )

    def interrupt(_, done, total):
        if done == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(QUICK, interrupt)
    assert train(QUICK) == loop.train_adapter(Weights(backbone), TABLES, QUICK, device)
    assert steps[0] == stop
    train(replace(QUICK, seed=1))
    assert steps[0] == 0
