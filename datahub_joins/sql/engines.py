"""How each query engine spells what a join needs. To add one, add its table here and its server to tests/sql."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from datahub_joins.records.specs import Step
from datahub_joins.sql.quoting import quote_name, quote_text
from datahub_joins.sql.steps import UTF8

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


@dataclass(frozen=True, eq=False)
class Engine:
    """In a template, `{x}` is the value. An engine that lacks a template gets no SQL that would need it."""

    dialect: str
    """As sqlglot names it."""
    title: str
    text_type: str = "VARCHAR"
    tested: bool = True
    """Whether tests/sql runs this engine's SQL."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """For each type whose cast to text is unlike DuckDB's, the way to the same text. A float gets 18 places."""
    steps: Mapping[Step, str] = field(default_factory=dict)
    """The steps that are one function. `sql.expressions` builds the others from `functions`."""
    functions: Mapping[str, str] = field(default_factory=dict)
    respellings: Mapping[str, str] = field(default_factory=dict)
    """What differs from DuckDB in regular expressions, their replacements and the codes of date formats."""

    def name(self, name: str) -> str:
        """An identifier, which is quoted only where it must be."""
        if self.functions:
            if name.isascii() and name.isidentifier() and name.islower() and name not in _RESERVED:
                return name
        elif _folds_to_capitals(self.dialect) and name.isascii() and name.isidentifier():
            name = name.upper()  # This is the name of a table or column that was created without quotes.
        if self.dialect == DUCKDB:
            return quote_name(name)
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def literal(self, text: str) -> str:
        if self.dialect == DUCKDB:
            return quote_text(text)
        from sqlglot import exp

        return exp.Literal.string(text).sql(self.dialect)


# Its texts and steps are those of `sql.steps`.
_DUCKDB = Engine(
    DUCKDB,
    "DuckDB",
    functions={"field": "{x}.{name}", "replace": "regexp_replace({x}, {pattern}, {replacement}, 'g')"},
)
_POSTGRES = Engine(
    "postgres",
    "PostgreSQL",
    texts={
        "DOUBLE": "CAST(round(CAST(CAST({x} AS VARCHAR) AS NUMERIC), 18) AS VARCHAR)",
        "BLOB": f"CASE WHEN upper(encode({{x}}, 'hex')) ~ '^{UTF8}$' "
        "THEN convert_from({x}, 'UTF8') ELSE CAST({x} AS VARCHAR) END",
    },
    steps={"compose": "normalize({x})", "trim": "trim({x})", "lower": "lower({x})"},
    functions={
        "field": "({x}).{name}",
        "utc": "{x} AT TIME ZONE 'UTC'",
        "replace": "regexp_replace({x}, {pattern}, {replacement}, 'g')",
        "matches": "{x} ~ {pattern}",
        "add days": "{day} + CAST({x} AS INTEGER)",
        # Before PostgreSQL 16, only a JSON path can try a date without failing on 31 February.
        "parse time": "(SELECT CAST(min(jsonb_path_query_first(to_jsonb({x}), "
        """CAST('$.datetime("' || f || '")' AS JSONPATH), silent => true) ->> 0) AS TIMESTAMP) """
        "FROM unnest(ARRAY[{formats}]) AS f)",
    },
    respellings={
        "%Y": "YYYY",
        "%m": "MM",
        "%d": "DD",
        "%b": "Mon",
        "%B": "Month",
        "%H": "HH24",
        "%I": "HH12",
        "%M": "MI",
        "%S": "SS",
        "%f": "US",
        "%p": "AM",
    },
)
_JAVA_PATTERNS = {"$": r"\z", r"\1": "$1", r"\2": "$2"}
_TRINO_TIME = r"regexp_replace(CAST({x} AS VARCHAR), '\.0+$|(\.\d*[1-9])0+$', '$1')"
_TRINO = Engine(
    "trino",
    "Trino",
    texts={
        "DOUBLE": "CAST(TRY_CAST(CAST({x} AS VARCHAR) AS DECIMAL(38, 18)) AS VARCHAR)",
        "BLOB": r"CASE WHEN to_utf8(from_utf8({x})) = {x} THEN from_utf8({x}) ELSE '\x' || to_hex({x}) END",
        "TIME": _TRINO_TIME,
        "TIMESTAMP": _TRINO_TIME,
    },
    steps={"compose": "normalize({x})", "trim": "trim({x}, ' ')", "lower": "lower({x})"},
    functions={
        "field": "{x}.{name}",
        "utc": "CAST({x} AT TIME ZONE 'UTC' AS TIMESTAMP(6))",
        "replace": "regexp_replace({x}, {pattern}, {replacement})",
        "matches": "regexp_like({x}, {pattern})",
        "add days": "date_add('day', CAST({x} AS INTEGER), {day})",
        "parse time": "array_min(filter(transform(ARRAY[{formats}], "
        "f -> try(date_parse({x}, f))), t -> t IS NOT NULL))",
        "parse iso": "TRY_CAST({x} AS TIMESTAMP(6))",
    },
    respellings=_JAVA_PATTERNS | {"%B": "%M", "%I": "%h", "%M": "%i", "%S": "%s"},
)
_SPARK = Engine(
    "spark",
    "Spark",
    "STRING",
    texts={
        # Outside ANSI mode, a cast writes a small decimal with an exponent.
        "DECIMAL": "replace(format_number({x}, {scale}), ',', '')",
        "DOUBLE": "replace(format_number(try_cast(CAST({x} AS STRING) AS DECIMAL(38, 18)), 18), ',', '')",
    },
    # Java has its own rules for the lower case of these two letters.
    steps={"trim": "trim({x})", "lower": "lower(translate({x}, 'İΣ', 'iσ'))"},
    functions={
        "field": "{x}.{name}",
        "utc": "TIMESTAMP_NTZ '1970-01-01' + unix_micros({x}) * INTERVAL '0.000001' SECOND",
        "replace": "regexp_replace({x}, {pattern}, {replacement})",
        "matches": "{x} RLIKE {pattern}",
        "add days": "date_add({day}, CAST({x} AS INTEGER))",
        # Read as UTC, a time cannot fall into the hour that the session's zone skips in spring.
        "parse time": "TIMESTAMP_NTZ '1970-01-01' + unix_micros(array_min(transform(array({formats}), "
        "f -> try_to_timestamp({x} || ' Z', f || ' X')))) * INTERVAL '0.000001' SECOND",
        "parse iso": "try_cast({x} AS TIMESTAMP_NTZ)",
        "parquet": "parquet.{name}",
    },
    respellings=_JAVA_PATTERNS
    | {"%Y": "yyyy", "%m": "M", "%d": "d", "%b": "MMM", "%B": "MMMM"}
    | {"%H": "H", "%I": "h", "%M": "m", "%S": "s", "%p": "a"},
)
_ENGINES = (
    _DUCKDB,
    _POSTGRES,
    _TRINO,
    _SPARK,
    replace(_TRINO, dialect="athena", title="Athena", tested=False),
    replace(_SPARK, dialect="databricks", title="Databricks", tested=False),
)


@cache
def engine_for(dialect: str) -> Engine:
    """Raises ValueError, with the nearest name, for a dialect that sqlglot does not know."""
    name = dialect.partition(",")[0].strip()  # Settings may follow, as in `spark, version=3.5`.
    known = next((engine for engine in _ENGINES if engine.dialect == name), None)
    if known and name == dialect:
        return known
    from sqlglot import Dialect, exp

    title = type(Dialect.get_or_raise(dialect)).__name__
    text_type = exp.cast("x", "VARCHAR").sql(dialect).removeprefix("CAST(x AS ").removesuffix(")")
    return known or Engine(dialect, title, text_type, tested=False)


def _folds_to_capitals(dialect: str) -> bool:
    from sqlglot import Dialect

    return Dialect.get_or_raise(dialect).normalization_strategy.name == "UPPERCASE"
