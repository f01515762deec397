"""Fit any of the tree models, each with its own settings for LightGBM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.models.loading import Features, Model, import_lightgbm, matrix

# LightGBM's threads mostly wait for each other, and on a busy machine that is many times slower than one.
_COMMON = {
    "num_threads": 1,
    "verbosity": -1,
    "seed": 1,
    "deterministic": True,
    "force_col_wise": True,
    "max_bin": 63,
}
_CLASSIFIER = {"objective": "binary", "feature_fraction": 0.35, "lambda_l2": 10, "min_data_in_leaf": 30}
_MATCHER = {
    **_CLASSIFIER,
    "learning_rate": 0.1,
    "num_leaves": 24,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.4,
    "seed": None,
}
_SETTINGS: dict[str, tuple[int, dict]] = {
    # The paper keeps the defaults of gradient boosting, but for the number of trees.
    "freyja": (50, {"objective": "regression", "learning_rate": 0.1, "num_leaves": 31}),
    # Random thresholds (`extra_trees`) keep the trees from learning the few real schemas by heart.
    "shortlist": (220, _CLASSIFIER | {"learning_rate": 0.15, "num_leaves": 31, "extra_trees": True}),
    "ranker": (250, _CLASSIFIER | {"learning_rate": 0.04, "num_leaves": 15}),
    "shared": (150, _CLASSIFIER | {"learning_rate": 0.06, "num_leaves": 10}),
    "letters": (150, _MATCHER),
    "meaning": (150, _MATCHER),
    "columns": (200, _MATCHER),
}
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
    """containment coverage pooled_coverage tightness rarity low_end_chance rows_matched keys_matched matched
    parent_key_uniqueness name_fit name_fit_unusual same_stem_unusual
    same_suffix_unusual same_name names_table names_table_within table_similarity
    parent_table_in_child child_in_parent_table child_in_both_tables head_names_parent head_in_parent_table
    parent_column_in_child child_in_parent_column common_ending ends_with_parent role_fits_table right_people one_role
    left_identifier left_identifier_unusual right_identifier right_names_own_table parent_brevity left_entity
    right_entity same_entity date_in_calendar same_folder same_style folders_linked chance lead share_of_chance
    other_children share_of_children namesakes namesakes_held namesakes_mean word_points_here word_refers""".split()
)
_FALLING = frozenset(
    """left_folder_closed right_folder_closed rival holders beyond_nearest neighbourhood crowd folder_steps
    right_points_elsewhere namesakes_elsewhere word_points_elsewhere wider_key right_key_rank right_position
    members_apart""".split()
)
_OF_MEMBERS_OR_RIVALS = re.compile("^(least|most)_|_lead$")
"""What is derived from a feature in these ways has its direction."""
_SIMILARITIES = frozenset(
    """grams words bigrams meaning gist all ratio sorted_ratio set_ratio head_ratio gist_standing gist_standing_back
    gist_assigned first first_share assigned forced slip_kind same_word_counts_of_unequal""".split()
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
        bases = [_OF_MEMBERS_OR_RIVALS.sub("", name) for name in names]
        directions = [(base in _RISING) - (base in _FALLING) for base in bases]
    settings = _COMMON | settings | {"monotone_constraints": directions}
    rows = lightgbm.Dataset(
        matrix(examples.features, names), examples.target, weight=examples.weight, feature_name=names
    )
    if on_top_of:
        base = lightgbm.Booster(model_str=on_top_of.trees)
        booster = lightgbm.train(settings | _ADDED, rows, _ADDED_TREES, init_model=base)
    else:
        booster = lightgbm.train(settings, rows, trees)
    return Model(name, booster.model_to_string())
