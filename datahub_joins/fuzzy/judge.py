"""The trees that turn the evidence on a pair of values into the probability that they mean the same."""

from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np

from datahub_joins.errors import JoinsError
from datahub_joins.fuzzy.features import Candidates
from datahub_joins.store.models import ModelShelf

if TYPE_CHECKING:
    import lightgbm


def model_name(*, semantic: bool) -> str:
    return f"fuzzy/{'meaning' if semantic else 'letters'}.txt"


@cache
def _trees(models: str | None, name: str) -> "lightgbm.Booster":
    import lightgbm

    text = models and ModelShelf(models).current(name)
    text = text or resources.files("datahub_joins").joinpath(f"models/{name}").read_bytes()
    try:
        return lightgbm.Booster(model_str=text.decode(errors="replace").replace("\r\n", "\n"))
    except lightgbm.basic.LightGBMError as error:
        raise JoinsError(f"{models}/{name} is not a LightGBM model. Rebuild it or remove it.") from error


def probabilities(candidates: Candidates, models: str | None = None) -> np.ndarray:
    """By the model in the `models` folder if it has one, and otherwise by the shipped one."""
    name = model_name(semantic="meaning" in candidates.features)
    trees = _trees(models, name)
    if trees.feature_name() != list(candidates.features):
        raise JoinsError(f"{models}/{name} was trained by another release. Rebuild it or remove it.")
    return np.asarray(trees.predict(candidates.matrix, num_threads=1))
