"""Training examples for FREYJA's model of join quality."""

import numpy as np

from datahub_joins.discover.index.freyja import (
    DISTANCES,
    Strictness,
    cardinality_proportion,
    continuous_quality,
    multiset_jaccard,
)
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.overlaps import overlapping_pairs
from datahub_joins.groupwise import pack_pairs, unpack_pairs
from datahub_joins.measure.measurement import Measurer
from datahub_joins.train.fitting import TrainingSet

_MOST_COLUMNS = 3000
_OVERLAPPING = 8
_RANDOM = 8


def quality_examples(
    lake: LakeIndex, measurer: Measurer, strictness: Strictness
) -> tuple[TrainingSet, np.ndarray]:
    """FREYJA's examples, labelled by exact overlap, and their pairs of tables.

    Most pairs in a lake share nothing, so each column is paired with some that overlap it and some at random.
    """
    random = np.random.default_rng(0)
    columns = np.flatnonzero(lake.distinct > 0)
    columns = np.sort(random.permutation(columns)[:_MOST_COLUMNS])
    a, b = overlapping_pairs(lake, columns, _OVERLAPPING)
    drawn = np.repeat(columns, _RANDOM)
    a, b = np.concatenate([a, drawn]), np.concatenate([b, random.permutation(drawn)])
    apart = lake.table[a] != lake.table[b]
    a, b = unpack_pairs(np.unique(pack_pairs(np.minimum(a, b), np.maximum(a, b))[apart]))
    pairs = [(lake.key(left), lake.key(right)) for left, right in Candidates.single(a, b).pairs()]
    measured = measurer(pairs)
    known = np.array([pair in measured for pair in pairs], bool)
    a, b = a[known], b[known]
    jaccard = multiset_jaccard(
        [measured[p].paired_rows for p in pairs if p in measured], lake.filled[a], lake.filled[b]
    )
    quality = continuous_quality(
        jaccard, cardinality_proportion(lake.distinct[a], lake.distinct[b]), strictness
    )
    features = dict(zip(DISTANCES, lake.distances.between(a, b, with_words=True).T, strict=True))
    return TrainingSet(features, quality, np.ones(len(a))), np.column_stack([lake.table[a], lake.table[b]])
