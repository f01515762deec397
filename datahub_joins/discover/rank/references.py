"""Rank references: shortlist from profiles, then weigh the measured figures and the rivals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.composites import composite_candidates
from datahub_joins.discover.propose.derived_keys import derived_candidates, proven
from datahub_joins.discover.propose.nearest_copies import to_nearest_copy
from datahub_joins.discover.propose.overlaps import reference_pairs
from datahub_joins.discover.rank.context_features import context_features, measured_features, refuted
from datahub_joins.discover.rank.key_features import (
    BEARING_ON_OTHERS,
    beside_rivals,
    key_features,
    own_features,
    pooled_features,
)
from datahub_joins.groupwise import blocks_of, rank_within
from datahub_joins.measure.measurement import Measurement
from datahub_joins.models.loading import Features, Model, Models

EXPLAINING_FEATURES = (
    *("same_stem", "left_bare_identifier", "parent_table_in_child", "name_fit", "mean_in_range", "coverage"),
    *("left_entity", "tables_alike", "rival", "other_children", "chance", "lead"),
)
"""The features that selection and a join's reasons look at."""
_LEAST_CHANCE = 0.01
_PARENTS_A_KEY = 8
_CANDIDATES_A_BLOCK = 150_000


@dataclass(frozen=True)
class Scored:
    candidates: Candidates
    features: Features
    chance: np.ndarray

    def __len__(self) -> int:
        return len(self.chance)

    def __getitem__(self, which: np.ndarray) -> "Scored":
        features = {name: values[which] for name, values in self.features.items()}
        return Scored(self.candidates[which], features, self.chance[which])

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        candidates = Candidates.joined([part.candidates for part in parts])
        chance = np.concatenate([part.chance for part in parts])
        return cls(candidates, _stacked([part.features for part in parts]), chance)


def _stacked(parts: Sequence[Features]) -> Features:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def reference_candidates(lake: LakeIndex) -> Candidates:
    singles = Candidates.single(*reference_pairs(lake, np.flatnonzero(lake.key_like)))
    composites = composite_candidates(lake, np.flatnonzero(lake.members))
    candidates = Candidates.joined([singles, composites, derived_candidates(lake)])
    blocks = candidate_blocks(lake, candidates)
    kept = lake.in_blocks(_worth_ranking, [candidates[block] for block in blocks])
    return candidates[np.sort(np.concatenate([block[own] for block, own in zip(blocks, kept, strict=True)]))]


def _worth_ranking(lake: LakeIndex, candidates: Candidates) -> np.ndarray:
    kept = np.flatnonzero(proven(lake, candidates))
    return kept[to_nearest_copy(lake, candidates[kept])]


def candidate_blocks(lake: LakeIndex, candidates: Candidates) -> list[np.ndarray]:
    """Positions of few enough candidates that their features fit in memory. A child's all lie in one block."""
    return blocks_of(lake.table[candidates.left[:, 0]], _CANDIDATES_A_BLOCK)


def kept_in_order(blocks: Sequence[np.ndarray], parts: Sequence[tuple[np.ndarray, Scored]]) -> Scored:
    """Each part has the positions, in its block, of the candidates that it kept."""
    places = np.concatenate([block[kept] for block, (kept, _) in zip(blocks, parts, strict=True)])
    return Scored.joined([scored for _, scored in parts])[np.argsort(places)]


def shortlist_references(lake: LakeIndex, models: Models, candidates: Candidates) -> Scored:
    """Those worth measuring. In a large lake, features are computed twice rather than kept for all candidates."""
    blocks = candidate_blocks(lake, candidates)
    if len(blocks) == 1:
        return _shortlisted(candidates, key_features(lake, models.freyja, candidates), models)[1]
    parts, back = [candidates[block] for block in blocks], np.argsort(np.concatenate(blocks))
    bearing = _stacked(lake.in_blocks(partial(_bearing_on_others, freyja=models.freyja), parts))
    pooled = pooled_features(lake, candidates, {name: values[back] for name, values in bearing.items()})
    shares = [{name: values[block] for name, values in pooled.items()} for block in blocks]
    work = partial(_shortlisted_block, models=models)
    return kept_in_order(blocks, lake.in_blocks(work, list(zip(parts, shares, strict=True))))


def _bearing_on_others(lake: LakeIndex, candidates: Candidates, freyja: Model) -> Features:
    own = own_features(lake, freyja, candidates)
    return {name: own[name] for name in BEARING_ON_OTHERS}


def _shortlisted_block(
    lake: LakeIndex, block: tuple[Candidates, Features], models: Models
) -> tuple[np.ndarray, Scored]:
    candidates, pooled = block
    features = beside_rivals(lake, candidates, own_features(lake, models.freyja, candidates) | pooled)
    return _shortlisted(candidates, features, models)


def _shortlisted(candidates: Candidates, features: Features, models: Models) -> tuple[np.ndarray, Scored]:
    proposed = Scored(candidates, features, models.shortlist.predict(features))
    kept = worth_measuring(proposed)
    return kept, proposed[kept]


def worth_measuring(proposed: Scored) -> np.ndarray:
    rank = rank_within(proposed.candidates.key_numbers()[0], proposed.chance)
    return np.flatnonzero((proposed.chance >= _LEAST_CHANCE) & (rank < _PARENTS_A_KEY))


def with_context(
    lake: LakeIndex, shortlisted: Scored, measurements: Sequence[Measurement | None]
) -> tuple[np.ndarray, Features]:
    """The shortlisted pairs that their measurements do not refute, and all the ranker's features for those."""
    measured = measured_features(measurements)
    repeated = lake.repeated_ids[shortlisted.candidates.right[:, 0]] & (shortlisted.candidates.arity == 1)
    measured["parent_key_uniqueness"] = np.maximum(measured["parent_key_uniqueness"], repeated)
    for name in ("rows_matched", "keys_matched"):
        measured[name] = lake.allowing_for_weekends(measured[name], shortlisted.candidates.right[:, 0])
    standing = np.flatnonzero(~refuted(measured))
    kept = Scored(shortlisted.candidates, shortlisted.features | measured, shortlisted.chance)[standing]
    return standing, kept.features | context_features(lake, kept.candidates, kept.chance, kept.features)
