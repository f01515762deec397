"""The last ranking of the lake, which stands for as long as no table has changed enough to upset it."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.discover.figures import build_join
from datahub_joins.discover.measure import Measurement, Measurer
from datahub_joins.discover.reasons import reasons_for
from datahub_joins.records.joins import Join, NearMiss
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store

_LARGE_LAKE = 5_000
"""Columns. A smaller lake is ranked again on any change, since that takes next to no time."""
_SLIGHT = 0.05
_HASHES = 64


class _Ranking(Struct):
    settings: bytes
    versions: dict[str, tuple[str, float, bool]]
    joins: list[Join]


def keep_ranking(
    store: Store, settings: bytes, profiles: Sequence[TableProfile], joins: list[Join], *, afresh: bool = True
) -> None:
    """Changes add up: a table is always compared with what it was when the lake was last ranked `afresh`."""
    entries = {"": msgspec.msgpack.encode(_Ranking(settings, _versions(profiles), joins))}
    if afresh and sum(len(profile.columns) for profile in profiles) >= _LARGE_LAKE:
        entries |= {f"/{p.name}": msgspec.msgpack.encode(_outline(p)) for p in profiles}
    store.put("ranking", entries, replace_all=afresh)


def standing_joins(
    store: Store, settings: bytes, profiles: Sequence[TableProfile], measurer: Measurer
) -> list[Join] | None:
    """The last ranking's joins, with those of slightly changed tables measured again. None if it is outdated."""
    stored = store.get("ranking", [""])
    last = msgspec.msgpack.decode(stored[""], type=_Ranking) if stored else None
    versions = _versions(profiles)
    if last is None or last.settings != settings or last.versions.keys() != versions.keys():
        return None
    changed = {p.name: p for p in profiles if versions[p.name] != last.versions[p.name]}
    if not changed:
        return last.joins
    outlines = store.get("ranking", [f"/{name}" for name in changed])
    if len(outlines) < len(changed) or not all(
        _is_slight(msgspec.msgpack.decode(outline, type=TableProfile), _outline(changed[name[1:]]))
        for name, outline in outlines.items()
    ):
        return None

    def touched(pair: Join | NearMiss) -> bool:
        return pair.left.table in changed or pair.right.table in changed

    misses = store.near_misses()
    weighed: list[Join | NearMiss] = [*misses, *last.joins]
    rates = {(pair.left, pair.right): pair.match_rate for pair in weighed if touched(pair)}
    measured = measurer(list(rates))
    if any(
        k not in measured or abs(measured[k].left.match_rate - rate) > _SLIGHT for k, rate in rates.items()
    ):
        return None
    tables = {profile.name: profile for profile in profiles}
    updated = [_updated(j, measured[j.left, j.right], tables) if touched(j) else j for j in last.joins]
    if len(joins := list(filter(None, updated))) < len(updated):
        return None
    store.replace_near_misses(
        replace(m, match_rate=measured[m.left, m.right].left.match_rate) if touched(m) else m for m in misses
    )
    keep_ranking(store, settings, profiles, joins, afresh=False)
    return joins


def _versions(profiles: Sequence[TableProfile]) -> dict[str, tuple[str, float, bool]]:
    return {p.name: (p.fingerprint, p.profiled_at, bool(p.table.files)) for p in profiles}


def _outline(profile: TableProfile) -> TableProfile:
    columns = tuple(
        replace(c, stats=b"", sketch=c.sketch[: 4 * _HASHES], local=None) for c in profile.columns
    )
    return replace(profile, table=replace(profile.table, files=()), relation="", columns=columns)


def _is_slight(old: TableProfile, new: TableProfile) -> bool:
    """The same columns and keys, with nearly the same counts and values."""
    shapes = (
        (p.hashing, p.keys, p.share_read, [(c.column, c.kind, c.spelling) for c in p.columns])
        for p in (old, new)
    )
    if next(shapes) != next(shapes):
        return False
    for a, b in zip(old.columns, new.columns, strict=True):
        counts = np.array([[old.rows, a.filled, a.distinct], [new.rows, b.filled, b.distinct]])
        before, after = (np.frombuffer(column.sketch, np.uint32) for column in (a, b))
        # A new value among the lowest hashes also pushes the last one out.
        renewed = len(np.setxor1d(before, after)) / 2
        if (np.ptp(counts, axis=0) > _SLIGHT * counts[0]).any() or renewed > _SLIGHT * len(before):
            return False
    return True


def _updated(join: Join, measurement: Measurement, tables: dict[str, TableProfile]) -> Join | None:
    """None if it has become another kind of join."""
    keys = join.left, join.right
    figures, *facts = reasons_for(keys, join.relation, {}, measurement)
    pair = tables[join.left.table], tables[join.right.table]
    reasons = figures, *join.evidence.reasons[1:]
    new = build_join(pair, keys, join.relation, join.confidence, measurement, reasons)
    same = (new.cardinality, new.matching) == (join.cardinality, join.matching) and set(facts) <= set(reasons)
    return replace(new, repeated=join.repeated) if same else None
