"""Record the decisions of a file."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from datahub_joins.catalog.admin.review import Review, Subject
from datahub_joins.errors import JoinsError
from datahub_joins.pipeline.decision_files import read_decisions
from datahub_joins.pipeline.verdicts import Verdict
from datahub_joins.records.levels import Baseline
from datahub_joins.wording import title_of


def import_decisions(review: Review, path: Path, warn: Callable[[str], None]) -> int:
    """How many were new. Those on record keep their dates, so importing the file again changes nothing."""
    verdicts, patterns = read_decisions(path)
    wanted: dict[str, Verdict] = {}
    new: dict[Verdict, list[Subject]] = defaultdict(list)
    levels = []
    for spec, verdict, level in verdicts:
        try:
            subject = review.by_spec(spec)
        except JoinsError as error:
            warn(f"skipped {title_of(spec)}: {error}")
            continue
        if subject.spec.id not in wanted and not review.holds(subject, verdict):
            new[verdict].append(subject)
        if wanted.setdefault(subject.spec.id, verdict) != verdict:
            raise JoinsError(f"{path} both accepts and rejects {title_of(spec)}. Nothing was imported.")
        if level and subject.local:
            levels.append(Baseline(subject.local, level, "accepted"))
    for verdict, subjects in new.items():
        review.decide(subjects, verdict)
    review.set_levels(levels)
    return sum(map(len, new.values())) + review.decide_patterns(patterns, in_use=True)
