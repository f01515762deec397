"""A join's record, with the figures that its SQL gives, from the matches of two keys."""

import time
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from datahub_joins.matching.row_matcher import Cells, KeySet, Match
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.measuring import Measurement, Side
from datahub_joins.records.joins import Join, Key, percent
from datahub_joins.records.profiles import Spelling, TableProfile
from datahub_joins.sql.statements import join_sql


def _measurement(left: KeySet, right: KeySet, matches: Mapping[Cells, Match], *, exact: bool) -> Measurement:
    arriving: Counter[Cells] = Counter()
    for key, match in matches.items():
        arriving[match.right] += left.counts[key]
    partners = [right.counts[key] for key in arriving]
    return Measurement(
        Side(left.counts.total(), len(left.counts), arriving.total(), max(arriving.values(), default=0)),
        Side(right.counts.total(), len(right.counts), sum(partners), max(partners, default=0)),
        sum(rows * right.counts[key] for key, rows in arriving.items()),
        len(arriving),
        exact,
        time.time(),
    )


def _reasons(left: KeySet, matches: Mapping[Cells, Match]) -> list[str]:
    if not matches:
        return ["No key matches in every cell, but some rows agree in part of the key and beyond it."]
    equal = sum(left.counts[key] for key, match in matches.items() if key == match.right)
    loose = [left.counts[key] for key, match in matches.items() if key != match.right]
    rows = left.counts.total()
    reasons = [f"{percent(equal / rows)} of the left rows have an equal key on the right."]
    if loose:
        reasons.append(
            f"{percent(sum(loose) / rows)} more have one that is spelled differently. The crosswalk gives "
            f"each of those {len(loose):,} keys a score below 1: look them over before relying on the join."
        )
    return reasons


def matched_join(
    tables: tuple[TableProfile, TableProfile],
    keys: tuple[Key, Key],
    values: tuple[KeySet, KeySet],
    matches: Mapping[Cells, Match],
    confidence: float,
    crosswalk: str | None,
) -> Join:
    """A shared key. It is fuzzy, and goes through `crosswalk`, if there is one."""
    spellings = {t.column(name).spelling for t, key in zip(tables, keys, strict=True) for name in key.columns}
    plain = all(spelling == Spelling(spelling.style) for spelling in spellings)
    measurement = _measurement(*values, matches, exact=plain)
    join = build_join(tables, keys, "shared", confidence, measurement, _reasons(values[0], matches))
    if crosswalk is None:
        return join
    sql = join_sql(tables[0], keys[0].columns, tables[1], keys[1].columns, "fuzzy", crosswalk=crosswalk)
    return replace(join, matching="fuzzy", sql=sql, crosswalk=crosswalk)
