"""The trees that turn the evidence on a pair of values into the probability that they mean the same."""

from functools import cache

import numpy as np

from datahub_joins.matching.pair_features import Candidates
from datahub_joins.models.loading import Model
from datahub_joins.store.model_shelf import ModelShelf


def model_name(*, semantic: bool) -> str:
    return f"fuzzy/{'meaning' if semantic else 'letters'}"


@cache
def _model(models: str | None, name: str) -> Model:
    return Model.load(name, ModelShelf(models) if models else None)


def probabilities(candidates: Candidates, models: str | None = None) -> np.ndarray:
    """By the model in the `models` folder if it has one, and otherwise by the shipped one."""
    model = _model(models, model_name(semantic="meaning" in candidates.features))
    return model.predict(candidates.features)
