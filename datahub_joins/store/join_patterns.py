"""Patterns that reject every suggestion they fit, now and in later scans."""

import hashlib
from collections.abc import Iterable
from fnmatch import fnmatchcase

import msgspec
from msgspec import Struct

from datahub_joins.errors import JoinsError
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import Key
from datahub_joins.sources.name_filter import NameFilter


class JoinPattern(Struct, frozen=True, order=True, omit_defaults=True, forbid_unknown_fields=True):
    """Globs for one side of a join, whichever it is, and for the table on the other side."""

    table: str = "*"
    column: str = "*"
    """Each column of that side's key must fit, so `tenant_id` spares a key that only includes it."""
    to: str = "*"

    def __post_init__(self) -> None:
        globs = self.table, self.column, self.to
        if not all(globs) or not "".join(globs).strip("*/"):
            raise JoinsError("A pattern needs a table or a column that is neither empty nor just *.")

    @property
    def id(self) -> str:
        return hashlib.blake2b(msgspec.json.encode(self), digest_size=10).hexdigest()

    def fits(self, left: Key, right: Key) -> bool:
        return self.fits_from(left, right.table) or self.fits_from(right, left.table)

    def fits_from(self, key: Key, other_table: str) -> bool:
        return (
            all(fnmatchcase(column.lower(), self.column.lower()) for column in key.columns)
            and NameFilter([self.table]).wants(key.table)
            and NameFilter([self.to]).wants(other_table)
        )

    def __str__(self) -> str:
        return f"{self.table} ({self.column}) ↔ {self.to}"


class PatternDecision(Struct, frozen=True):
    """A pattern that was lifted is remembered, so that an older copy elsewhere does not bring it back."""

    pattern: JoinPattern
    in_use: bool
    decided_at: float


def latest(decisions: Iterable[PatternDecision]) -> list[PatternDecision]:
    """The last word on each pattern."""
    by_pattern = {each.pattern: each for each in sorted(decisions, key=lambda each: each.decided_at)}
    return [by_pattern[pattern] for pattern in sorted(by_pattern)]


def in_force(decisions: Iterable[PatternDecision]) -> list[JoinPattern]:
    return [each.pattern for each in latest(decisions) if each.in_use]


def rejects(patterns: Iterable[JoinPattern], join: Join) -> bool:
    """A join that is accepted or declared is an exception to every pattern."""
    sides = join.spec.left, join.spec.right
    return join.origin == "inferred" and any(each.fits(*(s.compared for s in sides)) for each in patterns)
