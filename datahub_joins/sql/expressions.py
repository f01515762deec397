"""A key's cells as SQL expressions that give, in any engine, what `sql.steps` gives in DuckDB."""

import re
from functools import cache
from typing import NamedTuple

from datahub_joins.records.profiles import ColumnProfile
from datahub_joins.records.specs import STEPS, Step
from datahub_joins.records.tables import Column
from datahub_joins.sql import steps as duckdb
from datahub_joins.sql.engines import DUCKDB, Engine
from datahub_joins.sql.line_breaks import indented

_CELL = "\0" * 20
"""Stands for the column in a cached expression, and is about as long as a column's name."""
_UNKNOWN_NUMBER, _UNKNOWN_TIME, _UNKNOWN_TEXT = "a number or text", "a time or text", "probably text"
_ZONED = ("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE")
_YEAR_FIRST_ENDING = r"(\.\d{6})0+|[zZ]|\+.*"
"""Zeros past the microseconds, and the mark of UTC."""
_IDLE_ZEROS = r"(\.\d*[1-9])0+$|( 00:00:00)?(\.0+)?$", r"\1"
"""Removes midnight from the text of a timestamp, and the zeros that end its fraction."""
_ISO_FORMATS = [f"%Y-%m-%d{time}" for time in ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f")]
_KEEPING_VALUE = {"exponent", "trailing-zeros", "year-first-date"}
"""These change only how a number or a time is written, so typed columns that are compared by value need none."""


class NoSql(Exception):
    """No right SQL exists. The message gives the reason and what to do, in whole sentences."""


class Cell(NamedTuple):
    """A column in a query, and the steps that it takes."""

    sql: str
    type: str
    steps: tuple[Step, ...]
    label: str
    """Names it in a reason."""

    @property
    def changes(self) -> tuple[Step, ...]:
        """The steps that change a value, rather than leave its row out."""
        return tuple(step for step in self.steps if not step.startswith("null-words"))


def loosely_typed(cell: Cell, column: ColumnProfile) -> Cell:
    """The cell of a text column to which an engine's table may have given a type.

    An engine writes typed values in its own way, such as `1.2345678E7`. The steps that undo this are added only
    where they change none of the column's texts, so the SQL is right for a typed column and for a text column.
    """
    untaken = {step for step in column.spelling.steps if not step.startswith("null-words")} - set(cell.steps)
    if column.kind in ("integer", "decimal"):
        steps = set(cell.steps)
        if "trailing-zeros" in steps or (column.kind == "decimal" and not untaken):
            steps |= set() if depends_on_spelling(column, cell.steps) else {"exponent", "trailing-zeros"}
        return cell._replace(type=_UNKNOWN_NUMBER, steps=tuple(step for step in STEPS if step in steps))
    if column.kind == "date":
        return cell._replace(type=_UNKNOWN_NUMBER if untaken else _UNKNOWN_TIME)
    return cell._replace(type=_UNKNOWN_TEXT) if cell.steps else cell


def depends_on_spelling(column: ColumnProfile, steps: tuple[Step, ...]) -> bool:
    """Whether the column has numbers that would match other keys once typed, as `1.10` and `1.234,5` would."""
    unshortened = {"exponent", "trailing-zeros"}.intersection(column.spelling.steps) - set(steps)
    return bool(unshortened) or column.spelling.style in ("dotted-codes", "decimal-comma")


def compared(engine: Engine, left: Cell, right: Cell) -> tuple[str, str]:
    """The two sides of `=`: the bare columns wherever that is enough, and else their texts."""
    types, changes = {left.type, right.type}, {*left.changes, *right.changes}
    idle = set() if types & {"VARCHAR", "BLOB", _UNKNOWN_TEXT} else _KEEPING_VALUE
    known = not types & {_UNKNOWN_NUMBER, _UNKNOWN_TIME}
    if known and changes <= idle and duckdb.comparable(left.type, right.type):
        return left.sql, right.sql
    return text_of(engine, left), text_of(engine, right)


def text_of(engine: Engine, cell: Cell) -> str:
    """The cell's text after its steps, for a row that `filters` lets through."""
    try:
        return _expression(engine, cell.type, cell.changes).replace(_CELL, cell.sql)
    except NoSql as lack:
        raise NoSql(
            f"{cell.label} needs {lack}. Run the join in DuckDB, or store the column as the other table does."
        ) from None


def filters(engine: Engine, cell: Cell) -> list[str]:
    """The test that leaves out the rows whose cell is a word for null, if the cell needs one."""
    for position, step in enumerate(cell.steps):
        if step.startswith("null-words"):
            text = text_of(engine, cell._replace(steps=cell.steps[:position]))
            return [f"{text} {_is_no_null_word(engine, step)}"]
    return []


@cache
def _is_no_null_word(engine: Engine, step: Step) -> str:
    return indented(f"NOT IN ({', '.join(map(engine.literal, duckdb.null_words(step)))})", "  ")


@cache
def _expression(engine: Engine, kind: str, steps: tuple[Step, ...]) -> str:
    if kind in ("DOUBLE", "FLOAT") and engine.dialect != DUCKDB:
        steps = tuple(step for step in steps if step != "exponent")  # Their text has none.
    if kind == _UNKNOWN_TIME and "year-first-date" not in steps and "replace" in engine.functions:
        text = _replace(engine, _cast(engine, _CELL), *_IDLE_ZEROS)
    elif kind in (_UNKNOWN_NUMBER, _UNKNOWN_TIME, _UNKNOWN_TEXT):
        text = _cast(engine, _CELL)
    else:
        text = _text(engine, _CELL, kind, shortened="trailing-zeros" in steps)
    if kind.startswith("TIMESTAMP") and kind != "TIMESTAMP_NS" and steps == ("year-first-date",):
        return indented(_replace(engine, text, " 00:00:00$", ""))
    for step in steps:
        text = _step(engine, text, step)
    return indented(text)


def _cast(engine: Engine, value: str) -> str:
    return f"CAST({value} AS {engine.text_type})"


def _text(engine: Engine, value: str, kind: str, shortened: bool = False) -> str:
    """A value of one of DuckDB's types as DuckDB's text. `shortened` says that trailing zeros do not matter."""
    if engine.dialect == DUCKDB:
        return duckdb.text_sql(value, Column("", (), kind))
    if kind == "VARCHAR":
        return value
    if kind.endswith(("INT", "INTEGER")) or kind == "DATE":
        return _cast(engine, value)
    if "replace" not in engine.functions:
        raise NoSql(f"the text of a {kind}")
    if kind in _ZONED:
        value = engine.functions["utc"].format(x=value)
    family = (
        "TIMESTAMP" if kind.startswith("TIMESTAMP") else kind.partition("(")[0].replace("FLOAT", "DOUBLE")
    )
    template = engine.texts.get(family, _cast(engine, "{x}"))
    text = template.format(x=value, scale=kind.rpartition(",")[2].strip(" )"))
    if family == "DOUBLE" and not shortened:
        return _replace(engine, text, r"(\.\d*[1-9]|\.0)0*$", r"\1")
    return text


def _step(engine: Engine, text: str, step: Step) -> str:
    if engine.dialect == DUCKDB:
        return duckdb.step_sql(text, step)
    if step in engine.steps:
        return engine.steps[step].format(x=text)
    if step == "compose" or "replace" not in engine.functions:
        raise NoSql(f"the step `{step}`")
    match step:
        case "decimal-comma" | "thousands-comma":
            return duckdb.step_sql(text, step)
        case "exponent":
            spelled_out = _text(engine, f"CAST({text} AS DECIMAL(38, 18))", "DECIMAL(38, 18)")
            return f"CASE WHEN {_matches(engine, text, duckdb.EXPONENT)} THEN {spelled_out} ELSE {text} END"
        case "day-number-date":
            day = engine.functions["add days"].format(x=text, day=f"DATE '{duckdb.DAY_ZERO}'")
            return f"CASE WHEN {_matches(engine, text, duckdb.DAY_NUMBER)} THEN {_cast(engine, day)} ELSE {text} END"
        case "year-first-date":
            iso = _replace(engine, f"translate({text}, '/tT', '-  ')", _YEAR_FIRST_ENDING, r"\1")
            template = engine.functions.get("parse iso")
            time = template.format(x=iso) if template else _parsed(engine, iso, _ISO_FORMATS)
            time = f"CASE WHEN {_matches(engine, text, duckdb.YEAR_FIRST)} THEN {time} END"
        case "day-first-date" | "month-first-date" | "named-month-date":
            # Engines disagree on the century of a two-digit year, so it is written out first.
            dated = text if step == "named-month-date" else f"translate({text}, '.-', '//')"
            for years, century in (("69|[7-9]\\d", "19"), ("\\d\\d", "20")):
                dated = _replace(engine, dated, rf"([/-])({years})(?= |$)", rf"\1{century}\2")
            time = _parsed(engine, dated, [each for each in duckdb.DATE_FORMATS[step] if "%y" not in each])
        case _:
            return _replace(engine, text, *duckdb.REPLACEMENTS[step])
    return f"coalesce({_replace(engine, _cast(engine, time), *_IDLE_ZEROS)}, {text})"


def _parsed(engine: Engine, text: str, formats: list[str]) -> str:
    return engine.functions["parse time"].format(
        x=text, formats=", ".join(_spelled(engine, f) for f in formats)
    )


def _replace(engine: Engine, text: str, pattern: str, replacement: str) -> str:
    pattern, replacement = _spelled(engine, pattern), _spelled(engine, replacement)
    return engine.functions["replace"].format(x=text, pattern=pattern, replacement=replacement)


def _matches(engine: Engine, text: str, pattern: str) -> str:
    return engine.functions["matches"].format(x=text, pattern=_spelled(engine, f"^{pattern}$"))


def _spelled(engine: Engine, pattern: str) -> str:
    """The literal of a regular expression, a replacement or a date format, given as DuckDB spells it."""
    # Elsewhere `\d` takes the digits of every script, and a code point has no braces.
    pattern = re.sub(r"\\x\{(\w{4})\}", r"\\u\1", pattern).replace(r"\d", "[0-9]")
    return engine.literal(
        re.sub(r"[\\%].|\$", lambda code: engine.respellings.get(code[0], code[0]), pattern)
    )
