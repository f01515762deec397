"""Judge a pair of values by its columns: by its rivals, and by how the other pairs differ.

`County` after every name is one list's habit. `State` after half of the names, where the rest are spelled alike,
makes them other things. Typos differ each time, so the same change of ending in a dozen names is no typo.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import logit

from datahub_joins.groupwise import best_of_others, greatest, numbered, rank_within, sum_of_others
from datahub_joins.matching.differences import Difference, difference, read_name
from datahub_joins.matching.nearest import one_to_one
from datahub_joins.matching.pair_features import ValuePairs
from datahub_joins.matching.spelling import Cell, look_alike
from datahub_joins.models.loading import Features

_PROBED = 500


def _rival_features(a: np.ndarray, b: np.ndarray, scores: np.ndarray, taken: np.ndarray) -> Features:
    odds = scores / (1 - scores) * np.where(taken, 0.01, 1)
    return {
        "first": logit(scores),
        "first_lead": logit(scores) - logit(np.maximum(best_of_others(a, scores), 0.005)),
        "first_lead_back": logit(scores) - logit(np.maximum(best_of_others(b, scores), 0.005)),
        "first_share": scores / np.bincount(a, scores)[a],
        "other_partners": sum_of_others(a, scores),
        "other_suitors": sum_of_others(b, scores),
        "assigned": one_to_one(a, b, odds),
        "forced": one_to_one(a, b, 30 * odds),
    }


def _others_with(kinds: Sequence[Hashable], a: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each pair, the weight of the other left values' pairs of the same kind."""
    groups = numbered(kinds)
    own = numbered(zip(groups.tolist(), a.tolist(), strict=True))
    return np.bincount(groups, weight)[groups] - np.bincount(own, weight)[own]


def _word_features(
    side: int, differences: Sequence[Difference], weight: np.ndarray, columns: Sequence[Sequence[Cell]]
) -> Features:
    """Of the words that one side adds: how usual the least usual one is, in its column and in the other."""
    own, other = (
        Counter(w for cell in columns[at] for w in set(read_name(cell).words)) for at in (side, 1 - side)
    )
    added: Counter[str] = Counter()
    for each, share in zip(differences, weight.tolist(), strict=True):
        added.update(dict.fromkeys(each.words[side], share))
    rows = []
    for each, share in zip(differences, weight.tolist(), strict=True):
        words = each.unexplained[side] or each.words[side]
        rarest = min(words, key=own.__getitem__, default="")
        rows.append((own[rarest], other[rarest], added[rarest] - share, max(own[w] for w in (*words, ""))))
    in_own, in_other, dropped, commonest = np.array(rows).T
    name = ("left", "right")[side]
    return {
        f"{name}_word_in_own": in_own,
        f"{name}_word_in_other": in_other,
        f"{name}_word_share": (in_own - 1) / len(columns[side]),
        f"{name}_commonest_share": (commonest - 1) / len(columns[side]),
        f"{name}_word_dropped": np.where(in_own, dropped, -1),
    }


def habit_features(
    pairs: ValuePairs, scores: np.ndarray, left: Sequence[Cell], right: Sequence[Cell]
) -> Features:
    """`scores` are the first trees' for these pairs, and `left` and `right` are the whole columns."""
    a, b = numbered(pairs.left), numbered(pairs.right)
    scores, taken = np.clip(scores, 0.001, 0.999), pairs.features["taken"]
    features = {
        name: values for name, values in pairs.features.items() if not name.startswith(("meaning", "gist"))
    }
    features |= _rival_features(a, b, scores, taken)
    differences = [difference(*pair) for pair in zip(pairs.left, pairs.right, strict=True)]
    features |= {
        name: np.array([each.figures[name] for each in differences]) for name in differences[0].figures
    }
    alike = features["look_alike"] = np.array([*map(look_alike, pairs.left, pairs.right)])

    # Each left value votes with its best pair. A doubtful pair still shows how the lists differ.
    best = rank_within(a, scores) == 0
    sure, vote = best * scores, best * np.sqrt(scores)
    theirs = {cell.identity for cell in right}
    equal = [cell.folded + " " for cell in left if cell.identity in theirs]
    paired = len(equal) + vote.sum() - vote
    habits: dict[str, list[Hashable]] = {
        "words": [each.words for each in differences],
        "letters": [each.letters for each in differences],
        "shape": [each.shape for each in differences],
        "ending": [(each.letters[0].endswith(" "), each.figures["letters_changed"]) for each in differences],
        "alike": alike.tolist(),
    }
    for name, kinds in habits.items():
        others = features[f"same_{name}"] = _others_with(kinds, a, vote)
        features[f"same_{name}_of_all"] = others / (paired + 1)
        features[f"same_{name}_of_unequal"] = others / (paired - len(equal) + 1)
    # A habit changes every value that it applies to.
    probed = "\n".join(equal[:: len(equal) // _PROBED + 1])
    kept = {
        old: probed.count(old) * max(len(equal) / _PROBED, 1)
        for old in {each.letters[0] for each in differences}
    }
    unchanged = np.array([kept[each.letters[0]] for each in differences])
    features["letters_consistent"] = features["same_letters"] / (features["same_letters"] + unchanged + 1)
    for side in (0, 1):
        features |= _word_features(side, differences, vote, (left, right))

    partners = greatest(b, sure, b.max() + 1)
    unequal, free = len(left) - len(equal), len(right) - len(equal)
    return features | {
        "equal_of_paired": len(equal) / (paired + 1),
        "left_yield": (sure.sum() - sure + 0.5) / (unequal + 1),
        "right_yield": (partners.sum() - partners[b] + 0.5) / (free + 1),
        "second_spellings": ((sure * taken).sum() - sure * taken + 0.2) / (sure.sum() - sure + 2),
        "collisions": np.full(len(a), (sure.sum() - partners.sum() + 0.2) / (sure.sum() + 2)),
        "unequal": np.full(len(a), unequal),
        "free": np.full(len(a), free),
        "with_encoder": np.full(len(a), "meaning" in pairs.features),
    }
