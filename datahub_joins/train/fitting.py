"""Fit any of the tree models, each with its own settings for LightGBM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.models.loading import Features, Model, import_lightgbm, matrix

_COMMON = {"verbosity": -1, "seed": 1, "deterministic": True, "force_col_wise": True, "max_bin": 63}
_CLASSIFIER = {"objective": "binary", "feature_fraction": 0.35, "lambda_l2": 10, "min_data_in_leaf": 30}
_MATCHER = {
    **_CLASSIFIER,
    "learning_rate": 0.06,
    "num_leaves": 24,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.4,
    "num_threads": 1,
    "seed": None,
}
_SETTINGS: dict[str, tuple[int, dict]] = {
    # The paper keeps the defaults of gradient boosting, but for the number of trees.
    "freyja": (50, {"objective": "regression", "learning_rate": 0.1, "num_leaves": 31}),
    "shortlist": (160, _CLASSIFIER | {"learning_rate": 0.1, "num_leaves": 31}),
    "ranker": (250, _CLASSIFIER | {"learning_rate": 0.04, "num_leaves": 15}),
    "shared": (150, _CLASSIFIER | {"learning_rate": 0.06, "num_leaves": 10}),
    "letters": (250, _MATCHER),
    "meaning": (250, _MATCHER),
}
# On few examples, threads mostly wait for each other, and on a busy machine that is many times slower.
_THREADED_EXAMPLES = 100_000
_ADDED_TREES = 60
_ADDED = {
    "learning_rate": 0.1,
    "num_leaves": 7,
    "min_data_in_leaf": 3,
    "lambda_l2": 1,
    "feature_fraction": 0.7,
}
# Monotone constraints, which help the trees on unseen lakes. A rising feature never makes a join less likely,
# and a falling one never makes it more likely.
_RISING = frozenset(
    """containment least_containment containment_lead name_fit least_name_fit name_fit_lead parent_table_in_child
    most_parent_table_in_child most_parent_table_in_child_lead child_in_parent_table head_names_parent
    parent_column_in_child role_fits_table most_right_names_own_table most_right_names_own_table_lead same_folder
    same_style rows_matched keys_matched matched_lead chance lead share_of_chance other_children
    parent_key_uniqueness parent_brevity_lead left_entity right_entity same_entity
    folders_linked namesakes date_in_calendar""".split()
)
_FALLING = frozenset(
    """left_folder_closed right_folder_closed rival beyond_nearest neighbourhood folder_steps
    right_points_elsewhere""".split()
)
_SIMILARITIES = frozenset(
    "grams words bigrams meaning gist all ratio sorted_ratio set_ratio head_ratio".split()
)
"""The row matcher's rising features, along with every lead over another candidate."""


@dataclass(frozen=True)
class TrainingSet:
    """Rows of features, each with the value to predict and a weight."""

    features: Features
    target: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, which: np.ndarray) -> "TrainingSet":
        features = {name: values[which] for name, values in self.features.items()}
        return TrainingSet(features, self.target[which], self.weight[which])

    @classmethod
    def joined(cls, parts: Sequence["TrainingSet"]) -> "TrainingSet":
        return cls(
            {name: np.concatenate([part.features[name] for part in parts]) for name in parts[0].features},
            np.concatenate([part.target for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )


def fit(name: str, examples: TrainingSet, on_top_of: Model | None = None) -> Model:
    """A new model, or with `on_top_of`, that one with a few small trees that correct it."""
    lightgbm = import_lightgbm()
    trees, settings = _SETTINGS[name]
    names = on_top_of.features if on_top_of else list(examples.features)
    if settings is _MATCHER:
        directions = [int(n in _SIMILARITIES or "_lead" in n) for n in names]
    else:
        directions = [(n in _RISING) - (n in _FALLING) for n in names]
    settings = _COMMON | settings | {"monotone_constraints": directions}
    if len(examples) < _THREADED_EXAMPLES:
        settings["num_threads"] = 1
    rows = lightgbm.Dataset(
        matrix(examples.features, names), examples.target, weight=examples.weight, feature_name=names
    )
    if on_top_of:
        base = lightgbm.Booster(model_str=on_top_of.trees)
        booster = lightgbm.train(settings | _ADDED, rows, _ADDED_TREES, init_model=base)
    else:
        booster = lightgbm.train(settings, rows, trees)
    return Model(name, booster.model_to_string())
