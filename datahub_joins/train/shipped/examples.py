"""A variation's candidate references, each with its label and with how much it counts in training."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from datahub_joins.discover.index.column_index import TEXT
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.rank.key_features import key_features
from datahub_joins.discover.rank.references import reference_candidates
from datahub_joins.measure.measurement import KeyPair
from datahub_joins.models.loading import Features, Model
from datahub_joins.train.fitting import TrainingSet
from datahub_joins.train.scoring import Truth
from datahub_joins.train.shipped.corpus import Database
from datahub_joins.train.shipped.variations import Variation

_SOURCE_WEIGHT = {"spider": 0.25, "generated": 0.4, "unrelated": 0.5}
"""A real schema weighs 1."""
_TYPICAL_KEYS = 15
_ORPHANED = 0.15
_MOST_ORPHANS = 0.25
_UNDECLARED = 0.4
_DECLARED_COMPOSITE = 3
_SAMPLED_WEIGHT = 0.3
_EASY_NEGATIVES_KEPT = 0.2


@dataclass(frozen=True)
class Proposals:
    """`examples` labels the declared direction, and `either_way` both."""

    variation: Variation
    candidates: Candidates
    pairs: list[KeyPair]
    examples: TrainingSet
    either_way: np.ndarray
    kept: np.ndarray
    """The share of each candidate's matches that remains after orphans are simulated."""


def labelled_proposals(variation: Variation, truth: Truth, freyja: Model) -> Proposals:
    candidates = reference_candidates(variation.lake)
    features = key_features(variation.lake, freyja, candidates)
    pairs = variation.originals(candidates.pairs())
    declared, either_way, ignored = np.zeros((3, len(pairs)), bool)
    for at, pair in enumerate(pairs):
        if truth.mentions(*pair):
            declared[at], either_way[at] = bool(truth.directed(*pair)), bool(truth.label_of(*pair))
            ignored[at] = truth.ignores(*pair)
    weight = weights(variation, candidates.left[:, 0]) * ~ignored
    weight[~either_way] *= _surely_false(variation, candidates, pairs, features)[~either_way]
    weight[either_way & (candidates.arity > 1)] *= _DECLARED_COMPOSITE
    # Databases enforce their keys and lakes do not, so some children get orphans, whatever their parent.
    child = candidates.key_numbers()[0]
    random = np.random.default_rng(len(candidates)).random((2, child.max(initial=0) + 1))
    kept = np.where(random[0] < _ORPHANED, 1 - _MOST_ORPHANS * random[1] ** 2, 1)[child].astype(np.float32)
    features |= {name: features[name] * kept for name in ("containment", "least_containment")}
    return Proposals(variation, candidates, pairs, TrainingSet(features, declared, weight), either_way, kept)


def _surely_false(
    variation: Variation, candidates: Candidates, pairs: list[KeyPair], features: Features
) -> np.ndarray:
    """How far each candidate can be trusted to be false, if it is not declared."""
    ours, theirs = (
        [variation.databases[table] for table in variation.lake.table[side[:, 0]].tolist()]
        for side in (candidates.left, candidates.right)
    )
    undeclared = np.array(
        [a is b and not a.declares(left) for a, b, (left, _) in zip(ours, theirs, pairs, strict=True)], bool
    )
    single = candidates.arity == 1
    names_parent = (
        ((features["names_table"] > 0.7) | (features["role_fits_table"] * features["right_people"] > 0))
        & (features["containment"] > 0.9)
        & (features["name_fit_lead"] >= 0)
        & (features["same_table"] == 0)
    )
    # Schemas seldom declare all their keys, and one that fits by every name is most likely true.
    trust = np.where(
        undeclared & np.where(single, names_parent, features["least_name_fit"] > 0.9), _UNDECLARED, 1
    )
    trust[undeclared & single & np.array([database.declares_few for database in ours], bool)] = 0
    # Nobody has labelled the unrelated tables, and text that matches there may be a true join.
    unlabelled = np.array([database.source == "unrelated" for database in ours], bool)
    trust[unlabelled & (features["left_kind"] == TEXT) & (features["left_time"] == 0)] = 0
    return trust


def sampled(examples: TrainingSet, easy: np.ndarray) -> TrainingSet:
    """Most candidates are false, and many plainly so. A sample of those, weighed up, teaches as much."""
    share = np.minimum(examples.weight * np.where(easy, _EASY_NEGATIVES_KEPT, 1) / _SAMPLED_WEIGHT, 1)
    share[examples.target & (share > 0)] = 1
    kept = np.random.default_rng(0).random(len(examples)) < share
    sample = examples[kept]
    return dataclasses.replace(sample, weight=sample.weight / share[kept])


def weights(variation: Variation, children: np.ndarray) -> np.ndarray:
    by_table = np.array([database_weight(database) for database in variation.databases], float)
    return variation.weight * by_table[variation.lake.table[children]]


def database_weight(database: Database) -> float:
    """A schema with hundreds of keys weighs less, so that its conventions do not dominate."""
    return _SOURCE_WEIGHT.get(database.source, 1) * min(
        1, math.sqrt(_TYPICAL_KEYS / max(len(database.labels), 1))
    )
