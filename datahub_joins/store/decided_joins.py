"""Joins as the review decisions leave them, and the order in which they are listed."""

from collections.abc import Collection, Iterable, Iterator

import msgspec

from datahub_joins.records.joins import ORIGIN_ORDER, Decision, Join
from datahub_joins.store.join_patterns import JoinPattern, rejects


def apply_decisions(
    joins: Iterable[Join], decisions: Iterable[Decision], patterns: Collection[JoinPattern] = ()
) -> list[Join]:
    """Drop the rejected joins, mark the accepted and declared ones, and sort best first."""
    return best_first(decided(joins, decisions, patterns))


def decided(
    joins: Iterable[Join], decisions: Iterable[Decision], patterns: Collection[JoinPattern]
) -> Iterator[Join]:
    verdicts = {decision.id: decision.verdict for decision in decisions}
    for join in joins:
        verdict = verdicts.get(join.id)
        if verdict != "rejected" and (verdict or not rejects(patterns, join)):
            yield msgspec.structs.replace(join, origin=verdict) if verdict else join


def best_first(joins: Iterable[Join]) -> list[Join]:
    return sorted(
        joins,
        key=lambda j: (
            ORIGIN_ORDER[j.origin],
            -j.evidence.standing,
            j.repeated,
            -j.confidence,
            -j.match_rate,
            j.left,
            j.right,
            j.id,
        ),
    )
