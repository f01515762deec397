"""Find the joins of profiled tables, and keep them in the store."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from msgspec.structs import replace

from datahub_joins.encoder.protocol import Encoder
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.foreign_keys import declare_foreign_keys
from datahub_joins.pipeline.kept_discovery import DISCOVERY, keep_discovery, kept_discovery
from datahub_joins.records.joins import MIN_CONFIDENCE, Decision, Discovery
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec
from datahub_joins.store import Store
from datahub_joins.store.baselines import current_baselines
from datahub_joins.store.decided_joins import apply_decisions
from datahub_joins.store.join_patterns import in_force
from datahub_joins.usage.knowledge import Knowledge
from datahub_joins.workspace import Workspace

if TYPE_CHECKING:
    from datahub_joins.discover.fuzzy_joins import FuzzyJoins
    from datahub_joins.matching.crosswalks import Crosswalks


def find_joins(
    workspace: Workspace,
    profiles: Sequence[TableProfile],
    *,
    min_confidence: float = MIN_CONFIDENCE,
    encoder: Encoder | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    knowledge: Knowledge | None = None,
    published_fuzzy: Iterable[JoinSpec] = (),
) -> Discovery:
    """The joins to suggest, best first. With an encoder, fuzzy joins too.

    The whole lake is ranked again after any change, so the result does not depend on earlier runs.
    `groups` names each table's recipes. Two tables of one recipe get no fuzzy join: that recipe writes the crosswalk.
    `published_fuzzy` has the catalog's fuzzy joins, of which an empty store knows nothing.
    """
    store, cache = workspace.store, workspace.cache
    lineage = knowledge.lineage() if knowledge else {}
    profiles = [
        replace(p, table=replace(p.table, upstreams=lineage[p.name])) if p.name in lineage else p
        for p in sorted(profiles, key=lambda profile: profile.name)
    ]
    with store.locked():
        _check_current(store, profiles)
        declare_foreign_keys(store, profiles)
        decisions, patterns = store.decisions(), in_force(store.patterns())
        accepted_fuzzy = _accepted_fuzzy(store, decisions, published_fuzzy)
        tables = [
            (p.name, p.fingerprint, p.relation, p.table.in_reach, p.table.environment) for p in profiles
        ]
        folder = _crosswalks(workspace) if encoder else None
        # A dry run leaves outdated crosswalks in place, so its result must not stand in for a real run's.
        semantic = (encoder.version, folder.uri(""), workspace.dry_run) if encoder and folder else None
        settings = version("datahub-joins"), workspace.models_for(encoder).version, min_confidence, semantic
        key = DISCOVERY.key((), settings, decisions, accepted_fuzzy, patterns, tables, groups, knowledge)
        found = kept_discovery(cache, key)
        if found is None or (folder and not all(folder.holds(*pair) for pair in found.crosswalks.items())):
            # This import takes as long as all the rest of a scan that finds nothing changed.
            from datahub_joins.discover.discovery import discover_lake

            fuzzy = (
                _fuzzy_joins(workspace, profiles, encoder, folder, groups or {})
                if encoder and folder
                else None
            )
            found = discover_lake(
                workspace, profiles, decisions, min_confidence, fuzzy, knowledge, accepted_fuzzy
            )
            cache.drop_unasked()
            if not found.unread:
                keep_discovery(cache, key, found)
        store.replace_near_misses(found.near_misses)
        store.replace_labels(found.labels)
        store.replace_placements(found.placements)
        store.replace_joins(found.joins)
    return replace(found, joins=apply_decisions(found.joins, decisions, patterns))


def _accepted_fuzzy(
    store: Store, decisions: Iterable[Decision], published: Iterable[JoinSpec]
) -> list[JoinSpec]:
    """The joins that went through a crosswalk when a person accepted them."""
    if not (accepted := {decision.id for decision in decisions if decision.verdict == "accepted"}):
        return []
    specs = {id_: each.spec for id_, each in current_baselines(store).items()} | {s.id: s for s in published}
    return [specs[id_] for id_ in sorted(accepted & specs.keys()) if specs[id_].via]


def _fuzzy_joins(
    workspace: Workspace,
    profiles: Sequence[TableProfile],
    encoder: Encoder,
    folder: "Crosswalks",
    groups: Mapping[str, Sequence[str]],
) -> "FuzzyJoins":
    from datahub_joins.discover.fuzzy_joins import FuzzyJoins

    def apart(left: str, right: str) -> bool:
        return set(groups.get(left, ())).isdisjoint(groups.get(right, ()))

    return FuzzyJoins(workspace, profiles, encoder, folder, apart)


def _crosswalks(workspace: Workspace) -> "Crosswalks":
    from datahub_joins.matching.crosswalks import Crosswalks

    location = workspace.crosswalks or str(workspace.store.folder / "crosswalks")
    return Crosswalks(location, workspace.access, read_only=workspace.dry_run)


def _check_current(store: Store, profiles: Sequence[TableProfile]) -> None:
    stored = store.fingerprints()
    for profile in profiles:
        if (
            profile.table.in_reach
            and profile.name in stored
            and stored[profile.name][0] != profile.fingerprint
        ):
            raise JoinsError(
                f"The store in {store.folder} is in use: another run has just profiled a different version of "
                f"{profile.name}. Run again."
            )
