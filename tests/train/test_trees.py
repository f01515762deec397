"""The trees in NumPy, against LightGBM's own predictions."""

import re

import lightgbm
import numpy as np
import pytest

from datahub_joins.errors import JoinsError
from datahub_joins.models.loading import Model
from datahub_joins.train.calibration import calibrated
from datahub_joins.train.fitting import TrainingSet, fit

SHIPPED = ["freyja", "shortlist", "ranker", "shared", "fuzzy/letters", "fuzzy/meaning"]
SPECIAL = [np.nan, 0.0, -0.0, 1e-35, -1e-35, 1e-36, -1e-36, 2e-35, -2e-35, np.inf, -np.inf, 1.0, -1.0]


def awkward_features(model, count):
    """Values on the model's thresholds, next to them on both sides, and those with rules of their own."""
    rng = np.random.default_rng(count)
    split, threshold = (
        np.array(" ".join(re.findall(rf"^{key}=(.*)", model.trees, re.MULTILINE)).split(), float)
        for key in ("split_feature", "threshold")
    )
    features = {}
    for number, name in enumerate(model.features):
        on = np.append(threshold[split == number], 0.5).clip(-3e38, 3e38).astype(np.float32)
        near = np.concatenate([on, np.nextafter(on, np.float32("inf")), np.nextafter(on, np.float32("-inf"))])
        special = rng.random(count) < 0.2
        features[name] = np.where(special, rng.choice(SPECIAL, count), rng.choice(near, count)).astype(
            np.float32
        )
    return features


def assert_as_lightgbm(model, count=1500):
    features = awkward_features(model, count)
    expected = lightgbm.Booster(model_str=model.trees).predict(
        np.array([*features.values()]).T, num_threads=1
    )
    # The trees' sum is exact. NumPy's exp may differ from the C library's in its last bit.
    np.testing.assert_allclose(
        model.predict(features), expected, rtol=1e-15 * ("sigmoid" in model.trees), atol=0
    )


def trained(seed, rounds=12, categorical=(), **settings):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(900, 5)).round(1)
    rows[rng.random(rows.shape) < 0.2] = 0
    rows[:, :3][rng.random((900, 3)) < 0.2] = np.nan
    rows[:, 4] = rng.integers(0, 6, 900)
    target = (
        np.nan_to_num(rows, nan=seed - 1) @ rng.normal(size=5) + 2 * (rows[:, 1] == 0) + 3 * (rows[:, 4] % 2)
        > 1
    )
    settings = {"objective": "binary", "verbosity": -1, "num_threads": 1, "min_data_in_leaf": 2} | settings
    data = lightgbm.Dataset(rows, target, categorical_feature=list(categorical))
    return Model("trial", lightgbm.train(settings, data, rounds).model_to_string())


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_model_predicts_as_in_lightgbm(name):
    assert_as_lightgbm(Model.load(name))


@pytest.mark.parametrize("leaves", [2, 8, 9, 16, 17, 32])
@pytest.mark.parametrize("missing", [{}, {"zero_as_missing": True}, {"use_missing": False}])
def test_every_size_of_tree_and_rule_for_missing_values(leaves, missing):
    objective = ["binary", "regression"][leaves % 2]
    assert_as_lightgbm(trained(leaves % 3, num_leaves=leaves, objective=objective, **missing))


def test_a_model_without_a_split():
    assert_as_lightgbm(trained(0, min_gain_to_split=1e9))


def test_retrained_and_calibrated_models_predict_as_in_lightgbm():
    ranker = Model.load("ranker")
    features = {name: values.clip(-1e6, 1e6) for name, values in awkward_features(ranker, 300).items()}
    examples = TrainingSet(features, np.arange(300) % 3 == 0, np.ones(300))
    assert_as_lightgbm(fit("ranker", examples, ranker))
    assert_as_lightgbm(fit("freyja", examples))
    assert_as_lightgbm(calibrated(ranker, ranker.predict(features), examples.target))


def test_a_row_scores_the_same_in_a_batch_of_any_size():
    model = Model.load("shared")
    features = awkward_features(model, 9000)
    whole = model.predict(features)
    for rows in (slice(0, 0), slice(7, 8), slice(4090, 4100), slice(8990, None)):
        part = model.predict({name: values[rows] for name, values in features.items()})
        assert part.tolist() == whole[rows].tolist()


@pytest.mark.parametrize(
    "settings", [{"num_leaves": 40}, {"objective": "poisson"}, {"linear_tree": True}, {"categorical": [4]}]
)
def test_a_kind_of_model_that_we_do_not_train_is_refused(settings):
    with pytest.raises(JoinsError, match=r"trial\.txt is damaged, or from a newer release"):
        trained(1, **settings).predict({f"Column_{number}": np.zeros(1) for number in range(5)})
