"""Rank shared keys: the same real-world thing in tables that were made apart."""

from functools import partial

import numpy as np

from datahub_joins.discover.index.column_index import INTEGER
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.overlaps import overlapping_pairs
from datahub_joins.discover.rank.profile_features import column_features
from datahub_joins.discover.rank.references import (
    EXPLAINING_FEATURES,
    Scored,
    candidate_blocks,
    kept_in_order,
)
from datahub_joins.groupwise import distinct_pairs, pack_pairs, rank_within, unpack_pairs
from datahub_joins.measure.measurement import Measurement
from datahub_joins.models.loading import Features, Models

FEWEST_KEYS = 8
"""Fewer values than this make a category, not a key."""
LEAST_OVERLAP = 0.5
_NAMED_ALIKE = 0.8
_PARTNERS = 12
_MEASURED_A_KEY = 6


def propose_shared(lake: LakeIndex) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of columns in unrelated tables, each once, with the more nearly unique column on the right."""
    a, b = overlapping_pairs(
        lake, np.flatnonzero(lake.distinctive & (lake.distinct >= FEWEST_KEYS)), _PARTNERS
    )
    swap = (lake.uniqueness[a] > lake.uniqueness[b]) | ((lake.uniqueness[a] == lake.uniqueness[b]) & (a > b))
    return distinct_pairs(np.where(swap, b, a), np.where(swap, a, b))


def shortlist_shared(lake: LakeIndex, models: Models, composites: Candidates, least: float) -> Scored:
    """Single columns, and the composite candidates that pair an identifying column with a time or a place."""
    singles = Candidates.single(*propose_shared(lake))
    left, right, starts = composites.members()
    things = lake.distinctive & (lake.distinct >= FEWEST_KEYS)
    apart = lake.table[left[starts]] != lake.table[right[starts]]
    candidates = singles + composites[apart & np.logical_or.reduceat(things[left] & things[right], starts)]
    blocks, work = candidate_blocks(lake, candidates), partial(_shortlisted, models=models, least=least)
    return kept_in_order(blocks, lake.in_blocks(work, [candidates[block] for block in blocks]))


def _shortlisted(
    lake: LakeIndex, candidates: Candidates, models: Models, least: float
) -> tuple[np.ndarray, Scored]:
    scored = score_shared(lake, models, candidates)
    held, coverage = scored.features["containment"], scored.features["coverage"]
    kept = np.flatnonzero((scored.chance >= least) & (np.maximum(held, coverage) >= 0.8 * LEAST_OVERLAP))
    promise = scored.chance * (held + coverage) * (1 + scored.features["right_uniqueness"])
    kept = kept[rank_within(candidates[kept].key_numbers()[0], promise[kept]) < _MEASURED_A_KEY]
    explaining = {name: scored.features[name] for name in EXPLAINING_FEATURES if name in scored.features}
    return kept, Scored(candidates, explaining, scored.chance)[kept]


def score_shared(lake: LakeIndex, models: Models, candidates: Candidates) -> Scored:
    """The features of a composite key are those of its most identifying column."""
    left, right, starts = candidates.members()
    pairs, again = np.unique(pack_pairs(left, right), return_inverse=True)
    features: Features = column_features(lake, models.freyja, *unpack_pairs(pairs))
    chance = models.shared.predict(features)[again]
    is_time = lake.is_time[left] & lake.is_time[right]
    chance[~lake.distinctive[left] | ~lake.distinctive[right]] = 0
    chance[(lake.kind[left] == INTEGER) & (features["name_fit"][again] < _NAMED_ALIKE)] = 0
    chance[by_chance(features)[again]] = 0
    tied = (chance >= 0.5) | (features["name_fit"][again] >= _NAMED_ALIKE) | is_time
    owner = np.repeat(np.arange(len(candidates)), candidates.arity)
    best = np.flatnonzero(rank_within(owner, chance) == 0)
    whole = (candidates.arity == 1) | np.logical_and.reduceat(tied, starts)
    return Scored(
        candidates,
        {name: values[again[best]] for name, values in features.items()},
        chance[best] * whole,
    )


def by_chance(features: Features) -> np.ndarray:
    """Pairs whose overlap means little: two attributes such as grades, or codes like `c17` that nothing else ties."""
    attributes = np.minimum(
        *(
            features[f"{side}_attribute"] - features[f"{side}_entity"] - features[f"{side}_identifier"]
            for side in ("left", "right")
        )
    )
    together = features["same_folder"] * features["same_prefix"] > 0
    contained = np.maximum(features["containment"], features["coverage"]) >= 0.9
    tied = together | (contained & (features["name_fit"] >= _NAMED_ALIKE) & (features["left_identifier"] > 0))
    return (attributes > 0) | ((features["left_serial"] > 0.9) & ~tied)


def overlaps_enough(measurement: Measurement) -> bool:
    shared = measurement.shared_keys
    smaller, larger = sorted((measurement.left.keys, measurement.right.keys))
    rows = max(measurement.left.match_rate, measurement.right.match_rate)
    return shared >= max(FEWEST_KEYS, LEAST_OVERLAP * smaller, 0.02 * larger) and rows >= LEAST_OVERLAP
