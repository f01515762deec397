"""What the profiles say about whole keys, and about each candidate beside the others of its child."""

import numpy as np

from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.rank.profile_features import column_features
from datahub_joins.groupwise import (
    best_of_others,
    greatest,
    linked_groups,
    numbered_pairs,
    pack_pairs,
    sum_of_others,
    unpack_pairs,
)
from datahub_joins.models.loading import Features, Model

_WEAKEST_MEMBER = (
    "containment",
    "name_fit",
    "coverage",
    "left_identifier",
    "right_identifier",
    "left_distinct",
    "parent_column_in_child",
    "ends_with_parent",
)
_STRONGEST_MEMBER = (
    "name_fit",
    "right_uniqueness",
    "right_position",
    "right_distinct",
    "parent_table_in_child",
    "right_names_own_table",
    "right_incompleteness",
    "right_key_rank",
)
_AGAINST_RIVALS = (
    *("name_fit", "containment", "coverage", "against_even_draw"),
    *("most_parent_table_in_child", "most_right_names_own_table", "child_in_both_tables"),
    *(
        "names_table",
        "names_table_within",
        "table_similarity",
        "common_ending",
        "pooled_coverage",
        "namesakes_held",
        "tightness",
    ),
)


BEARING_ON_OTHERS = (
    *("containment", "least_containment", "coverage", "parent_table_in_child", "most_parent_table_in_child"),
    *("same_table", "same_folder", "neighbourhood"),
)
"""All of a candidate's own features that `pooled_features` reads."""


def key_features(lake: LakeIndex, freyja: Model, candidates: Candidates) -> Features:
    own = own_features(lake, freyja, candidates)
    return beside_rivals(lake, candidates, own | pooled_features(lake, candidates, own))


def own_features(lake: LakeIndex, freyja: Model, candidates: Candidates) -> Features:
    """Column features averaged over each key's members, and those of the key as a whole."""
    left, right, starts = candidates.members()
    pairs, again = np.unique(pack_pairs(left, right), return_inverse=True)
    of_pairs, arity = column_features(lake, freyja, *unpack_pairs(pairs)), candidates.arity
    firsts, composite = again[starts], np.flatnonzero(arity > 1)
    members, widths = again[np.repeat(arity > 1, arity)], arity[composite]

    def over_members(combine: np.ufunc, name: str) -> np.ndarray:
        values = of_pairs[name][firsts]
        if len(composite):
            values[composite] = combine.reduceat(of_pairs[name][members], np.cumsum(widths) - widths)
        return values

    features = {name: over_members(np.add, name) / arity for name in of_pairs}
    features |= {f"least_{name}": over_members(np.minimum, name) for name in _WEAKEST_MEMBER}
    features |= {f"most_{name}": over_members(np.maximum, name) for name in _STRONGEST_MEMBER}
    return features | _shape_features(lake, candidates)


def pooled_features(lake: LakeIndex, candidates: Candidates, own: Features) -> Features:
    """What the candidates of other children say. It needs all the candidates of the lake."""
    child, parent = candidates.key_numbers()
    # A key whose own name points to another table is a child itself, and seldom the parent that is meant.
    pointing = own["most_parent_table_in_child"] * (own["same_table"] == 0)
    return _namesake_features(lake, candidates, own) | {
        "crowd": _crowd(lake, candidates, own),
        "right_points_elsewhere": greatest(child, pointing, 2 * len(child))[parent],
    }


def beside_rivals(lake: LakeIndex, candidates: Candidates, known: Features) -> Features:
    """With how each candidate compares with the others of its child, which must all be given."""
    features, child, parent = dict(known), candidates.key_numbers()[0], candidates.right[:, 0]
    nearest = np.full(child.max(initial=0) + 1, np.inf)
    np.minimum.at(nearest, child, features["neighbourhood"])
    features["beyond_nearest"] = features["neighbourhood"] / nearest[child]
    held = features["least_containment"]
    features["holders"] = np.bincount(child, held >= greatest(child, held, 2 * len(child))[child])[child]
    # Only near rivals count, or a big lake would hold a better-named one for every key.
    near = (features["beyond_nearest"] <= 2).astype(float)
    for name in _AGAINST_RIVALS:
        features[f"{name}_lead"] = features[name] - best_of_others(child, features[name] * near)
    plausible = near * (features["name_fit_lead"] > -0.2)
    features["plausible_parents"] = np.bincount(child, plausible)[child]
    sizes = {
        "rows": lake.rows[parent],
        "width": features["right_width"],
        "brevity": 1 / (1 + lake.names.table_words[parent]),
    }
    for name, values in sizes.items():
        features[f"parent_{name}_lead"] = values / np.maximum(
            best_of_others(child, values * plausible), values / 4
        )
    return {name: np.asarray(values, np.float32) for name, values in features.items()}


def _shape_features(lake: LakeIndex, candidates: Candidates) -> Features:
    left, right, starts = candidates.members()
    arity, parent = candidates.arity, right[starts]

    def spread(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)

    # The members of one role add the same words to their parents' names, as in (`to_region`, `to_store`).
    added_words = lake.names.word_sum[left] - lake.names.word_sum[right]
    tables, again = np.unique(lake.table[parent], return_inverse=True)
    single_key = np.array(
        [any(len(key) == 1 for key in lake.keys[table][:1]) for table in tables.tolist()], bool
    )
    return {
        "arity": arity,
        "one_role": np.where(arity > 1, spread(added_words) == 0, np.nan),
        "members_apart": spread(lake.position[left]) + 1 - arity,
        "key_density": np.minimum(lake.rows[parent] / np.multiply.reduceat(lake.distinct[right], starts), 1),
        "parent_has_single_key": single_key[again],
    }


def _crowd(lake: LakeIndex, candidates: Candidates, features: Features) -> np.ndarray:
    """About how many databases lie around two tables: 1 in a large application, and hundreds in a heap of files."""
    left, right = lake.table[candidates.left[:, 0]], lake.table[candidates.right[:, 0]]
    fit = np.minimum(features["parent_table_in_child"], features["containment"])
    evident = fit * features["same_folder"] > 0.9
    groups, folder = linked_groups(len(lake.profiles), left[evident], right[evident]), lake.kinship.folder
    largest = greatest(folder, np.bincount(groups)[groups], len(folder))[folder]
    return features["neighbourhood"] / np.minimum(largest[left], largest[right])


def _namesake_features(lake: LakeIndex, candidates: Candidates, features: Features) -> Features:
    """Columns of one name in one database, such as `created_by`, mostly have one parent. So pool their evidence."""
    child, parent = candidates.key_numbers()
    name = namesake_numbers(lake, candidates)
    namesakes = np.bincount(name[np.unique(child, return_index=True)[1]])[name]
    link = numbered_pairs(name, parent)
    held, coverage = features["least_containment"], features["coverage"]
    return {
        "namesake_count": namesakes,
        "namesakes_held": (sum_of_others(link, held) + 1) / namesakes,
        "pooled_coverage": np.maximum(coverage, best_of_others(link, coverage * held**4)),
    }


def namesake_numbers(lake: LakeIndex, candidates: Candidates) -> np.ndarray:
    """A number for each child key, equal for keys of one name in one zone. A bare `id` has no namesake."""
    members, _, starts = candidates.members()
    nameless = lake.names.meaningless | lake.names.bare_identifier
    stems = np.where(nameless, np.arange(len(lake.columns)), -lake.names.stem - 2)[members]
    naming = np.add.reduceat(stems**3 + stems, starts) % 2**32
    return numbered_pairs(naming, lake.kinship.zone[lake.table[members[starts]]])
