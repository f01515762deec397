"""Spellings that only a whole column can settle: is `01/02/2024` in January, is `NA` Namibia?"""

import functools
import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.name_words import names_identifier, words_of
from datahub_joins.records.profiles import Style
from datahub_joins.sql.steps import NULL_WORDS, YEAR_FIRST

_PLACE_CODES = frozenset(
    """AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ
    CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI FJ FK FM FO FR
    GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO
    JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR
    MS MT MU MV MW MX MY MZ NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY QA RE RO RS
    RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM TN TO TR TT TV TW
    TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW UK XK EU OC AN APAC EMEA LATAM""".split()
)
_DATE_WORDS = frozenset("date day dt at on since time datum timestamp ts epoch".split())
_GLANCE = 8
_LONGEST = 64
_FIELDS_DATE = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?: .*)?$"
_NAMED_DATE = r"^(?:\d\d?[- ][A-Za-z]{3,9}[- ]\d\d(?:\d\d)?|[A-Za-z]{3,9} \d\d?,? \d{4})$"
_THOUSANDS = r"^-?(?:[1-9]\d{0,2}(?:,\d{3})*|0)(?:\.\d+)?$"
_DECIMAL_COMMA = r"^-?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?$"
_NULLS = pa.array(NULL_WORDS)
# The exponent is past a double's 16 digits, or past the six that a spreadsheet or `%g` keeps.
_ROUNDED = (
    r"^-?(?:\d(?:\.\d+)?[eE]\+?(?:1[6-9]|[23]\d)|\d\.\d{4,5}[eE]\+(?:0[6-9]|1\d)|(?:9|\d{2,})\d{15}\.0)$"
)
_DAY_NUMBER = r"^(?:2[5-9]|[3-5]\d)\d{3}(?:\.0+)?$"
"""The years 1968 to 2064."""
_MIXED_CASE = r"^\S*?(?:[a-z]\d*[A-Z]|[A-Z][A-Z\d]+[a-z])\S*$"
"""Neither lower, upper nor title case."""
_MAY_BE_PADDED = r"\.\d*[1-9]0+\D*$"
_WORTH_A_LOOK = re.compile(
    r"(?P<other>\s*(?:[A-Z]{2}\s*$|-?[\d.]+,\d|\d\d?[-/. ]\w+[-/. ]\d\d|[A-Za-z]{3,9} \d\d?,? \d{4}))"
    rf"|(?P<rounded>{_ROUNDED})|(?P<days>{_DAY_NUMBER})|(?P<dotted>\d+\.[1-9]\d?$)|(?P<mixed>{_MIXED_CASE})"
)
_ROUNDED_SHARE = 0.1
_MIXED_SHARE = 0.4
"""Of random ids with only three letters or digits, about half are mixed."""
_DATE_SHARE = 0.9


def style_of(distinct: pa.Array, name: str, typed: bool) -> tuple[Style, str | None]:
    """The style of a column with these distinct texts, and what is ambiguous about it, if anything."""
    # Small numbers show no thousands mark, so look at both ends.
    ends = [distinct] if len(distinct) <= 2 * _GLANCE else [distinct[:_GLANCE], distinct[-_GLANCE:]]
    shapes = {_shape(text[:_LONGEST]) for end in ends for text in end.to_numpy(False)} - {None}
    if typed:
        shapes &= {"rounded", "days"}
    if "days" in shapes and not names_date(name):
        shapes.remove("days")
    # Most columns of decimals end here.
    if not shapes or (shapes == {"dotted"} and not _fitting(distinct, _MAY_BE_PADDED)):
        return "plain", None
    trimmed = pc.utf8_trim_whitespace(distinct)
    values = trimmed.filter(pc.invert(pc.is_in(trimmed, _NULLS)))
    if len(values) == 0:
        return "plain", None
    if "mixed" in shapes and _share(values, _MIXED_CASE) >= _MIXED_SHARE:
        return "mixed-case", None
    if "other" not in shapes:
        return _number_style(values, shapes), None
    # Half of the US states' codes are countries' codes too, hence the high bar.
    if len(values) < 400 and sum(value in _PLACE_CODES for value in values.to_pylist()) >= 0.85 * len(values):
        return "codes", None
    if _share(values, _FIELDS_DATE) >= _DATE_SHARE:
        return _date_order(values)
    if _share(values, _NAMED_DATE) >= _DATE_SHARE:
        return "named-month", None
    if _share(values, ",") == 0:
        return "plain", None
    # `1,234` fits both. Keys are whole numbers, and a column of decimals does not always have three places.
    if _share(values, _THOUSANDS) == 1:
        return "thousands-comma", None
    return ("decimal-comma" if _share(values, _DECIMAL_COMMA) == 1 else "plain"), None


@functools.lru_cache(maxsize=1 << 14)
def _shape(text: str) -> str | None:
    return match.lastgroup if (match := _WORTH_A_LOOK.match(text)) else None


def _fitting(values: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(values, pattern).true_count


def _share(values: pa.Array, pattern: str) -> float:
    return _fitting(values, pattern) / len(values)


def _date_order(values: pa.Array) -> tuple[Style, str | None]:
    fields = pc.extract_regex(values, _FIELDS_DATE).drop_null()
    first, second = (pc.max(fields.field(name).cast(pa.int8())).as_py() for name in ("first", "second"))
    if max(first, second) > 31 or min(first, second) > 12:
        return "plain", None
    if second > 12:
        return "month-first", None
    if first > 12 or (fields[0]["mark"].as_py() == "." and len(fields[0]["year"].as_py()) == 4):
        return "day-first", None
    return "plain", "holds dates that could be day-first or month-first, so they match only the same spelling"


def _number_style(values: pa.Array, shapes: Collection[str | None]) -> Style:
    if "rounded" in shapes and _share(values, _ROUNDED) >= _ROUNDED_SHARE:
        return "rounded"
    # A sheet may hold some dates as text, and a few stand-ins such as 0.
    if "days" in shapes and _share(values, f"{_DAY_NUMBER}|^{YEAR_FIRST}$") >= _DATE_SHARE:
        return "day-numbers"
    # A writer of numbers gives them all as many places, or no trailing zeros. A writer of codes does neither.
    padded = (
        "dotted" in shapes and pc.ends_with(values, "0").true_count and _share(values, r"^\d+\.\d*[1-9]0+$")
    )
    return "dotted-codes" if padded and _share(values, r"^\d+\.[1-9]$") else "plain"


def names_date(name: str) -> bool:
    return not names_identifier(name) and not _DATE_WORDS.isdisjoint(words_of(name))
