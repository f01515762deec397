"""A query engine, as the templates from which its SQL is written. `sql.engines` fills them in for each one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from datahub_joins.records.specs import Step
from datahub_joins.sql.quoting import quote_name, quote_text

DUCKDB = "duckdb"

# The words that DuckDB, PostgreSQL, Trino or Spark reserves.
_RESERVED = frozenset(
    """all alter analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by
    call case cast check collate collation column columns concurrently constraint create cross cube current_catalog
    current_date current_path current_role current_schema current_time current_timestamp current_user deallocate
    default deferrable delete desc describe distinct do drop else end escape except execute exists extract false
    fetch filter for foreign freeze from full generated glob grant group grouping having ilike in initially inner
    insert intersect into is isnull join json_array json_exists json_object json_query json_table json_value lambda
    lateral leading left like limit listagg localtime localtimestamp map minus natural normalize not notnull null
    offset on only or order outer overlaps pivot pivot_longer pivot_wider placing positional prepare primary qualify
    recursive references returning right rollup select semi session_user show similar skip some struct summarize
    symmetric system_user table tablesample then time to trailing trim true try_cast tuple uescape union unique
    unknown unnest unpack unpivot user using values variadic verbose when where window with""".split()
)
_COMMON_STEPS: dict[Step, str] = {"compose": "", "trim": "trim({x}, ' ')", "lower": "lower({x})"}
_COMMON_FUNCTIONS = {
    "length": "length({x})",
    "starts with": "starts_with({x}, {prefix})",
    "trim characters": "rtrim(ltrim({x}, {leading}), {trailing})",
    "replace": "regexp_replace({x}, {pattern}, {replacement})",
    "first match": "regexp_substr({x}, {pattern})",
    "exact number": "CAST({x} AS DECIMAL(38, 18))",
    "month": "to_char({x}, 'YYYY-MM')",
    "epoch days": "floor(CAST({x} AS BIGINT) / 86400)",
    "add days": "{day} + CAST({x} AS INTEGER)",
    "item": "{items}.value",
    "outer unnest": "LEFT JOIN {x} ON TRUE",
    "lpad": "lpad({x}, {width}, '0')",
    "row number": "row_number() OVER ()",
    "unpadded": "rtrim({text}, ' ')",
    "text of json": "{text}",
}
"""An engine that has any functions has these too, unless it gives its own."""
# Outside DuckDB, `\d` takes the digits of every script, a dot stops at other line ends, and a code point has no braces.
PATTERNS = {r"\d": "[0-9]", ".": r"[^\n]", "code point": r"\\u\1"}
JAVA_PATTERNS = PATTERNS | {"$": r"\z", r"\1": "$1", r"\2": "$2", r"\3": "$3"}
DATE_TEMPLATES = {"%Y": "YYYY", "%m": "MM", "%d": "DD", "%b": "Mon", "%H": "HH24", "%I": "HH12"}
DATE_TEMPLATES |= {"%M": "MI", "%S": "SS", "%p": "AM"}
# An escape, a class of characters, or an operator whose meaning differs between engines.
_PATTERN_TOKEN = re.compile(r"\\.|\[(?:\\.|[^]\\])+\]|[.$]", re.DOTALL)


class NoSql(Exception):
    """No right SQL exists. The message gives the reason and what to do, in whole sentences."""


class Lacking(Exception):
    """The engine lacks something. The message names it, and completes "The column needs ..."."""


@dataclass(frozen=True, eq=False)
class Engine:
    """In a template, `{x}` is the value. An engine gets no SQL that needs a template which is missing or empty."""

    dialect: str
    title: str
    text_type: str = "VARCHAR"
    tested: bool = True
    """Whether tests/sql runs this engine's SQL."""
    quotes_all: bool = False
    """True if we do not know which words it reserves."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """For each type whose cast to text is unlike DuckDB's, the way to the same text. A float gets 18 places."""
    steps: Mapping[Step, str] = field(default_factory=dict)
    """The steps that are one function. `sql.expressions` builds the others from `functions`."""
    functions: Mapping[str, str] = field(default_factory=dict)
    respellings: Mapping[str, str] = field(default_factory=dict)
    """What differs from DuckDB in regular expressions, their replacements and the codes of date formats."""
    escapes: Mapping[str, str] = field(default_factory=dict)
    """What the engine would act on inside a literal, and how to write it instead."""

    @property
    def grammar(self) -> str:
        """The dialect as sqlglot names it."""
        return "mysql" if self.dialect == "mariadb" else self.dialect

    def name(self, name: str) -> str:
        """An identifier of a table or column that was created without quotes, where its name allows that."""
        folds = (
            self.quotes_all and name.isascii() and name.isidentifier() and _folds_to_capitals(self.grammar)
        )
        return self.stated_name(name.upper() if folds else name)

    def table_name(self, steps: Sequence[str]) -> str:
        return ".".join(map(self.stated_name, steps))

    def stated_name(self, name: str) -> str:
        """An identifier as the database spells it. It is quoted only where it must be."""
        is_plain = name.isascii() and name.isidentifier() and name.islower() and name not in _RESERVED
        if is_plain and not self.quotes_all:
            return name
        if self.dialect == DUCKDB:
            return quote_name(name)
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.grammar)

    def literal(self, text: str) -> str:
        if self.dialect == DUCKDB:
            return quote_text(text)
        from sqlglot import exp

        literal = exp.Literal.string(text).sql(self.grammar)
        for special, escaped in self.escapes.items():
            literal = literal.replace(special, escaped)
        return literal

    def call(self, function: str, x: str = "", **arguments: str) -> str:
        template = self.functions.get(function, _COMMON_FUNCTIONS.get(function))
        if not (self.functions and template):
            raise Lacking(f"the function `{function}`")
        return template.format(x=x, **arguments)

    def step_template(self, step: Step) -> str | None:
        """None if the step is built from functions, and empty if the engine lacks it."""
        return self.steps.get(step, _COMMON_STEPS.get(step)) if self.functions else ""

    def cast(self, value: str) -> str:
        return f"CAST({value} AS {self.text_type})"

    def concat(self, texts: Sequence[str]) -> str:
        """Null if any text is."""
        return self.call("concat", ", ".join(texts)) if "concat" in self.functions else " || ".join(texts)

    def replace(self, text: str, pattern: str, replacement: str) -> str:
        """Replaces every match. Here and below, a pattern is spelled as in DuckDB."""
        return self.call(
            "replace", text, pattern=self._pattern(pattern), replacement=self._pattern(replacement)
        )

    def matches(self, text: str, pattern: str) -> str:
        return self.call("matches", text, pattern=self._pattern(f"^{pattern}$"))

    def first_match(self, text: str, pattern: str) -> str:
        """Null if there is none."""
        return self.call("first match", text, pattern=self._pattern(pattern))

    def delimiter(self, text: str) -> dict[str, str]:
        """The arguments of `unnest split`, since an engine splits either at a text or at a pattern."""
        return {"delimiter": self.literal(text), "pattern": self._pattern(pattern_of(text))}

    def date_format(self, codes: str) -> str:
        return self.literal(re.sub(r"%S\.%f|%.", self._respelled, codes))

    def _pattern(self, pattern: str) -> str:
        return self.literal(_PATTERN_TOKEN.sub(self._respelled, pattern))

    def _respelled(self, token: re.Match[str]) -> str:
        if token[0].startswith("[") and (code_point := self.respellings.get("code point")):
            return re.sub(r"\\x\{(\w{4})\}", code_point, token[0])
        return self.respellings.get(token[0], token[0])


@contextmanager
def called(need: str) -> Iterator[None]:
    """Gives the user's name for the work to any function that the engine lacks for it."""
    try:
        yield
    except Lacking:
        raise Lacking(need) from None


def pattern_of(text: str) -> str:
    """The regular expression that matches just this text."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def _folds_to_capitals(dialect: str) -> bool:
    from sqlglot import Dialect

    return Dialect.get_or_raise(dialect).normalization_strategy.name == "UPPERCASE"
