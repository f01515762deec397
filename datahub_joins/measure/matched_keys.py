"""The figures of a join whose keys have been matched value by value."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from datahub_joins.matching.row_matcher import Cells, KeySet, Match
from datahub_joins.measure.measurement import Measurement, Overlap
from datahub_joins.profile.hash_counts import counted
from datahub_joins.wording import count_of


def measure_matches(left: KeySet, right: KeySet, matches: Mapping[Cells, Match]) -> Measurement:
    """The crosswalk turns left keys into right ones, which are then counted as those of any join."""
    numbers: dict[Cells, int] = {}
    arriving = np.array(
        [numbers.setdefault(match.right, len(numbers)) for match in matches.values()], np.int64
    )
    ours = counted(arriving, np.array([left.counts[key] for key in matches], np.int64))
    theirs = np.arange(len(numbers)), np.array([right.counts[key] for key in numbers], np.int64)
    found = Overlap.of(ours, theirs).measurement(*((s.counts.total(), len(s.counts)) for s in (left, right)))
    guessed = sum(left.counts[key] for key, match in matches.items() if key != match.right)
    return replace(found, left=replace(found.left, guessed=guessed))


def reasons_for_matches(left: KeySet, matches: Mapping[Cells, Match]) -> tuple[str, ...]:
    if not matches:
        return ("No key matches in every cell, but some rows agree in part of the key and beyond it.",)
    if loose := sum(key != match.right for key, match in matches.items()):
        return (
            f"The crosswalk pairs {count_of(loose, 'key')} with one spelled differently, at a score below 1.",
        )
    return (
        f"{len(matches):,} of the {len(left.counts):,} distinct keys have an equal one in the other table.",
    )
