"""The LightGBM models that rank joins: the shipped ones, or those retrained on a user's lake."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

from datahub_joins.errors import JoinsError
from datahub_joins.store.models import ModelShelf

if TYPE_CHECKING:
    import lightgbm

Features = dict[str, np.ndarray]

_FORMAT = "datahub-joins model 1"


def matrix(features: Mapping[str, np.ndarray], names: list[str]) -> np.ndarray:
    return np.array([features[name] for name in names], np.float32).T


def _unusable(name: str) -> JoinsError:
    return JoinsError(
        f"The model {name}.txt is damaged, or from a newer release. "
        f"Upgrade, or run `datahub-joins retrain {name} --rollback`."
    )


@dataclass(frozen=True)
class Model:
    name: str
    trees: str
    """LightGBM's own text format."""

    @classmethod
    def parse(cls, name: str, content: bytes) -> "Model":
        # LightGBM ends the process on a file with Windows line ends, or on one that is cut short or altered.
        header, _, trees = content.decode(errors="replace").replace("\r\n", "\n").partition("\n")
        model = cls(name, trees)
        if header != f"{_FORMAT} {model.digest}":
            raise _unusable(name)
        return model

    @property
    def digest(self) -> str:
        return hashlib.blake2b(self.trees.encode(), digest_size=8).hexdigest()

    def content(self) -> bytes:
        return f"{_FORMAT} {self.digest}\n{self.trees}".encode()

    @functools.cached_property
    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)

    def predict(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        names = self.booster.feature_name()
        if not features.keys() >= set(names):
            raise _unusable(self.name)
        rows = matrix(features, names)
        return np.asarray(self.booster.predict(rows)) if len(rows) else np.zeros(0)


@dataclass(frozen=True)
class Models:
    freyja: Model
    """Predicts FREYJA's join quality from the distances between two profiles."""
    shortlist: Model
    """The chance that a pair of keys is a reference, from profiles alone."""
    ranker: Model
    """The same chance, knowing the measured figures and the rival parents."""
    shared: Model
    """The chance that two columns identify the same kind of real-world thing."""

    @classmethod
    def load(cls, shelf: ModelShelf | None = None) -> "Models":
        def one(name: str) -> Model:
            retrained = shelf.current(f"{name}.txt") if shelf else None
            return Model.parse(
                name, retrained or files("datahub_joins").joinpath(f"models/{name}.txt").read_bytes()
            )

        return cls(*(one(field.name) for field in fields(cls)))

    @property
    def version(self) -> str:
        digests = "".join(getattr(self, field.name).digest for field in fields(self))
        return hashlib.blake2b(digests.encode(), digest_size=8).hexdigest()
