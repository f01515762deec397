"""Record the decisions of a file."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from datahub_joins.catalog.admin.review import Review, Subject
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.decision_files import FiledDecision, read_decisions
from datahub_joins.pipeline.verdicts import Verdict
from datahub_joins.records.joins import Decision
from datahub_joins.records.levels import Baseline
from datahub_joins.store import Store
from datahub_joins.store.baselines import current_baselines
from datahub_joins.wording import title_of


def import_decisions(review: Review, path: Path, warn: Callable[[str], None]) -> int:
    """How many were new, or had a new level. The others keep their dates, so a second import changes nothing."""
    entries, patterns = read_decisions(path)
    wanted: dict[str, Verdict] = {}
    new: dict[Verdict, dict[str, Subject]] = defaultdict(dict)
    local = []
    for entry in entries:
        try:
            subject = review.by_spec(entry.spec)
        except JoinsError as error:
            if entry.level and review.store:  # It once held, so `check` must hear that it has lost a part.
                warn(f"the accepted join {title_of(entry.spec)} is broken: {error}")
                local.append(entry)
            else:
                warn(f"skipped {title_of(entry.spec)}: {error}")
            continue
        if wanted.setdefault(subject.spec.id, entry.verdict) != entry.verdict:
            raise JoinsError(f"{path} both accepts and rejects {title_of(entry.spec)}. Nothing was imported.")
        if not review.holds(subject, entry.verdict):
            new[entry.verdict].setdefault(subject.spec.id, subject)
        if subject.local:
            local.append(entry._replace(spec=subject.local))
    for verdict, subjects in new.items():
        review.decide(list(subjects.values()), verdict)
    changed = _set_levels(review.store, local) if review.store else set()
    return len(changed.union(*new.values())) + review.decide_patterns(patterns, in_use=True)


def _set_levels(store: Store, entries: Iterable[FiledDecision]) -> set[str]:
    """Those that differ from the store's replace them, as `check --accept` does. Gives their joins' ids."""
    held, now = current_baselines(store), time.time()
    crosswalks = {join.id: join.crosswalk for join in store.joins()}
    accepted = {decision.id for decision in store.decisions() if decision.verdict == "accepted"}
    new = []
    for spec, _, level, is_fuzzy in entries:
        if level:
            old = held.get(spec.id)
            if is_fuzzy:  # Until a scan writes its crosswalk, the join is unchecked.
                via = crosswalks.get(spec.id) or (old and old.spec.via) or str(store.folder / "no-crosswalk")
                spec = replace(spec, via=via)
            if not old or (old.spec, old.level) != (spec, level):
                new.append(Baseline(spec, level, "accepted", now))
    store.put_decisions(Decision.on(each.spec, "accepted", now) for each in new if each.id not in accepted)
    store.put_baselines(new)
    return {each.id for each in new}
