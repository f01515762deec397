"""Record the decisions of a file."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from datahub_joins.catalog.admin.review import Review, Subject
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.decision_files import FiledDecision, read_decisions
from datahub_joins.pipeline.verdicts import Verdict
from datahub_joins.records.joins import Decision
from datahub_joins.records.levels import Baseline
from datahub_joins.records.specs import JoinSpec
from datahub_joins.store import Store
from datahub_joins.store.baselines import current_baselines
from datahub_joins.wording import title_of

_NO_CROSSWALK = "no-crosswalk"
"""Stands for a fuzzy join's until a run writes one. Meanwhile the join is unchecked."""

_Found = tuple[FiledDecision, Subject]


def import_decisions(review: Review, path: Path, warn: Callable[[str], None]) -> int:
    """How many were new, or had a new level. The others keep their dates, so a second import changes nothing."""
    entries, patterns = read_decisions(path)
    found: dict[str, _Found] = {}
    new: dict[Verdict, list[Subject]] = defaultdict(list)
    for entry in entries:
        try:
            subject = _subject(review, entry)
            is_new = not review.holds(subject, entry.verdict)
        except JoinsError as error:
            if not (entry.level and review.store):
                warn(f"skipped {title_of(entry.spec)}: {error}")
                continue
            # It once held, so `check` must hear of it. Only its level is set, since it cannot be measured.
            warn(f"the accepted join {title_of(entry.spec)} is broken: {error}")
            subject, is_new = Subject(entry.spec, []), False
        first, _ = found.setdefault(subject.spec.id, (entry, subject))
        if first.verdict != entry.verdict:
            raise JoinsError(f"{path} both accepts and rejects {title_of(entry.spec)}. Nothing was imported.")
        if is_new and first is entry:
            new[entry.verdict].append(subject)
    for verdict, subjects in new.items():
        review.decide(subjects, verdict)
    changed = {subject.spec.id for subjects in new.values() for subject in subjects}
    if levels := [(entry, subject) for entry, subject in found.values() if entry.level]:
        changed |= _publish_levels(review, levels)
        changed |= _store_levels(review.store, levels) if review.store else set()
    return len(changed) + review.decide_patterns(patterns, in_use=True)


def _subject(review: Review, entry: FiledDecision) -> Subject:
    """A name may lack its folders. But an exported one was whole, so `backup/orders` must not stand in for it."""
    subject, given = review.by_spec(entry.spec), entry.spec
    if entry.level and (own := subject.local):
        others = [
            a.table for a, b in ((given.left, own.left), (given.right, own.right)) if a.table != b.table
        ]
        if len(others) == 1:  # Where both differ, the lake was scanned from another root.
            raise JoinsError(f"The store has no table {others[0]}.")
    return subject


def _store_levels(store: Store, levels: Iterable[_Found]) -> set[str]:
    """Gives the ids of the joins whose level has changed."""
    held = current_baselines(store)
    crosswalks = {join.id: join.crosswalk for join in store.joins()}
    new = [
        baseline
        for entry, subject in levels
        if subject.local
        if (baseline := _new_level(entry, subject.local, held, crosswalks.get(subject.local.id)))
    ]
    accepted = {decision.id for decision in store.decisions() if decision.verdict == "accepted"}
    store.put_decisions(Decision.on(b.spec, "accepted", b.accepted_at) for b in new if b.id not in accepted)
    store.put_baselines(new)
    return {baseline.id for baseline in new}


def _publish_levels(review: Review, levels: Sequence[_Found]) -> set[str]:
    """The same in the catalog."""
    if not any(subject.published for _, subject in levels):
        return set()
    held = review.published_levels()
    new = [
        (subject, baseline)
        for entry, subject in levels
        for spec in subject.published
        if spec.id in held and (baseline := _new_level(entry, spec, held))
    ]
    review.publish_levels(baseline for _, baseline in new)
    return {subject.spec.id for subject, _ in new}


def _new_level(
    entry: FiledDecision, spec: JoinSpec, held: Mapping[str, Baseline], crosswalk: str | None = None
) -> Baseline | None:
    """The entry's, unless it is held already. It replaces any other, as one of `check --accept` does."""
    assert entry.level
    old = held.get(spec.id)
    if entry.fuzzy:
        spec = replace(spec, via=crosswalk or (old and old.spec.via) or _NO_CROSSWALK)
    if old and (old.spec, old.level) == (spec, entry.level):
        return None
    return Baseline(spec, entry.level, "accepted", time.time())
