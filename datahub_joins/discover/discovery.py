"""From profiles to suggested joins: propose, rank, measure, select."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from datahub_joins.discover.estimates import estimate, specs_of
from datahub_joins.discover.given import crosswalk_contender, given_contender, relation_of
from datahub_joins.discover.index.lake_index import LakeIndex
from datahub_joins.discover.propose.candidates import Candidates
from datahub_joins.discover.propose.derived_keys import best_forms, proven
from datahub_joins.discover.rank.references import (
    EXPLAINING_FEATURES,
    Scored,
    reference_candidates,
    shortlist_references,
    with_context,
)
from datahub_joins.discover.rank.shared_keys import shortlist_shared
from datahub_joins.discover.reasons import reasons_for
from datahub_joins.discover.select.databases import Databases
from datahub_joins.discover.select.derived import allow_for_undeclared_times, settle_derived
from datahub_joins.discover.select.fuzzy import choose_fuzzy
from datahub_joins.discover.select.parents import choose_parents
from datahub_joins.discover.select.selection import Contender, FeatureRow, Selection
from datahub_joins.discover.select.shared import choose_shared
from datahub_joins.groupwise import blocks_of
from datahub_joins.measure.figures import build_join
from datahub_joins.measure.measurement import Measurement, Measurer
from datahub_joins.measure.measuring import CachedMeasurer
from datahub_joins.models.loading import Model, Models
from datahub_joins.profile.unique_keys import WIDEST_KEY
from datahub_joins.progress import Progress, silent
from datahub_joins.records.joins import MIN_CONFIDENCE, Decision, Discovery, Join, NearMiss, Relation
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, Key, join_id
from datahub_joins.store.join_patterns import JoinPattern, in_force
from datahub_joins.usage.knowledge import Knowledge
from datahub_joins.workspace import Workspace

if TYPE_CHECKING:
    from datahub_joins.discover.fuzzy_joins import FuzzyJoins
    from datahub_joins.discover.known.choosing import KnownJoins

_MEASURED_A_BLOCK = 40_000


@dataclass(frozen=True)
class Measured:
    """The measured candidates, with all that the ranker needs to know of the references among them."""

    references: Scored
    """Those that the data does not refute, each with the shortlist model's probability."""
    figures: list[Measurement]
    refuted: list[Contender]
    sharing: list[Contender]
    """The candidates for shared keys."""
    certain: list[Contender]
    """The accepted and declared joins."""


def discover_lake(
    workspace: Workspace,
    profiles: Sequence[TableProfile],
    decisions: Sequence[Decision] = (),
    min_confidence: float = MIN_CONFIDENCE,
    fuzzy: "FuzzyJoins | None" = None,
    knowledge: Knowledge | None = None,
    accepted_fuzzy: Sequence[JoinSpec] = (),
) -> Discovery:
    rejected = {decision.id for decision in decisions if decision.verdict == "rejected"}
    lake, measurer, models = (
        LakeIndex(profiles),
        CachedMeasurer(workspace, profiles, rejected),
        workspace.models,
    )
    patterns = in_force(workspace.store.patterns())

    def measure(heeded: Sequence[Decision]) -> Measured:
        with lake.spread_over(workspace.scheduler):
            own = measure_candidates(
                lake, models, measurer, heeded, min_confidence, workspace.progress, patterns
            )
        given = (
            given_contender(lake, measurer, d.spec) for d in heeded if d.spec and d.verdict != "rejected"
        )
        own.certain.extend(filter(None, given))
        return own

    measured = measure(decisions)
    if lapsed := _lapsed(lake, measured.certain, decisions):
        measured = measure([decision for decision in decisions if decision.id not in lapsed])
    selection = Selection(lake, min_confidence)
    known = None
    if knowledge and knowledge.queries:
        from datahub_joins.discover.known.choosing import KnownJoins  # It imports sqlglot.

        known = KnownJoins(lake, measurer, knowledge, _decided(decisions))
    contenders = _choose(lake, selection, measured, models.ranker, known)
    del measured  # Its features are large, and the joins are still to be made.
    if lapsed:
        followed = {contender.join_id(lake) for contender in contenders if not contender.objection}
        contenders += [contender for id_, contender in lapsed.items() if id_ not in followed]
    unread, crosswalks = frozenset(measurer.unread), {}
    if fuzzy or accepted_fuzzy:
        chosen = [contender for contender in contenders if not contender.objection]
        plain = [each for each in chosen if not each.measurement.spec]
        loose = fuzzy.contenders(lake, plain, decisions, accepted_fuzzy) if fuzzy else []
        matched = {contender.join_id(lake) for contender in loose}
        loose += filter(
            None, (crosswalk_contender(lake, measurer, s) for s in accepted_fuzzy if s.id not in matched)
        )
        choose_fuzzy(selection, loose, chosen, {spec.id for spec in accepted_fuzzy})
        contenders += loose
        if fuzzy:
            crosswalks = fuzzy.write_crosswalks(loose)
            unread |= fuzzy.unread
    found = replace(_discovery(lake, contenders), unread=unread, crosswalks=crosswalks)
    return known.noted(found) if known else found


def _lapsed(
    lake: LakeIndex, certain: Sequence[Contender], decisions: Sequence[Decision]
) -> dict[str, Contender]:
    """By id, the accepted joins in which no row matches any more.

    Their keys may be written in a new way, as with another prefix, so their columns are ranked like any others.
    """
    accepted = {decision.id for decision in decisions if decision.verdict == "accepted"}
    return {
        id_: each
        for each in certain
        if each.measurement.left.rows and each.measurement.right.rows and not each.measurement.joined_rows
        if (id_ := each.join_id(lake)) in accepted
    }


def measure_candidates(
    lake: LakeIndex,
    models: Models,
    measurer: Measurer,
    decisions: Sequence[Decision] = (),
    min_confidence: float = MIN_CONFIDENCE,
    progress: Progress = silent,
    patterns: Sequence[JoinPattern] = (),
) -> Measured:
    shortlisted, shared = _ranked(lake, models, min_confidence, progress)
    shortlisted, shared = (
        _unpatterned(lake, _undecided(lake, scored, decisions), patterns)
        for scored in (shortlisted, shared[proven(lake, shared.candidates)])
    )
    kept = _kept(lake, decisions)

    of_references, of_shared, of_kept = _measure(
        lake, measurer, shortlisted.candidates, shared.candidates, kept
    )
    shortlisted, own, counted = _best_spellings(lake, shortlisted, of_references)
    standing, features = with_context(lake, shortlisted, counted)
    fallen = np.setdiff1d(np.arange(len(own)), standing)
    refuted = _contenders("reference", shortlisted[fallen], [own[i] for i in fallen])
    for contender in refuted:
        contender.confidence = 0
        unique = relation_of(contender.measurement) == "reference"
        contender.objection = "Too few of its keys match." if unique else "The second key is not unique."
    return Measured(
        Scored(shortlisted.candidates[standing], features, shortlisted.chance[standing]),
        [own[i] for i in standing],
        refuted,
        _contenders("shared", *_best_spellings(lake, shared, of_shared)[:2]),
        [
            Contender(left, right, relation_of(measurement), 1.0, measurement, {})
            for (left, right), measurement in zip(kept.pairs(), _figures(lake, kept, of_kept), strict=True)
        ],
    )


def _ranked(lake: LakeIndex, models: Models, least: float, progress: Progress) -> tuple[Scored, Scored]:
    """The references and the shared keys that are worth measuring."""
    progress("Ranking", 0, 2)
    candidates = reference_candidates(lake)
    shortlisted = shortlist_references(lake, models, candidates)
    progress("Ranking", 1, 2)
    shared = shortlist_shared(lake, models, candidates[candidates.arity > 1], least)
    progress("Ranking", 2, 2)
    return shortlisted, shared


def _measure(lake: LakeIndex, measurer: Measurer, *groups: Candidates) -> list[list[Measurement | None]]:
    """Each group's measurements. Counting takes far more memory than its results, so it goes a block at a time."""
    candidates = Candidates.joined(groups)
    found: list[Measurement | None] = [None] * len(candidates)
    for block in map(np.sort, blocks_of(lake.table[candidates.left[:, 0]], _MEASURED_A_BLOCK)):
        ids = functools.cache(lake.ids)
        pairs = [(ids(left), ids(right)) for left, right in candidates[block].pairs()]
        measurements = measurer(pairs)
        for at, pair in zip(block.tolist(), pairs, strict=True):
            found[at] = measurements.get(pair)
    return [found[start:end] for start, end in pairwise(accumulate(map(len, groups), initial=0))]


def _figures(
    lake: LakeIndex, candidates: Candidates, found: Sequence[Measurement | None]
) -> list[Measurement]:
    """Each candidate's measurement, or else an estimate from the profiles."""
    estimates = iter(estimate(lake, candidates[np.array([each is None for each in found], bool)]))
    return [each or next(estimates) for each in found]


def _best_spellings(
    lake: LakeIndex, scored: Scored, measurements: Sequence[Measurement | None]
) -> tuple[Scored, list[Measurement], list[Measurement | None]]:
    """Of the candidates for one pair of keys, the one that matches most rows without multiplying them.

    They come with their figures, and with their measurements where they have any.
    """
    figures = _figures(lake, scored.candidates, measurements)
    unique = np.array([relation_of(m) == "reference" for m in figures], bool)
    merit = np.array([m.left.matched for m in figures], float)
    merit += unique * (merit > 0) * merit.max(initial=0)
    best, keys = best_forms(lake, scored.candidates, merit)
    scored = scored[best]
    counted = [measurements[i] for i in best]
    return Scored(keys, scored.features, scored.chance), [figures[i] for i in best], counted


def choose(
    lake: LakeIndex, measured: Measured, ranker: Model, min_confidence: float = MIN_CONFIDENCE
) -> list[Join]:
    """The exact joins that this ranker leads to. Training compares rankers by them."""
    return _discovery(lake, _choose(lake, Selection(lake, min_confidence), measured, ranker)).joins


def _choose(
    lake: LakeIndex,
    selection: Selection,
    measured: Measured,
    ranker: Model,
    known: "KnownJoins | None" = None,
) -> list[Contender]:
    standing = measured.references
    ranked = Scored(standing.candidates, standing.features, ranker.predict(standing.features))
    references = _contenders("reference", ranked, measured.figures)
    sharing = list(map(copy.copy, measured.sharing))
    for contender in measured.certain:
        selection.take(contender)
    allow_for_undeclared_times(selection, references)
    choose_parents(selection, references)
    settle_derived(selection, references)
    Databases(selection).refuse_attributes(references)
    choose_shared(selection, sharing)
    for contender in references:
        if contender.measurement.measured_at or lake.repeated_ids[contender.right[0]]:
            contender.relation = relation_of(contender.measurement)
    inferred = known.choose(selection, references, sharing) if known else references + sharing
    return measured.certain + inferred + measured.refuted


def _discovery(lake: LakeIndex, contenders: Sequence[Contender]) -> Discovery:
    chosen = sorted((c for c in contenders if not c.objection), key=lambda c: -c.confidence)
    misses: dict[tuple, NearMiss] = {}
    key = functools.cache(lake.key)
    for c in contenders:
        if c.objection and (c.left, c.right) not in misses:
            rate = c.measurement.left.match_rate
            misses[c.left, c.right] = NearMiss(key(c.left), key(c.right), c.confidence, rate, c.objection)
    return Discovery(_mark_repeats(lake, chosen), list(misses.values()), placements=lake.kinship.placements())


def join_of(lake: LakeIndex, contender: Contender) -> Join:
    keys = lake.key(contender.left), lake.key(contender.right)
    tables = lake.profiles[lake.table[contender.left[0]]], lake.profiles[lake.table[contender.right[0]]]
    reasons = contender.reasons or reasons_for(
        keys, contender.relation, contender.features, contender.measurement, tables[1].share_read < 1
    )
    return build_join(
        tables, keys, contender.relation, contender.confidence, contender.measurement, reasons, contender.via
    )


def _decided(decisions: Sequence[Decision]) -> set[str]:
    """The ids of the decided joins. One column of a rejected key is no better than the whole."""
    return {decision.id for decision in decisions} | {
        join_id(Key(d.left.table, (a,)), Key(d.right.table, (b,)))
        for d in decisions
        if d.verdict == "rejected" and not d.spec
        for a, b in zip(d.left.columns, d.right.columns, strict=True)
    }


def _undecided(lake: LakeIndex, scored: Scored, decisions: Sequence[Decision]) -> Scored:
    if not (decided := _decided(decisions)):
        return scored
    kept = {decision.id for decision in decisions if decision.verdict != "rejected"}
    ids = ({spec.id for spec in specs_of(lake, *pair)} for pair in scored.candidates.pairs())
    return scored[np.array([kept.isdisjoint(each) and not each <= decided for each in ids], bool)]


def _unpatterned(lake: LakeIndex, scored: Scored, patterns: Sequence[JoinPattern]) -> Scored:
    """What a pattern rejects is left out early, so that it does not take a child from its next best parent."""
    if not patterns:
        return scored
    keys = ((lake.key(left), lake.key(right)) for left, right in scored.candidates.pairs())
    return scored[np.array([not any(each.fits(*pair) for each in patterns) for pair in keys], bool)]


def _kept(lake: LakeIndex, decisions: Sequence[Decision]) -> Candidates:
    """The accepted and declared joins whose columns are still there."""
    pairs = (
        (lake.numbers(d.left), lake.numbers(d.right))
        for d in decisions
        if d.verdict != "rejected" and not d.spec
    )
    return Candidates.of((left, right) for left, right in pairs if left and right and len(left) <= WIDEST_KEY)


def _contenders(relation: Relation, scored: Scored, figures: Sequence[Measurement]) -> list[Contender]:
    features = {name: scored.features[name] for name in EXPLAINING_FEATURES if name in scored.features}
    rows = zip(scored.candidates.pairs(), scored.chance.tolist(), figures, strict=True)
    return [
        Contender(left, right, relation, chance, measurement, FeatureRow(features, row))
        for row, ((left, right), chance, measurement) in enumerate(rows)
    ]


def _mark_repeats(lake: LakeIndex, chosen: Sequence[Contender]) -> list[Join]:
    """Each yearly file keeps its join, but only one of them is listed among the parent's best."""
    seen = set()
    joins = []
    for contender in sorted(chosen, key=lambda c: -lake.kinship.plainness[lake.table[c.left[0]]]):
        join = join_of(lake, contender)
        families = lake.kinship.family[lake.table[[contender.left[0], contender.right[0]]]].tolist()
        paths = tuple(operand.transforms for operand in join.spec.left.operands)
        pattern = (*families, join.left.columns, join.right.columns, join.spec.left.condition, paths)
        joins.append(replace(join, repeated=pattern in seen))
        seen.add(pattern)
    return joins
