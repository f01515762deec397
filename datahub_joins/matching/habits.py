"""Judge a pair of values by its columns: by its rivals, and by how the other pairs differ.

`County` after every name is one list's habit. `State` after half of the names, where the rest are spelled alike,
makes them other things. Typos differ each time, so the same change of ending in a dozen names is no typo.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from datahub_joins.groupwise import best_of_others, greatest, numbered, rank_within, sum_of_others
from datahub_joins.matching.differences import Difference, difference
from datahub_joins.matching.evidence import LONGEST, head
from datahub_joins.matching.nearest import one_to_one
from datahub_joins.matching.pair_features import ValuePairs
from datahub_joins.matching.spelling import Cell, look_alike
from datahub_joins.models.loading import Features

_PROBED = 500


class Wording(NamedTuple):
    """A whole column's names, and what they are made of."""

    names: Sequence[Cell]
    words: Counter[str]
    """How many names have each word."""
    heads: frozenset[str]
    """The names without their asides."""

    @classmethod
    def of(cls, names: Sequence[Cell]) -> "Wording":
        words = Counter(word for cell in names for word in set(cell.folded[:LONGEST].split()))
        return cls(names, words, frozenset(filter(None, map(head, names))))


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


def _commonest_other(kinds: Sequence[Hashable], weight: np.ndarray) -> np.ndarray:
    """For each pair, the weight of the commonest kind that is not its own."""
    groups = numbered(kinds)
    totals = np.bincount(groups, weight)
    return best_of_others(np.zeros(len(totals), np.int64), totals)[groups]


def _word_features(
    side: int, differences: Sequence[Difference], weight: np.ndarray, own: Wording, other: Wording
) -> Features:
    """Of the words that one side adds: how usual the least usual one is, in its column and in the other."""
    # A word that many pairs abbreviate ("St.", "State") is not thereby one that the other list leaves out.
    extras = [
        (bool(each.unexplained[side]), each.unexplained[side] or each.words[side]) for each in differences
    ]
    added: dict[tuple[bool, str], float] = defaultdict(float)
    for (left_out, words), share in zip(extras, weight.tolist(), strict=True):
        for word in set(words):
            added[left_out, word] += share
    rows = []
    for (left_out, words), share in zip(extras, weight.tolist(), strict=True):
        rarest, rest = min(words, key=own.words.__getitem__, default=""), " ".join(words)
        commonest = max(own.words[word] for word in (*words, ""))
        # Beside "Samoa", the other word of "American Samoa" says which one, and is no short name for it.
        is_name = rest in own.heads or rest in other.heads
        rows.append(
            (own.words[rarest], other.words[rarest], added[left_out, rarest] - share, commonest, is_name)
        )
    in_own, in_other, dropped, in_most, names_another = np.array(rows).T
    name = ("left", "right")[side]
    return {
        f"{name}_word_in_own": in_own,
        f"{name}_word_in_other": in_other,
        f"{name}_word_share": (in_own - 1) / len(own.names),
        f"{name}_commonest_share": (in_most - 1) / len(own.names),
        f"{name}_word_dropped": np.where(in_own, dropped, -1),
        f"{name}_rest_is_name": names_another,
    }


def habit_features(pairs: ValuePairs, scores: np.ndarray, left: Wording, right: Wording) -> Features:
    """`scores` are the first trees' for these pairs."""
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
    theirs = {cell.identity for cell in right.names}
    equal = [cell.folded + " " for cell in left.names if cell.identity in theirs]
    paired = len(equal) + vote.sum() - vote
    habits: dict[str, list[Hashable]] = {
        "words": [each.words for each in differences],
        "letters": [each.letters for each in differences],
        "word_counts": [tuple(map(len, each.words)) for each in differences],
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
    features |= _word_features(0, differences, vote, left, right)
    features |= _word_features(1, differences, vote, right, left)

    partners = greatest(b, sure, b.max() + 1)
    unequal, free = len(left.names) - len(equal), len(right.names) - len(equal)
    # To a pair that differs in some other way, those that only follow the list's habit are as good as equal.
    habitual = _commonest_other(list(zip(habits["shape"], habits["word_counts"], strict=True)), vote)
    return features | {
        "settled_of_paired": (len(equal) + habitual) / (paired + 1),
        "left_yield": (sure.sum() - sure + 0.5) / (unequal + 1),
        "right_yield": (partners.sum() - partners[b] + 0.5) / (free + 1),
        "second_spellings": ((sure * taken).sum() - sure * taken + 0.2) / (sure.sum() - sure + 2),
        "collisions": np.full(len(a), (sure.sum() - partners.sum() + 0.2) / (sure.sum() + 2)),
        "unequal": unequal - habitual,
        "free": free - habitual,
        "with_encoder": np.full(len(a), "meaning" in pairs.features),
    }
