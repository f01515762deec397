"""Choose a join's steps: only those that it needs, and none that merges keys which a side tells apart."""

from collections.abc import Collection, Generator
from functools import partial
from itertools import cycle

from datahub_joins.measure.measurement import Measurement
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.records.specs import JoinSpec, KeySteps, Step
from datahub_joins.sql.steps import comparable

Steps = tuple[KeySteps, KeySteps]
Tables = tuple[TableProfile, TableProfile]
Choice = Generator[list[Steps], list[Measurement], Measurement]
"""Asks for the measurements of some alternatives, round after round, and returns the one that it chooses."""

_LISTING_UNIQUENESS = 0.9
_DOUBLED_UNIQUENESS = 0.5
_STRAY_DUPLICATES = 0.05


def possible_steps(spec: JoinSpec, tables: Tables) -> Steps:
    """The steps that change some cell, less those that the two columns' styles rule out."""
    left, right = _columns(spec, tables)
    possible = partial(_possible, stepped=spec.is_derived)
    return tuple(map(possible, left, cycle(right))), tuple(map(possible, right, cycle(left)))


def _columns(spec: JoinSpec, tables: Tables) -> tuple[list[ColumnProfile], list[ColumnProfile]]:
    return list(map(tables[0].values_of, spec.left.operands)), list(
        map(tables[1].values_of, spec.right.operands)
    )


def _possible(column: ColumnProfile, other: ColumnProfile, stepped: bool) -> tuple[Step, ...]:
    styles = {column.spelling.style, other.spelling.style}
    barred: dict[Step, bool] = {
        "lower": styles == {"mixed-case"},
        "trailing-zeros": "dotted-codes" in styles,
        "day-number-date": other.kind != "date" and not stepped,
    }
    return tuple(step for step in column.spelling.steps if not barred.get(step))


def assumed_steps(spec: JoinSpec, tables: Tables) -> Steps:
    """For a join that cannot be measured: every possible step, unless the profiles show it to be needless."""
    needless = []
    for at, (a, b) in enumerate(() if spec.is_derived else zip(*_columns(spec, tables), strict=True)):
        nulls_meet = all(c.spelling.null_words or c.spelling.style == "codes" for c in (a, b))
        by_value = a.column.type not in ("VARCHAR", "BLOB") and comparable(a.column.type, b.column.type)
        steps = (*a.spelling.steps, *b.spelling.steps)
        needless += [(at, s) for s in steps if not nulls_meet and (by_value or s.startswith("null-words"))]
    return _without(possible_steps(spec, tables), needless)


def removable(steps: Steps) -> list[tuple[int, Step]]:
    """Each step with the position of its pair of columns. It is taken or left out on both sides together."""
    return sorted({(at, step) for side in steps for at, own in enumerate(side) for step in own})


def choose_steps(possible: Steps) -> Choice:
    """Try no steps. Failing that, leave out each step in turn, and then all that were not missed."""
    units = removable(possible)
    full, plain = yield [possible, _without(possible, units)]
    if suffices(plain, full):
        return plain
    if len(units) == 1:
        return plain if _tells_apart(plain, full) else full
    trials = dict(zip(units, (yield [_without(possible, [unit]) for unit in units]), strict=True))
    if harmful := [unit for unit in units if _tells_apart(trials[unit], full)]:
        worst = max(harmful, key=lambda unit: trials[unit].right.keys)
        return (yield from choose_steps(_without(possible, [worst])))
    needless = [unit for unit in units if suffices(trials[unit], full)]
    if len(needless) < 2:
        return trials[needless[0]] if needless else full
    (fewest,) = yield [_without(possible, needless)]
    # Two steps may each stand in for the other, so that only one of them can go.
    return fewest if suffices(fewest, full) else (yield from choose_steps(_without(possible, needless[:1])))


def _without(steps: Steps, units: Collection[tuple[int, Step]]) -> Steps:
    left, right = (
        tuple(tuple(step for step in own if (at, step) not in units) for at, own in enumerate(side))
        for side in steps
    )
    return left, right


def suffices(fewer: Measurement, more: Measurement) -> bool:
    """A step that finds no further row a partner could only multiply rows."""
    return (
        not fewer.matches_nulls
        and fewer.left.matched >= more.left.matched
        and fewer.right.matched >= more.right.matched
    )


def _tells_apart(written: Measurement, stepped: Measurement) -> bool:
    """Whether the step merges keys of the side that lists them. A child that merges is only sloppy.

    So is a list with a few duplicates, if most matches depend on the step. If every left row has a partner
    without it, even a side that has each key twice is a list.
    """
    least = _LISTING_UNIQUENESS if written.left.match_rate < 1 else _DOUBLED_UNIQUENESS
    sides = [(written.right, stepped.right)]
    if stepped.right.keys < _LISTING_UNIQUENESS * stepped.right.rows:
        sides.append((written.left, stepped.left))
    spared = _STRAY_DUPLICATES if 2 * written.left.matched < stepped.left.matched else 0
    return not written.matches_nulls and any(
        before.keys >= least * before.rows and after.keys < (1 - spared) * before.keys
        for before, after in sides
    )
