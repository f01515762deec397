"""How well a join matches, and when it has become worse than it was."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from datahub_joins.records.joins import Evidence, Join, Origin
from datahub_joins.records.specs import JoinSpec, Key, KeyExpression

Flaw = Literal["orphans", "empty", "keyless", "repeats", "left-repeats", "gone"]
"""Rows have lost their partner; no row has a key; rows have lost their key; the right or the left table has
begun to repeat keys; a table or a column is gone."""
Status = Literal["holds", "broken", "unchecked"]

_DEVIATIONS = 3
_DRIFT = 0.05
"""A share that was never perfect may move by this part of itself, however many rows there are."""
_MOST_SLACK = 0.05
_KEYS_LOST = 0.1
"""Whether a row has an optional key is up to the business, so only a larger fall counts."""
_NEARLY_UNIQUE = 1.1
_MORE_GROWTH = 1.5


class Level(Struct, frozen=True, gc=False):
    """A join's counts at one time, named as in `Evidence`."""

    left_rows: int
    left_matched: int
    right_rows: int
    right_matched: int
    joined_rows: int
    left_keyless: int | None = None
    measured: bool = True
    shared_keys: int | None = None
    left_guessed: int | None = None
    match_rate: float = 0
    """It always follows from the counts, as `row_growth` does."""
    row_growth: float = 0

    def __post_init__(self) -> None:
        force_setattr(self, "match_rate", self.left_matched / max(self.left_rows, 1))
        force_setattr(self, "row_growth", self.joined_rows / max(self.left_matched, 1))

    @classmethod
    def of(cls, seen: Evidence, measured: bool) -> "Level":
        counts = seen.left_rows, seen.left_matched, seen.right_rows, seen.right_matched, seen.joined_rows
        return cls(*counts, seen.left_keyless, measured, seen.shared_keys, seen.left_guessed)

    def turned(self) -> "Level":
        counts = self.right_rows, self.right_matched, self.left_rows, self.left_matched, self.joined_rows
        return Level(*counts, None, self.measured, self.shared_keys)

    @property
    def orphans(self) -> int:
        return self.left_rows - self.left_matched

    @property
    def keyed_share(self) -> float:
        return self.left_rows / max(self.left_rows + (self.left_keyless or 0), 1)

    def rows_per_right_key(self, left: KeyExpression) -> float:
        """Among the keys that match. A left row with a list multiplies even where every key is unique."""
        return self.right_matched / self.shared_keys if left.is_list and self.shared_keys else self.row_growth


class Baseline(Struct, frozen=True, gc=False):
    """A join as it once was, with the steps of the SQL that people took from it."""

    spec: JoinSpec
    level: Level
    origin: Origin
    accepted_at: float = 0
    """When a person replaced an earlier level with this one. Of two baselines, the later stands."""

    @classmethod
    def of(cls, join: Join) -> "Baseline":
        return cls(join.spec, Level.of(join.evidence, join.measured), join.origin)

    @property
    def id(self) -> str:
        return self.spec.id

    def is_about(self, decided: JoinSpec) -> bool:
        """False once the join has been added again with other transforms."""
        ours, theirs = (
            {(side.table, side.glue, frozenset(side.without_steps().operands)) for side in (s.left, s.right)}
            for s in (self.spec, decided)
        )
        return ours == theirs

    def facing(self, spec: JoinSpec) -> "Baseline":
        """With the left side of `spec`, which is the same join in either direction."""
        if set(spec.left.columns) == set(self.spec.left.columns) and spec.left.table == self.spec.left.table:
            return self
        return replace(self, spec=JoinSpec(self.spec.right, self.spec.left), level=self.level.turned())


class Check(Struct, frozen=True, gc=False):
    """An accepted or declared join, measured against the level at which it was accepted."""

    id: str
    left: Key
    right: Key
    origin: Origin
    status: Status
    flaws: tuple[Flaw, ...]
    accepted: Level | None
    """None if the join was never measured."""
    now: Level | None
    message: str
    """What is wrong, in sentences that quote no value. Empty if it holds."""
    sql: str = ""
    """For each flaw, the query that lists the rows or the keys at fault."""


class Change(Struct, frozen=True, gc=False):
    """What a run did to one join."""

    change: Literal["lost", "weakened", "added"]
    id: str
    spec: JoinSpec
    origin: Origin
    before: Level | None
    after: Level | None
    cause: str = ""
    """Why a lost join has no figures after."""


def flaws_of(before: Level, now: Level, spec: JoinSpec, tolerance: float = 0) -> tuple[Flaw, ...]:
    """A join that was perfect must stay so. One that was not may vary as new rows of the same kind would make it.

    `tolerance` is a share of rows that may be worse in any case.
    """
    if not now.left_rows:
        return ("empty",) if before.left_matched else ()
    rows = max(min(before.left_rows, now.left_rows), 1)
    least = max(tolerance, 0 if before.measured and now.measured else _MOST_SLACK)

    def noise(share: float) -> float:
        return _DEVIATIONS * math.sqrt(share * (1 - share) / rows)

    def slack(share: float) -> float:
        share = min(max(share, 0), 1)
        # A join that matched few rows must not pass with none.
        varies = min(max(noise(share), _DRIFT * min(share, 1 - share)), _MOST_SLACK, (1 - share) / 2)
        return max(varies, least) + 1e-12

    flaws: list[Flaw] = []
    if before.match_rate - now.match_rate > slack(1 - before.match_rate):
        flaws.append("orphans")
    if None not in (before.left_keyless, now.left_keyless) and not spec.left.leaves_rows_out:
        keyed = before.keyed_share
        if keyed - now.keyed_share > max(_KEYS_LOST * keyed + min(noise(keyed), keyed / 2), least):
            flaws.append("keyless")
    # A child gets more rows for each key as it grows. The side that was unique is the one that must stay so.
    right = [level.rows_per_right_key(spec.left) for level in (before, now)]
    left = [level.turned().rows_per_right_key(spec.right) for level in (before, now)]
    unique: dict[Flaw, list[float]] = {}
    if right[0] < _NEARLY_UNIQUE:
        unique["repeats"] = right
    if left[0] < _NEARLY_UNIQUE and (not unique or _is_one_to_one(before)):
        unique["left-repeats"] = left
    flaws += [flaw for flaw, (was, is_now) in unique.items() if is_now - max(was, 1) > slack(was - 1)]
    if not unique and now.row_growth > _MORE_GROWTH * before.row_growth:
        flaws.append("repeats")
    return tuple(flaws)


def _is_one_to_one(level: Level) -> bool:
    """Whether chance cannot explain it. With few rows for many parents, a child that may repeat often does not."""
    chance_pairs = level.left_matched * (level.left_matched - 1) / 2 / max(level.right_rows, 1)
    return level.joined_rows == level.right_matched and chance_pairs > _DEVIATIONS**2
