"""Where no suggested joins connect some tables: the turned-down ones that would."""

import contextlib
from collections.abc import Iterable, Sequence

from datahub_joins.errors import JoinsError
from datahub_joins.graph.join_graph import Findings
from datahub_joins.graph.routing import Request, Router
from datahub_joins.records.joins import MIN_CONFIDENCE, Evidence, Join, NearMiss, percent
from datahub_joins.records.specs import spec_of
from datahub_joins.store.join_patterns import JoinPattern
from datahub_joins.wording import confidence_in_words, title_of

_LEAST_CONFIDENCE = 0.1
"""That someone wants the tables joined makes a candidate likelier, but not this much."""


def missing_links(
    findings: Findings, misses: Iterable[NearMiss], patterns: Sequence[JoinPattern], request: Request
) -> list[Join]:
    """Only their keys, confidence and match rate are real. Empty if even they leave the tables apart."""
    doubtful = {
        _as_join(miss)
        for miss in misses
        if _LEAST_CONFIDENCE <= miss.confidence < MIN_CONFIDENCE
        if len(miss.left.columns) == len(miss.right.columns)
        if not any(pattern.fits(miss.left, miss.right) for pattern in patterns)
    }
    with contextlib.suppress(JoinsError):
        best, *_ = Router([*findings.joins, *doubtful], findings.placements).trees(request)
        return [hop.join for hop in best if hop.join in doubtful]
    return []


def advice_on(join: Join) -> str:
    return (
        f"The scan turned down {title_of(join.spec)}, where {percent(join.match_rate)} of rows match, with a "
        f"confidence of {confidence_in_words(join.confidence)}. If it is right, add it."
    )


def _as_join(miss: NearMiss) -> Join:
    spec, unknown = spec_of((miss.left, miss.right)), Evidence(0, 0, 0, 0, 0, 0)
    ends, rates = (miss.left, miss.right), (miss.confidence, miss.match_rate)
    return Join(spec.id, *ends, "reference", "exact", *rates, False, "many-to-one", 1.0, "", unknown, spec)
