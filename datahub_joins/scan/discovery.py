"""Discover the joins of profiled tables, and keep them in the store."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version

import msgspec

from datahub_joins.discover.candidates import Candidates
from datahub_joins.discover.discovery import MIN_CONFIDENCE, NearMiss, discover, relation_of
from datahub_joins.discover.figures import build_join, estimate
from datahub_joins.discover.lake import Lake
from datahub_joins.discover.models import Models
from datahub_joins.discover.reasons import reasons_for
from datahub_joins.errors import JoinsError
from datahub_joins.lake import Access
from datahub_joins.polyjoin.protocol import Encoder
from datahub_joins.profile.keys import WIDEST_KEY
from datahub_joins.profile.resources import Resources
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import Join, Key
from datahub_joins.records.profiles import TableProfile
from datahub_joins.scan.measuring import StoredMeasurer
from datahub_joins.scan.naming import checked_key, stored_profile
from datahub_joins.store import Store
from datahub_joins.store.database import apply_decisions
from datahub_joins.store.models import ModelShelf


def load_models(store: Store, models: str | None, access: Access = Access()) -> Models:
    return Models.load(ModelShelf(store.models_location(models), access))


def model_version(store: Store, models: str | None, access: Access = Access()) -> str:
    return load_models(store, models, access).version


def find_joins(
    store: Store,
    profiles: Sequence[TableProfile],
    *,
    access: Access = Access(),
    models: str | None = None,
    measure: bool = True,
    min_confidence: float = MIN_CONFIDENCE,
    encoder: Encoder | None = None,
    crosswalks: str | None = None,
    only_pairs: Callable[[str, str], bool] | None = None,
    resources: Resources | None = None,
    progress: Progress = silent,
) -> list[Join]:
    """The joins to suggest, best first. With an encoder, fuzzy joins too.

    Pairs of tables for which `only_pairs` is false still compete, but are neither measured nor returned.
    """
    profiles = sorted(profiles, key=lambda profile: profile.name)
    ranking = load_models(store, models, access)
    decisions = store.decisions()
    wanted = only_pairs or (lambda left, right: True)
    inputs = (
        [(p.name, p.fingerprint, p.profiled_at, bool(p.table.files)) for p in profiles],
        *(version("datahub-joins"), ranking.version, decisions, measure, min_confidence),
    )
    run = hashlib.blake2b(msgspec.msgpack.encode(inputs)).digest()
    last = store.get("settings", ["last-run", "last-joins"])
    if last.get("last-run") == run:
        joins = msgspec.msgpack.decode(last["last-joins"], type=list[Join])
    else:
        measurer = StoredMeasurer(
            store, profiles, access, wanted if measure else lambda *_: False, progress, resources=resources
        )
        found = discover(Lake(profiles), ranking, measurer, decisions, min_confidence, progress)
        joins = found.joins
        _keep_near_misses(store, found.near_misses)
        if measurer.complete:
            store.put("settings", {"last-run": run, "last-joins": msgspec.msgpack.encode(joins)})
    if encoder:
        from datahub_joins.fuzzy.discovery import fuzzy_joins

        location = crosswalks or str(store.folder / "crosswalks")
        fuzzy = fuzzy_joins(
            store,
            profiles,
            joins,
            encoder,
            access=access,
            crosswalks=location,
            only_pairs=only_pairs,
            resources=resources,
            progress=progress,
        )
        joins = list({join.id: join for join in [*joins, *fuzzy]}.values())
    joins = [join for join in joins if wanted(join.left.table, join.right.table)]
    store.replace_joins(joins)
    return apply_decisions(joins, decisions)


def measure_join(store: Store, left: Key, right: Key, access: Access = Access()) -> Join:
    """The join of any two keys in the store, with an estimate if a table is out of reach."""
    if len(left.columns) != len(right.columns) or not 1 <= len(left.columns) <= WIDEST_KEY:
        raise JoinsError(f"A join pairs 1 to {WIDEST_KEY} columns of each table, but got {left} and {right}.")
    (left_table, left), (right_table, right) = checked_key(store, left), checked_key(store, right)
    profiles = list({left.table: left_table, right.table: right_table}.values())
    measurement = StoredMeasurer(store, profiles, access, prune=False)([(left, right)]).get((left, right))
    if measurement is None:
        lake = Lake(profiles)
        (measurement,) = estimate(
            lake, Candidates.of([(lake.numbers(left) or (), lake.numbers(right) or ())])
        )
    relation = relation_of(measurement)
    reasons = reasons_for((left, right), relation, {}, measurement)
    return build_join((left_table, right_table), (left, right), relation, 1.0, measurement, reasons)


def measure_joins(
    store: Store, joins: Sequence[Join], left: TableProfile, access: Access = Access()
) -> list[Join]:
    """Replace the estimates among these joins of one table with measured figures."""
    estimates = [join for join in joins if not join.measured and join.matching != "fuzzy"]
    profiles = {join.right.table: stored_profile(store, join.right.table) for join in estimates} | {
        left.name: left
    }
    measured = StoredMeasurer(store, list(profiles.values()), access, prune=False)(
        [(j.left, j.right) for j in estimates]
    )

    def exact(join: Join) -> Join:
        keys = join.left, join.right
        if keys not in measured:
            return join
        reasons = reasons_for(keys, join.relation, {}, measured[keys])
        tables = left, profiles[join.right.table]
        return build_join(tables, keys, join.relation, join.confidence, measured[keys], reasons)

    return list(map(exact, joins))


def near_misses(store: Store, left: str, right: str) -> list[NearMiss]:
    """The joins between two tables that the last scan weighed and turned down, likeliest first."""
    stored = store.get("near-misses", [min(left, right)]).values()
    misses = [miss for blob in stored for miss in msgspec.msgpack.decode(blob, type=list[NearMiss])]
    return sorted(
        (m for m in misses if {m.left.table, m.right.table} == {left, right}), key=lambda m: -m.confidence
    )


def _keep_near_misses(store: Store, misses: Sequence[NearMiss]) -> None:
    by_table = defaultdict(list)
    for miss in misses:
        by_table[min(miss.left.table, miss.right.table)].append(miss)
    store.put(
        "near-misses",
        {table: msgspec.msgpack.encode(own) for table, own in by_table.items()},
        replace_all=True,
    )
