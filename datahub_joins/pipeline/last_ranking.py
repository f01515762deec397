"""The last ranking of the lake, which stands for as long as no table has changed enough to upset it."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from datahub_joins.discover.reasons import reasons_for
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.measuring import KeyPair, Measurement, Measurer
from datahub_joins.pipeline.slight_changes import SLIGHT, are_slight
from datahub_joins.records.joins import Join, NearMiss
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store

_LARGE_LAKE = 5_000
"""Columns. A smaller lake is ranked again on any change, since that takes next to no time."""

_Versions = dict[str, tuple[str, float, bool]]


class _Ranking(Struct):
    """Changes add up, so the lake is always compared with what it was when it was ranked."""

    settings: bytes
    ranked: _Versions
    current: _Versions
    joins: list[Join]
    rates: list[tuple[KeyPair, float]] = []
    """The match rates at the ranking, of the pairs that have been measured again since."""


def keep_ranking(store: Store, settings: bytes, profiles: Sequence[TableProfile], joins: list[Join]) -> None:
    versions = _versions(profiles)
    store.keep_ranking(msgspec.msgpack.encode(_Ranking(settings, versions, versions, joins)), afresh=True)


def standing_joins(
    store: Store, settings: bytes, profiles: Sequence[TableProfile], measurer: Measurer
) -> list[Join] | None:
    """The last ranking's joins, with those of slightly changed tables measured again. None if it is outdated."""
    stored, versions = store.ranking(), _versions(profiles)
    last = store.decode(stored, _Ranking) if stored else None
    if last is None or last.settings != settings or last.current.keys() != versions.keys():
        return None
    changed = {name for name in versions if versions[name] != last.current[name]}
    if not changed:
        return last.joins
    if sum(len(profile.columns) for profile in profiles) < _LARGE_LAKE:
        return None
    earlier = store.ranked_profiles()
    as_ranked = {name: last.ranked[name] for name in versions if versions[name] != last.ranked[name]}
    if _versions(earlier.values()) != as_ranked or not are_slight(earlier, profiles):
        return None

    def touched(pair: Join | NearMiss) -> bool:
        return pair.left.table in changed or pair.right.table in changed

    misses = store.near_misses()
    weighed: list[Join | NearMiss] = [*misses, *last.joins]
    due = {(pair.left, pair.right): pair.match_rate for pair in weighed if touched(pair)}
    rates, measured = due | dict(last.rates), measurer(list(due))
    if any(
        pair not in measured or abs(measured[pair].left.match_rate - rates[pair]) > SLIGHT for pair in due
    ):
        return None
    tables = {profile.name: profile for profile in profiles}
    updated = [_updated(j, measured[j.left, j.right], tables) if touched(j) else j for j in last.joins]
    if len(joins := list(filter(None, updated))) < len(updated):
        return None
    # The rates are kept first, so that a run that is killed here cannot lose them.
    store.keep_ranking(msgspec.msgpack.encode(replace(last, rates=list(rates.items()))), afresh=False)
    store.replace_near_misses(
        replace(m, match_rate=measured[m.left, m.right].left.match_rate) if touched(m) else m for m in misses
    )
    ranking = _Ranking(settings, last.ranked, versions, joins, list(rates.items()))
    store.keep_ranking(msgspec.msgpack.encode(ranking), afresh=False)
    return joins


def _versions(profiles: Iterable[TableProfile]) -> _Versions:
    return {p.name: (p.fingerprint, p.profiled_at, bool(p.table.files)) for p in profiles}


def _updated(join: Join, measurement: Measurement, tables: dict[str, TableProfile]) -> Join | None:
    """None if it has become another kind of join."""
    keys = join.left, join.right
    figures, *facts = reasons_for(keys, join.relation, {}, measurement)
    pair = tables[join.left.table], tables[join.right.table]
    reasons = figures, *join.evidence.reasons[1:]
    new = build_join(pair, keys, join.relation, join.confidence, measurement, reasons)
    same = (new.cardinality, new.matching) == (join.cardinality, join.matching) and set(facts) <= set(reasons)
    return replace(new, repeated=join.repeated) if same else None
