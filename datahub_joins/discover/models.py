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
_ROWS_FOR_THREADS = 1000


def matrix(features: Mapping[str, np.ndarray], names: list[str]) -> np.ndarray:
    return np.array([features[name] for name in names], np.float32).T


def _unusable(name: str) -> JoinsError:
    return JoinsError(
        f"The model {name}.txt is damaged, or from a newer release. "
        "Upgrade, undo its retraining with --rollback, or remove the file."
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

    @classmethod
    def load(cls, name: str, shelf: ModelShelf | None = None) -> "Model":
        """The retrained one if the shelf has it, and otherwise the shipped one."""
        retrained = shelf.current(f"{name}.txt") if shelf else None
        return cls.parse(
            name, retrained or files("datahub_joins").joinpath(f"models/{name}.txt").read_bytes()
        )

    @property
    def digest(self) -> str:
        return hashlib.blake2b(self.trees.encode(), digest_size=8).hexdigest()

    def content(self) -> bytes:
        return f"{_FORMAT} {self.digest}\n{self.trees}".encode()

    @functools.cached_property
    def booster(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)

    @functools.cached_property
    def _features(self) -> list[str]:
        return self.booster.feature_name()

    def predict(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        names = self._features
        if not features.keys() >= set(names):
            raise _unusable(self.name)
        rows = matrix(features, names)
        threads = 1 if len(rows) < _ROWS_FOR_THREADS else 0
        return np.asarray(self.booster.predict(rows, num_threads=threads)) if len(rows) else np.zeros(0)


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
        return cls(*(Model.load(field.name, shelf) for field in fields(cls)))

    @property
    def version(self) -> str:
        digests = "".join(getattr(self, field.name).digest for field in fields(self))
        return hashlib.blake2b(digests.encode(), digest_size=8).hexdigest()
