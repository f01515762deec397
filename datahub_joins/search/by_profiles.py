"""Score other tables' keys for one key, from profiles alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from datahub_joins.discover.discovery import join_of
from datahub_joins.discover.estimates import estimate
from datahub_joins.discover.index.column_index import TEXT, ColumnIndex
from datahub_joins.discover.index.lake_index import NEARLY_UNIQUE, LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.derived_keys import best_forms, proven
from datahub_joins.discover.propose.overlaps import LEAST_CONTAINMENT, containment
from datahub_joins.discover.rank.key_features import key_features
from datahub_joins.discover.rank.profile_features import freyja_quality
from datahub_joins.discover.rank.shared_keys import by_chance
from datahub_joins.discover.select.selection import Contender
from datahub_joins.models.loading import Features, Model, Models
from datahub_joins.records.joins import Join
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import Key

_SIBLINGS = 0.5
_BY_CHANCE = 0.3


def score_profiles(
    query: TableProfile,
    columns: Sequence[str],
    keys: Sequence[Key],
    stepped: Sequence[Key],
    profiles: Mapping[str, TableProfile],
    models: Models,
    k: int,
) -> list[Join]:
    """The best `k` of these keys for the query's columns, with estimated figures. The `stepped` ones need a step."""
    tables = [query, *(profiles[name] for name in sorted({key.table for key in (*keys, *stepped)}))]
    index = ColumnIndex(tables)
    ours = [index.number(0, name) for name in columns]
    sources = [column for key in stepped for column in index.numbers(key) or ()]
    theirs = np.flatnonzero(np.isin(index.source, sources)).tolist()
    candidates = Candidates.of((ours, index.numbers(key) or ()) for key in keys)
    derived = Candidates.of(
        ([a], [b]) for a in index.forms(ours) for b in theirs if index.derived[[a, b]].any()
    )
    lake = LakeIndex(tables, only=np.union1d(ours, np.concatenate((candidates + derived).members()[:2])))
    if len(ours) == 1 and lake.key_like[ours[0]]:
        candidates = candidates[lake.key_like[candidates.right[:, 0]]]
    if len(derived):
        candidates += _worth_a_step(lake, derived)
    return _best(lake, candidates, _confidence(lake, models, candidates), k) if len(candidates) else []


def _worth_a_step(lake: LakeIndex, candidates: Candidates) -> Candidates:
    ours, theirs, _ = candidates.members()
    forward, backward = containment(lake, np.append(ours, theirs), np.append(theirs, ours)).reshape(2, -1)
    keys = (lake.key_like | lake.derived)[theirs] & ~lake.is_derived("versioned-part")[theirs]
    keys &= ~lake.is_derived("versioned", "versioned-part")[ours]
    refers, is_referred_to = (keys & (share >= LEAST_CONTAINMENT) for share in (forward, backward))
    if not (refers | is_referred_to).any():
        return candidates[refers]
    both_ways = proven(lake, candidates + Candidates.single(theirs, ours)).reshape(2, -1)
    kept = (both_ways & [refers, is_referred_to]).any(axis=0)
    return candidates[kept][best_forms(lake, candidates[kept], 100 * forward[kept])[0]]


def _confidence(lake: LakeIndex, models: Models, candidates: Candidates) -> np.ndarray:
    """The likeliest of: the query refers to the key, the key refers to the query, both name the same things."""
    count = len(candidates)
    both_ways = candidates + Candidates(candidates.right, candidates.left)
    features = key_features(lake, models.freyja, both_ways)
    unique = np.array([_is_unique(lake, right) for _, right in both_ways.pairs()])
    possible = unique & (features["least_containment"] >= LEAST_CONTAINMENT)
    reference = _predicted(models.shortlist, features, possible).reshape(2, count).max(axis=0)
    left, right, starts = candidates.members()
    entities, ids = lake.distinctive, lake.names.identifier & ~lake.names.bare_identifier
    # Two foreign keys to one parent overlap as any counters do, so only their names show that they join.
    siblings = _SIBLINGS * features["least_name_fit"][:count] ** 4 * ids[left[starts]] * ids[right[starts]]
    both_entities = np.logical_or.reduceat(entities[left] & entities[right], starts)
    shared = _predicted(models.shared, features, np.tile(both_entities, 2))
    shared *= np.where(by_chance(features), _BY_CHANCE, 1)
    shared = np.where(both_entities, shared.reshape(2, count).max(axis=0), siblings)
    held, covered = features["least_containment"].reshape(2, count)
    jaccard = held * covered / np.maximum(held + covered - held * covered, 1e-9)
    # Among keys that are surely the same thing, the one that shares the most is the most useful.
    return np.maximum(reference, shared) ** 0.5 * np.maximum(held, covered) ** 0.25 * (0.8 + 0.2 * jaccard)


def _predicted(model: Model, features: Features, wanted: np.ndarray) -> np.ndarray:
    """0 for the rows that are not wanted, which are most."""
    chances = np.zeros(len(wanted))
    if wanted.any():
        chances[wanted] = model.predict({name: values[wanted] for name, values in features.items()})
    return chances


def score_freyja(lake: LakeIndex, models: Models, table: int, column: str, k: int) -> list[Join]:
    """FREYJA alone: other tables' columns by predicted quality, which stands in `confidence`.

    Text is not tried on numbers, which FREYJA's own code leaves out.
    """
    asked, text = lake.number(table, column), lake.kind == TEXT
    others = np.flatnonzero(
        (lake.table != table) & ~lake.derived & (lake.distinct > 0) & (text == text[asked])
    )
    query = np.full(len(others), asked)
    quality = freyja_quality(lake, models.freyja, query, others, with_words=True)
    return _best(lake, Candidates.single(query, others), np.clip(quality, 1e-4, 1), k)


def _is_unique(lake: LakeIndex, key: Sequence[int]) -> bool:
    if len(key) == 1:
        return bool(lake.uniqueness[key[0]] >= NEARLY_UNIQUE)
    return any(set(unique) <= set(key) for unique in lake.keys[lake.table[key[0]]])


def _best(lake: LakeIndex, candidates: Candidates, confidence: np.ndarray, k: int) -> list[Join]:
    best = np.argsort(-confidence, kind="stable")[:k]
    best = best[confidence[best] > 0]
    chosen = candidates[best]
    if len(chosen) == 0:
        return []
    return [
        join_of(
            lake,
            Contender(left, right, "reference" if _is_unique(lake, right) else "shared", chance, figures, {}),
        )
        for (left, right), chance, figures in zip(
            chosen.pairs(), confidence[best], estimate(lake, chosen), strict=True
        )
    ]
