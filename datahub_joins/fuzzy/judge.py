"""The trees that turn the evidence on a pair of values into the probability that they mean the same."""

from functools import cache
from importlib import resources

import numpy as np

from datahub_joins.discover.models import Model
from datahub_joins.errors import JoinsError
from datahub_joins.fuzzy.features import Candidates
from datahub_joins.store.models import ModelShelf


def model_name(*, semantic: bool) -> str:
    return f"fuzzy/{'meaning' if semantic else 'letters'}.txt"


def _unusable(models: str | None, name: str) -> JoinsError:
    return JoinsError(
        f"{models or 'models'}/{name} is damaged or from another release. Rebuild or remove it."
    )


@cache
def _model(models: str | None, name: str) -> Model:
    own = ModelShelf(models).current(name) if models else None
    try:
        return Model.parse(
            name, own or resources.files("datahub_joins").joinpath(f"models/{name}").read_bytes()
        )
    except JoinsError as error:
        raise _unusable(models, name) from error


def probabilities(candidates: Candidates, models: str | None = None) -> np.ndarray:
    """By the model in the `models` folder if it has one, and otherwise by the shipped one."""
    name = model_name(semantic="meaning" in candidates.features)
    trees = _model(models, name).booster
    if trees.feature_name() != list(candidates.features):
        raise _unusable(models, name)
    return np.asarray(trees.predict(candidates.matrix, num_threads=1))
