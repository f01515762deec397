"""The LightGBM models that rank joins: the shipped ones, or those retrained on a user's lake."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from types import ModuleType
from urllib.parse import quote

import numpy as np

from datahub_joins.errors import JoinsError
from datahub_joins.models.trees import Trees
from datahub_joins.store.model_shelf import ModelShelf, model_files

Features = dict[str, np.ndarray]

_FORMAT = "datahub-joins model 1"
_parsed = functools.lru_cache(maxsize=16)(Trees)


def import_lightgbm() -> ModuleType:
    """For training alone. Predictions do without it, so that a run needs no OpenMP library."""
    try:
        import lightgbm
    except OSError as error:
        raise JoinsError(
            "Training needs LightGBM, which could not load. Install the OpenMP library: `apt-get install libgomp1`, "
            f"`apk add libgomp`, `dnf install libgomp` or `brew install libomp`. The cause: {error}"
        ) from None
    return lightgbm


def matrix(features: Mapping[str, np.ndarray], names: list[str]) -> np.ndarray:
    return np.array([features[name] for name in names], np.float32).T


def matcher_file(encoder: str) -> str:
    """The shelf's name for the matcher that was recalibrated for this version of the encoder."""
    return f"matcher-{quote(encoder, safe='')}.txt"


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
        return cls.parse(name, model_files(f"{name}.txt", shelf)[0])

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.blake2b(self.trees.encode(), digest_size=8).hexdigest()

    def content(self) -> bytes:
        return f"{_FORMAT} {self.digest}\n{self.trees}".encode()

    @property
    def _evaluator(self) -> Trees:
        try:
            return _parsed(self.trees)
        except (KeyError, ValueError):
            raise _unusable(self.name) from None

    @property
    def features(self) -> list[str]:
        return self._evaluator.features

    def predict(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        if not features.keys() >= set(self.features):
            raise _unusable(self.name)
        return self._evaluator.predict(matrix(features, self.features))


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
    letters: Model
    """The chance that two values mean the same, from their spelling."""
    meaning: Model
    """The same chance, knowing the encoder's vectors too."""
    columns: Model
    """The same chance, knowing one of those two and how the columns' other values pair up."""

    @classmethod
    def load(cls, shelf: ModelShelf | None = None) -> "Models":
        names = ("freyja", "shortlist", "ranker", "shared", "fuzzy/letters", "fuzzy/meaning", "fuzzy/columns")
        return cls(*(Model.load(name, shelf) for name in names))

    def for_encoder(self, encoder: str | None, shelf: ModelShelf | None) -> "Models":
        """With the matcher that was recalibrated for this version of the encoder, if the shelf has one."""
        if encoder and shelf and (content := shelf.current(file := matcher_file(encoder))):
            return replace(self, meaning=Model.parse(file.removesuffix(".txt"), content))
        return self

    @property
    def version(self) -> str:
        return "".join(getattr(self, field.name).digest for field in fields(self))
