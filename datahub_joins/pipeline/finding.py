"""Discover the joins of profiled tables, and keep them in the store."""

from collections.abc import Callable, Sequence
from importlib.metadata import version

import msgspec

from datahub_joins.budget import Resources
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError
from datahub_joins.lake import Access
from datahub_joins.models.loading import Models
from datahub_joins.pipeline.last_ranking import keep_ranking, standing_joins
from datahub_joins.pipeline.stored_measurer import StoredMeasurer
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import MIN_CONFIDENCE, Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.store import Store
from datahub_joins.store.database import apply_decisions
from datahub_joins.store.model_shelf import ModelShelf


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
    with store.locked():
        _check_current(store, profiles)
        profiles = sorted(profiles, key=lambda profile: profile.name)
        ranking = load_models(store, models, access)
        decisions = store.decisions()
        wanted = only_pairs or (lambda left, right: True)
        settings = msgspec.msgpack.encode(
            (version("datahub-joins"), ranking.version, decisions, measure, min_confidence)
        )
        measurer = StoredMeasurer(
            store,
            profiles,
            access,
            wanted if measure else lambda *_: False,
            progress,
            resources=resources,
            whole_lake=True,
        )
        joins = standing_joins(store, settings, profiles, measurer)
        if joins is None:
            # These imports take as long as all the rest of a scan that finds little changed.
            from datahub_joins.discover.discovery import discover
            from datahub_joins.discover.index.lake_index import Lake

            found = discover(Lake(profiles), ranking, measurer, decisions, min_confidence, progress)
            joins = found.joins
            store.keep_ranking(None, afresh=True)
            store.replace_near_misses(found.near_misses)
            measurer.forget_others()
            if measurer.complete:
                keep_ranking(store, settings, profiles, joins)
        if encoder:
            from datahub_joins.discover.fuzzy_joins import fuzzy_joins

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


def _check_current(store: Store, profiles: Sequence[TableProfile]) -> None:
    stored = store.fingerprints()
    for profile in profiles:
        if profile.table.files and stored.get(profile.name, [profile.fingerprint])[0] != profile.fingerprint:
            raise JoinsError(
                f"The store in {store.folder} is in use: another run has just profiled a different version of "
                f"{profile.name}. Run again."
            )
