"""The engines whose templates follow their manuals. tests/sql only parses their SQL."""

from dataclasses import replace

from datahub_joins.sql.engine_traits import DATE_TEMPLATES, JAVA_PATTERNS, Engine

_TRUE_OR_FALSE = "CASE WHEN {x} THEN 'true' WHEN NOT {x} THEN 'false' END"
_STARTS_WITH = "left({x}, char_length({prefix})) = {prefix}"
_UNKNOWN_TEXTS = {"BLOB": "", "TIME": ""}
_FRACTION_ZEROS = "'[.]0+$|([.][0-9]*[1-9])0+$'"
_WHOLE_PART = "-?(0|[1-9][0-9]*)"

_SNOWFLAKE = Engine(
    "snowflake",
    "Snowflake",
    tested=False,
    quotes_all=True,
    texts=_UNKNOWN_TEXTS
    | {
        "DOUBLE": "CAST(TRY_CAST(CAST({x} AS VARCHAR) AS DECIMAL(38, 18)) AS VARCHAR)",
        "TIMESTAMP": rf"regexp_replace(to_char({{x}}, 'YYYY-MM-DD HH24:MI:SS.FF9'), {_FRACTION_ZEROS}, '\\1')",
    },
    # Its patterns have no code points, and every group captures.
    steps={
        "drop-invisible": "",
        "plain-spaces": "",
        "trailing-zeros": rf"regexp_replace({{x}}, '^({_WHOLE_PART})([.]0*|([.][0-9]*[1-9])0+)$', '\\1\\4')",
    },
    functions={
        "utc": "CAST(convert_timezone('UTC', {x}) AS TIMESTAMP_NTZ)",
        "exact text": "collate({x}, '')",
        "row number": "row_number() OVER (ORDER BY 1)",
        "matches": "regexp_like({x}, {pattern})",
        "starts with": "startswith({x}, {prefix})",
        "add days": "dateadd(day, CAST({x} AS INTEGER), {day})",
        "parse one format": "to_char(try_to_timestamp_ntz({x}, {format}), 'YYYY-MM-DD HH24:MI:SS.FF6')",
        "unnest split": "CROSS JOIN LATERAL split_to_table({x}, {delimiter}) AS {items}",
        "parse json": "try_parse_json({x})",
        "json field": "get({x}, {name})",
        "json text": "CAST({x} AS VARCHAR)",
        "unnest json": "CROSS JOIN LATERAL flatten(input => {x}, mode => 'ARRAY') AS {items}",
        "outer unnest": "",  # A lateral table function takes no ON.
    },
    respellings=DATE_TEMPLATES | {"%B": "MMMM", "%S.%f": "SS.FF"},
)
_BIGQUERY = Engine(
    "bigquery",
    "BigQuery",
    "STRING",
    tested=False,
    quotes_all=True,
    texts=_UNKNOWN_TEXTS
    | {
        "DECIMAL": "format('%.{scale}f', {x})",
        "DOUBLE": "format('%.18f', SAFE_CAST(CAST({x} AS STRING) AS BIGNUMERIC))",
        "TIMESTAMP": "format_datetime('%F %H:%M:%E*S', CAST({x} AS DATETIME))",
    },
    steps={"compose": "normalize({x})"},
    functions={
        "field": "{x}.{name}",
        "utc": "datetime({x})",
        "exact text": "collate({x}, '')",
        "text of json": "to_json_string({x})",
        "month": "format_date('%Y-%m', CAST({x} AS DATE))",
        "matches": "regexp_contains({x}, {pattern})",
        "exact number": "CAST({x} AS BIGNUMERIC)",
        "add days": "date_add({day}, INTERVAL CAST({x} AS INT64) DAY)",
        "parse one format": "SAFE.parse_datetime({format}, {x})",
        "item": "{items}",
        "unnest": "CROSS JOIN unnest({x}) AS {items}",
        "unnest split": "CROSS JOIN unnest(split({x}, {delimiter})) AS {items}",
        "parse json": "SAFE.parse_json({x}, wide_number_mode => 'round')",
        "json field": "({x})[{name}]",
        "json text": "json_value({x})",
        "unnest json": "CROSS JOIN unnest(json_query_array({x})) AS {items}",
    },
    respellings={"%S.%f": "%E*S"},
)
_REDSHIFT = Engine(
    "redshift",
    "Redshift",
    "VARCHAR(MAX)",
    tested=False,
    quotes_all=True,
    texts=_UNKNOWN_TEXTS
    | {
        "BOOLEAN": _TRUE_OR_FALSE,
        "DOUBLE": "CAST(TRY_CAST(CAST({x} AS VARCHAR) AS DECIMAL(38, 18)) AS VARCHAR)",
    },
    steps={"drop-invisible": "", "plain-spaces": ""},
    functions={
        "field": "{x}.{name}",
        "utc": "{x} AT TIME ZONE 'UTC'",
        "exact text": "collate({x}, 'case_sensitive')",
        "replace": "regexp_replace({x}, {pattern}, {replacement}, 1, 'p')",
        "matches": "{x} ~ {pattern}",
        "first match": "nullif(regexp_substr({x}, {pattern}), '')",
        "starts with": _STARTS_WITH,
        "parse iso": "TRY_CAST({x} AS TIMESTAMP)",
        # It unnests only a column, so it has no way into a delimited list or an array in JSON text.
        "unnest": "CROSS JOIN unnest({x}) AS {items}(value)",
        "item text": "CAST({x} AS VARCHAR(MAX))",
        "parse json": "{x}",
        "json field": "nullif(json_extract_path_text({x}, {name}, TRUE), '')",
        "json text": "{x}",
    },
    respellings={r"\d": "[0-9]"},
)
_MYSQL = Engine(
    "mysql",
    "MySQL",
    "CHAR",
    tested=False,
    quotes_all=True,
    texts=_UNKNOWN_TEXTS
    | {
        "BOOLEAN": _TRUE_OR_FALSE,
        "DOUBLE": "CAST(CAST(CAST({x} AS CHAR) AS DECIMAL(38, 18)) AS CHAR)",
        "TIMESTAMP": f"regexp_replace(CAST({{x}} AS CHAR), {_FRACTION_ZEROS}, '$1')",
    },
    steps={"trim": "trim({x})"},
    functions={
        "utc": "convert_tz({x}, @@session.time_zone, '+00:00')",
        "exact text": "CONVERT({x} USING utf8mb4) COLLATE utf8mb4_0900_bin",
        "unpadded": "{x}",
        "month": "date_format({x}, '%Y-%m')",
        "concat": "concat({x})",
        "length": "char_length({x})",
        "matches": "regexp_like({x}, {pattern})",
        "starts with": _STARTS_WITH,
        "trim characters": r"regexp_replace({x}, concat('^[\\Q', {leading}, '\\E]+|[\\Q', {trailing}, '\\E]+\\z'), '')",
        "epoch days": "CAST({x} AS SIGNED) DIV 86400",
        "add days": "date_add({day}, INTERVAL CAST({x} AS SIGNED) DAY)",
        "parse iso": "CAST({x} AS DATETIME(6))",
        "parse one format": "CAST(str_to_date({x}, {format}) AS DATETIME(6))",
        # It cannot split, so the text becomes a JSON array. The delimiter first becomes a code that JSON escapes.
        "unnest split": "CROSS JOIN json_table(concat('[', "
        "replace(json_quote(replace({x}, {delimiter}, _utf8mb4 X'01')), "
        r"""'\\u0001', '","'), ']'), '$[*]' COLUMNS (value TEXT PATH '$')) AS {items}""",
        "parse json": "CASE WHEN json_valid({x}) THEN {x} END",
        "json text": "json_value({x}, {path})",
        "unnest json": "CROSS JOIN json_table({x}, {items_path} COLUMNS (value JSON PATH '$')) AS {items}",
    },
    respellings=JAVA_PATTERNS | {"%B": "%M", "%I": "%h", "%M": "%i"},
)
# tests/databases runs this one.
MARIADB = replace(
    _MYSQL,
    dialect="mariadb",
    title="MariaDB",
    tested=True,
    texts={**_MYSQL.texts, "TIMESTAMP": rf"regexp_replace(CAST({{x}} AS CHAR), {_FRACTION_ZEROS}, '\\1')"},
    functions={
        **_MYSQL.functions,
        "exact text": "CONVERT({x} USING utf8mb4) COLLATE utf8mb4_nopad_bin",
        "matches": "{x} REGEXP {pattern}",
        "json text": "json_unquote(nullif(json_extract({x}, {path}), 'null'))",
        "first match": "nullif(regexp_substr({x}, {pattern}), '')",
    },
    respellings={"$": r"\z", r"\d": "[0-9]", "%B": "%M", "%I": "%h", "%M": "%i"},
)
WAREHOUSES = (_SNOWFLAKE, _BIGQUERY, _REDSHIFT, _MYSQL)
