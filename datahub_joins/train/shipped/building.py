"""Fit the four models on the corpus, with or without one of its folds."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from datahub_joins.discover.discovery import choose, measure_candidates
from datahub_joins.discover.index.column_index import INTEGER
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.rank.profile_features import column_features
from datahub_joins.discover.rank.references import Scored, propose_references, with_context, worth_measuring
from datahub_joins.discover.rank.shared_keys import propose_shared
from datahub_joins.measure.measurement import KeyPair, Measurement, Measurer
from datahub_joins.models.loading import Features, Model, Models
from datahub_joins.train.calibration import calibrated
from datahub_joins.train.fitting import TrainingSet, fit
from datahub_joins.train.quality_examples import quality_examples
from datahub_joins.train.shipped.concepts import Concepts
from datahub_joins.train.shipped.corpus import FOLDS, Corpus, Database
from datahub_joins.train.shipped.variations import Variation, variations

_SOURCE_WEIGHT = {"keys": 1.0, "spider": 0.25, "generated": 0.2, "unrelated": 0.5}
_TYPICAL_KEYS = 15
_ORPHANED = 0.15
_MOST_ORPHANS = 0.25
_LOWEST_CONFIDENCE = 0.2
_UNDECLARED = 0.3
_DECLARED_COMPOSITE = 4
_EASY_NEGATIVES_KEPT = 0.12


@dataclass(frozen=True)
class _Proposals:
    """A variation's candidates. `examples` labels the declared direction, and `either_way` both."""

    variation: Variation
    candidates: Candidates
    pairs: list[KeyPair]
    examples: TrainingSet
    either_way: np.ndarray
    kept: np.ndarray
    """The share of each candidate's matches that remains after orphans are simulated."""


class Builder:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._referring = {(left.table, frozenset(left.columns)) for left, _ in corpus.truth.labels}
        self._lakes = [
            list(variations([db for db in corpus.databases if db.fold == fold], fold))
            for fold in range(FOLDS)
        ]
        # FREYJA learns from overlaps and sees no label, so one model serves every fold.
        whole = [v for lakes in self._lakes for v in lakes if v.name == "folders"]
        quality = [quality_examples(v.lake, self._measurer(v), "balanced")[0] for v in whole]
        self._freyja = fit("freyja", TrainingSet.joined(quality))
        self._proposals = [[self._propose(variation) for variation in lakes] for lakes in self._lakes]
        self._shortlist = functools.cache(self._fit_shortlist)
        concepts = Concepts(pair for database in corpus.databases for pair in database.labels)
        self._shared = [
            TrainingSet.joined([self._shared_examples(v, concepts) for v in lakes]) for lakes in self._lakes
        ]

    def models(self, without: int | None = None) -> Models:
        folds = frozenset(range(FOLDS)) - {without}
        # The ranker must see the probabilities that the shortlist model gives on lakes that it never saw.
        parts = {fold: self._ranker_examples(fold, self._shortlist(folds - {fold})) for fold in sorted(folds)}

        def ranker(folds: Iterable[int]) -> Model:
            return fit("ranker", TrainingSet.joined([part for fold in sorted(folds) for part in parts[fold]]))

        shared = fit("shared", TrainingSet.joined([self._shared[fold] for fold in sorted(folds)]))

        def models(folds: frozenset[int], ranker: Model) -> Models:
            trained = {"freyja": self._freyja, "shortlist": self._shortlist(folds), "shared": shared}
            return dataclasses.replace(Models.load(), ranker=ranker, **trained)

        held_out = [
            suggestion
            for fold in sorted(folds)
            for suggestion in self._suggestions(fold, models(folds - {fold}, ranker(folds - {fold})))
        ]
        return models(folds, calibrated(ranker(folds), *np.array(held_out).T))

    def _suggestions(self, fold: int, models: Models) -> Iterator[tuple[float, bool]]:
        """Each reference's confidence and whether it is declared, in the fold's real schemas as they are."""
        truth = self._corpus.truth
        for variation in self._lakes[fold]:
            if variation.name == "plain" and variation.databases[0].source == "keys":
                lake = variation.lake
                measured = measure_candidates(lake, models, self._measurer(variation), (), _LOWEST_CONFIDENCE)
                for join in choose(lake, measured, models.ranker, _LOWEST_CONFIDENCE):
                    pair = variation.original(join.left), variation.original(join.right)
                    if join.relation == "reference" and not truth.ignores(*pair):
                        yield min(join.confidence, 0.9999), truth.label_of(*pair) is not None

    def _measurer(self, variation: Variation) -> Measurer:
        def measurer(pairs: Sequence[KeyPair]) -> dict[KeyPair, Measurement]:
            originals = {(variation.original(a), variation.original(b)): (a, b) for a, b in pairs}
            return {originals[pair]: found for pair, found in self._corpus.measurer(list(originals)).items()}

        return measurer

    def _propose(self, variation: Variation) -> _Proposals:
        lake, truth = variation.lake, self._corpus.truth
        candidates, features = propose_references(lake, self._freyja)
        pairs = variation.originals(candidates.pairs())
        weight = _weights(variation, candidates.left[:, 0])
        weight[[truth.ignores(*pair) for pair in pairs]] = 0
        # Nobody has labelled the unrelated tables, and text that matches there may be a true join.
        unlabelled = np.array([database.source == "unrelated" for database in variation.databases], bool)
        weight[unlabelled[lake.table[candidates.left[:, 0]]] & (features["left_kind"] != INTEGER)] = 0
        declared = np.array([truth.directed(*pair) is not None for pair in pairs], bool)
        either_way = np.array([truth.label_of(*pair) is not None for pair in pairs], bool)
        # Schemas seldom declare all their composite keys, and one that fits by every name is most likely true.
        undeclared = np.array(
            [(left.table, frozenset(left.columns)) not in self._referring for left, _ in pairs], bool
        )
        composite = candidates.arity > 1
        weight[composite & undeclared & ~either_way & (features["least_name_fit"] > 0.9)] *= _UNDECLARED
        # The same goes for a single column that is named after a table which holds all its values.
        named = (
            (features["parent_table_in_child"] > 0.95)
            & (features["containment"] == 1)
            & (features["name_fit_lead"] >= 0)
        )
        own = np.array(
            [left.table.split("/")[:2] == right.table.split("/")[:2] for left, right in pairs], bool
        )
        weight[undeclared & own & named & ~either_way & (features["same_table"] == 0)] *= _UNDECLARED
        weight[composite & either_way] *= _DECLARED_COMPOSITE
        # Databases enforce their keys and lakes do not, so some children get orphans, whatever their parent.
        child = candidates.key_numbers()[0]
        random = np.random.default_rng(len(candidates)).random((2, child.max(initial=0) + 1))
        kept = np.where(random[0] < _ORPHANED, 1 - _MOST_ORPHANS * random[1] ** 2, 1)[child].astype(
            np.float32
        )
        features |= {name: features[name] * kept for name in ("containment", "least_containment")}
        return _Proposals(
            variation, candidates, pairs, TrainingSet(features, declared, weight), either_way, kept
        )

    def _fit_shortlist(self, folds: frozenset[int]) -> Model:
        examples = TrainingSet.joined([p.examples for fold in sorted(folds) for p in self._proposals[fold]])
        easy = (
            ~examples.target
            & (examples.features["name_fit"] < 0.3)
            & ((examples.features["coverage"] < 0.5) | (examples.features["beyond_nearest"] > 2))
        )
        kept = ~easy | (np.random.default_rng(0).random(len(examples)) < _EASY_NEGATIVES_KEPT)
        examples = TrainingSet(
            examples.features, examples.target, examples.weight / np.where(easy, _EASY_NEGATIVES_KEPT, 1)
        )
        return fit("shortlist", examples[kept & (examples.weight > 0)])

    def _ranker_examples(self, fold: int, shortlist: Model) -> list[TrainingSet]:
        shortlists = []
        for proposals in self._proposals[fold]:
            features: Features = proposals.examples.features
            scored = Scored(proposals.candidates, features, shortlist.predict(features))
            shortlists.append((proposals, scored, worth_measuring(scored)))
        measured = self._corpus.measurer([p.pairs[i] for p, _, chosen in shortlists for i in chosen])
        parts = []
        for proposals, scored, chosen in shortlists:
            found = [
                measured.get(proposals.pairs[i]) if proposals.variation.measured else None for i in chosen
            ]
            remaining, features = with_context(proposals.variation.lake, scored[chosen], found)
            rows = chosen[remaining]
            features |= {
                name: features[name] * proposals.kept[rows] for name in ("rows_matched", "keys_matched")
            }
            parts.append(TrainingSet(features, proposals.either_way[rows], proposals.examples.weight[rows]))
        return parts

    def _shared_examples(self, variation: Variation, concepts: Concepts) -> TrainingSet:
        left, right = propose_shared(variation.lake)
        labels = [
            concepts.same(*pair) for pair in variation.originals(Candidates.single(left, right).pairs())
        ]
        features = column_features(variation.lake, self._freyja, left, right)
        known = np.array([label is not None for label in labels], bool)
        examples = TrainingSet(features, np.array(labels, bool), _weights(variation, left))
        return examples[known]


def _weights(variation: Variation, children: np.ndarray) -> np.ndarray:
    by_table = np.array([_database_weight(database) for database in variation.databases])
    return variation.weight * by_table[variation.lake.table[children]]


def _database_weight(database: Database) -> float:
    """A schema with hundreds of keys weighs less, so that its conventions do not dominate."""
    return _SOURCE_WEIGHT[database.source] * min(1, math.sqrt(_TYPICAL_KEYS / max(len(database.labels), 1)))
