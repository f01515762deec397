"""The figures of a join whose keys have been matched value by value."""

import time
from collections import Counter
from collections.abc import Mapping

from datahub_joins.matching.row_matcher import Cells, KeySet, Match
from datahub_joins.measure.measurement import Measurement, Side
from datahub_joins.records.joins import percent


def measure_matches(left: KeySet, right: KeySet, matches: Mapping[Cells, Match]) -> Measurement:
    arriving: Counter[Cells] = Counter()
    for key, match in matches.items():
        arriving[match.right] += left.counts[key]
    partners = [right.counts[key] for key in arriving]
    return Measurement(
        Side(left.counts.total(), len(left.counts), arriving.total(), max(arriving.values(), default=0)),
        Side(right.counts.total(), len(right.counts), sum(partners), max(partners, default=0)),
        sum(rows * right.counts[key] for key, rows in arriving.items()),
        len(arriving),
        False,
        time.time(),
    )


def reasons_for_matches(left: KeySet, matches: Mapping[Cells, Match]) -> tuple[str, ...]:
    if not matches:
        return ("No key matches in every cell, but some rows agree in part of the key and beyond it.",)
    equal = sum(left.counts[key] for key, match in matches.items() if key == match.right)
    loose = [left.counts[key] for key, match in matches.items() if key != match.right]
    rows = left.counts.total()
    reasons = [f"{percent(equal / rows)} of the left rows have an equal key on the right."]
    if loose:
        reasons.append(
            f"{percent(sum(loose) / rows)} more have one that is spelled differently. The crosswalk gives "
            f"each of those {len(loose):,} keys a score below 1: look them over before relying on the join."
        )
    return tuple(reasons)
