"""A join's specification from what a person types, for `review add` and `JoinFinder.add`."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from datahub_joins.errors import JoinsError
from datahub_joins.records.specs import (
    TRANSFORMS,
    WITH_ARGUMENT,
    Condition,
    JoinSpec,
    Key,
    KeyExpression,
    Operand,
    Period,
    Transform,
)
from datahub_joins.sql.quoting import quote_name

STEP_FORMS = ", ".join(f"{name}:ARG" if name in WITH_ARGUMENT else name for name in TRANSFORMS)
_WIDEST_KEY = 4
_WIDTH = re.compile(r"[1-9][0-9]?")
_ASSIGNMENT = re.compile(r'(?:"((?:[^"]|"")*)"|([^"=][^=]*))=(.*)', re.DOTALL)
"""`COL=TEXT`. A column whose name holds `=` goes in double quotes, as in SQL."""


class BadJoin(JoinsError):
    """What was typed describes no join, whatever the tables hold."""


def typed_condition(text: str) -> tuple[str, str]:
    """The column and the value in `COL=VALUE`."""
    if not (match := _ASSIGNMENT.fullmatch(text)):
        raise BadJoin(f"A condition is written COL=VALUE, but got {text}.")
    return match[2] or match[1].replace('""', '"'), match[3]


def typed_join(
    left: Key,
    right: Key,
    *,
    left_steps: Sequence[str] = (),
    right_steps: Sequence[str] = (),
    glue: str | None = None,
    left_where: tuple[str, str | None] | None = None,
    right_where: tuple[str, str | None] | None = None,
    at: str | None = None,
    valid_from: str | None = None,
    valid_to: str | None = None,
    end_included: bool = False,
) -> JoinSpec:
    """The names are checked later, against the store or the catalog."""
    fewer, more = sorted((len(left.columns), len(right.columns)))
    repeats = any(len(set(key.columns)) < len(key.columns) for key in (left, right))
    if repeats or fewer not in (1, more) or not 1 <= more <= _WIDEST_KEY:
        raise BadJoin(
            f"A join pairs 1 to {_WIDEST_KEY} different columns of each table, or several with one that holds "
            f"them all, but got {left} and {right}."
        )
    if glue is not None and fewer == more:
        raise BadJoin("Glue goes between the parts of a split key, but both sides have as many columns.")
    if (at or valid_from or valid_to or end_included) and not (at and valid_from and valid_to):
        raise BadJoin("A join to versions needs the left table's time, and the right one's start and end.")

    def side(key: Key, steps: Sequence[str], where: tuple[str, str | None] | None) -> KeyExpression:
        operands = tuple(_operand(name, steps, key) for name in key.columns)
        between = (glue or "") if len(operands) > fewer else None
        return KeyExpression(key.table, operands, where and Condition(*where), between)

    ours, theirs = side(left, left_steps, left_where), side(right, right_steps, right_where)
    if at and valid_from and valid_to:
        start, end = (_operand(name, right_steps, right) for name in (valid_from, valid_to))
        ours = replace(ours, moment=_operand(at, left_steps, left))
        theirs = replace(theirs, period=Period(start, end, end_included))
    return JoinSpec(_checked(ours, left_steps), _checked(theirs, right_steps))


def typed_steps(side: KeyExpression) -> tuple[str, ...]:
    """A side's transforms, as `typed_join` takes them."""
    operands = dict.fromkeys((*side.operands, *side.times))
    if len(operands) == 1:
        return tuple(map(str, side.operands[0].transforms))
    return tuple(f"{_quoted(each.column)}={step}" for each in operands for step in each.transforms)


def _quoted(column: str) -> str:
    return quote_name(column) if re.search('[=:"]', column) else column


def _operand(column: str, steps: Sequence[str], key: Key) -> Operand:
    parsed = (_step(text, key) for text in steps)
    transforms = tuple(transform for name, transform in parsed if name.lower() == column.lower())
    operand = Operand(column, transforms=transforms)
    path = [transform.name for transform in operand.path]
    if transforms != operand.path + operand.rewrites:
        raise BadJoin(f"The steps of {column} must give field, items and split before the others.")
    if path.count("items") + path.count("split") > 1 or "split" in path[:-1]:
        raise BadJoin(f"The steps of {column} may pass through one list, and split gives no fields.")
    return operand


def _step(text: str, key: Key) -> tuple[str, Transform]:
    """The column and the transform in `[COL=]NAME[:ARG]`."""
    if text.partition(":")[0] not in TRANSFORMS and _ASSIGNMENT.fullmatch(text):
        column, text = typed_condition(text)
    elif len(key.columns) == 1:
        column = key.columns[0]
    else:
        raise BadJoin(f"Say which column of {key} takes the step {text}, as in COL={text}.")
    given, colon, argument = text.partition(":")
    if not (name := next((name for name in TRANSFORMS if name == given), None)):
        raise BadJoin(f"There is no step {given}. The steps: {STEP_FORMS}.")
    if name in WITH_ARGUMENT and not argument:
        raise BadJoin(f"The step {name} needs an argument, as in {name}:ARG.")
    if name not in WITH_ARGUMENT and colon:
        raise BadJoin(f"The step {name} takes no argument, but got {text}.")
    if name == "pad" and not _WIDTH.fullmatch(argument):
        raise BadJoin(f"The step pad needs a width from 1 to 99, but got {argument}.")
    if name == "field" and '"' in argument:
        raise BadJoin(f"A field's name cannot hold a double quote, but got {argument}.")
    return column, Transform(name, argument)


def _checked(side: KeyExpression, steps: Sequence[str]) -> KeyExpression:
    key = Key(side.table, tuple(operand.column for operand in side.operands))
    compared = {operand.column.lower() for operand in (*side.operands, *side.times)}
    for column, _ in (_step(text, key) for text in steps):
        if column.lower() not in compared:
            raise BadJoin(f"A step names the column {column}, which is no part of the key {key}.")
    if sum(operand.is_list for operand in side.operands) > 1 or any(time.path for time in side.times):
        raise BadJoin(f"Only one column of {key} may be a list, and a time must be a column of its own.")
    return side
