"""Whether a query takes the steps and the conditions of the join whose columns it compares."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from datahub_joins.agents.answers import Kind
from datahub_joins.records.key_wording import key_in_words
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import KeyExpression, Operand, Step
from datahub_joins.sql.expressions import KEEPING_VALUE
from datahub_joins.usage.terms import Mention, Term, Terms

_FUNCTIONS: dict[Step, set[str]] = {"lower": {"lower", "upper", "collate"}, "trim": {"trim"}}
"""The steps that people write themselves, with sqlglot's keys of the functions that take them."""
_CASTS = {"cast", "trycast", "datatype"}
_TRUE = {"true", "1", "y", "yes", "t"}


class WrittenSide(NamedTuple):
    """One side of a known join, and what a query does with that table."""

    key: KeyExpression
    profile: TableProfile
    mention: Mention
    compared: Sequence[Term]
    """What it sets equal to the other side."""
    tests: Terms
    """All that its conditions read of the table."""

    def terms(self, operand: Operand) -> Terms:
        return [term for term in self.compared if operand.column in term.columns]

    @property
    def signature(self) -> set[tuple]:
        """Equal for two queries that treat the key's columns in the same way, or a subset if one does less."""
        own = (term for term in (*self.compared, *self.tests) if term.columns & set(self.key.columns))
        return {(term.columns, term.made_with) for term in own}


def step_faults(sides: tuple[WrittenSide, WrittenSide]) -> Iterator[tuple[Kind, str]]:
    for side, other in (sides, sides[::-1]):
        yield from _condition_faults(side)
        elsewhere = frozenset().union(*(term.made_with for term in other.compared))
        for operand in side.key.operands:
            for term in side.terms(operand)[:1]:
                yield from _operand_faults(side, operand, term, elsewhere)


def _operand_faults(
    side: WrittenSide, operand: Operand, term: Term, elsewhere: frozenset[str]
) -> Iterator[tuple[Kind, str]]:
    """`elsewhere` holds the functions on the other side of `=`, which may do this side's work in reverse."""
    column = f"{operand.column} of {side.key.table}"
    written = next((each.transforms for each in term.operands if each.column == operand.column), None)
    is_bare = not (term.made_with - _CASTS or written)
    if written is None or term.glue != side.key.glue or term.prefix or term.suffix:
        yield "unverified_step", f"The SQL computes something from {column} that may not be the join's key."
    elif written != operand.transforms and (operand.transforms or [t.name for t in written] != ["unpad"]):
        if is_bare and not elsewhere - _CASTS - {key for keys in _FUNCTIONS.values() for key in keys}:
            yield (
                "missing_step",
                f"The SQL compares {column} as it is, but the key is {key_in_words(side.key)}.",
            )
        else:
            yield "unverified_step", f"The SQL rewrites {column} in another way than the join does."
    is_text = side.profile.column(operand.column).column.type == "VARCHAR"
    for step in operand.steps:
        if step.startswith("null-words") or (
            step in KEEPING_VALUE and (not is_text or term.made_with & _CASTS)
        ):
            continue
        functions = _FUNCTIONS.get(step)
        if functions and term.made_with & functions:
            continue
        if step in KEEPING_VALUE:
            yield "unverified_step", f"If the engine holds {column} as text, it needs the step `{step}`."
        elif (is_bare and not elsewhere) or (functions and written is not None and not elsewhere & functions):
            yield "missing_step", f"Without the step `{step}` on {column}, rows that match are lost."
        else:
            yield "unverified_step", f"The SQL may lack the step `{step}` on {column}."


def _condition_faults(side: WrittenSide) -> Iterator[tuple[Kind, str]]:
    key, tested = side.key, {column for term in side.tests for column in term.columns}
    if condition := key.condition:
        texts = {_meaning(each.equals) for each in side.mention.filters if each.column == condition.column}
        if condition.column not in tested or (texts and _meaning(condition.equals) not in texts):
            yield (
                "missing_condition",
                f"The join holds only for {key_in_words(key)}. Other rows meet wrong partners.",
            )
        elif not texts:
            yield "unverified_step", f"The SQL's test of {condition.column} may not give {key_in_words(key)}."
    if key.period and (untested := [time.column for time in key.times if time.column not in tested]):
        if len(untested) == len(key.times):
            yield "missing_condition", f"A row meets every version. The join is to {key_in_words(key)}."
        else:
            yield (
                "unverified_step",
                f"The SQL does not test {untested[0]}. The join is to {key_in_words(key)}.",
            )
    if key.moment and key.moment.column not in tested:
        yield "unverified_step", f"The SQL does not choose the version by {key.moment.column} of {key.table}."


def _meaning(text: str | None) -> str | None:
    """An engine may hold a flag as a boolean, whatever its text."""
    return "true" if text and text.lower() in _TRUE else text
