"""The rows of a join, worked out in plain Python from its specification."""

import json
import re
import string
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from datahub_joins.sql.steps import NULL_WORDS

PUNCTUATION = string.punctuation + " "
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
STEPS = {
    "trim": lambda text: text.strip(" "),
    "lower": str.lower,
    "null-words": lambda text: None if text in NULL_WORDS else text,
    "year-first-date": lambda text: text.replace("T", " ").removesuffix(" 00:00:00"),
}


def is_number(text):
    return text.isascii() and text.isdigit()


def last_segment(text, _):
    path, _, query = text.partition("?")
    _, slash, tail = path.removesuffix("/").rpartition("/")
    return tail if slash and tail and "\n" not in query else text


def dashes(text, _):
    spaced = "".join(" " if each in PUNCTUATION else each for each in text)
    parts = re.split(" +|(?<=[A-Za-z])(?=[0-9])", spaced)
    return "-".join(re.sub("^0+(?=[0-9])", "", part) for part in parts)


def epoch_day(text, _):
    if is_number(text) and len(text) in (10, 13):
        return str(date(1970, 1, 1) + timedelta(seconds=int(text[:10])))
    return text


def month_number(text, _):
    word, year = re.search("[a-z]{3}", text.lower()), re.search("[0-9]{4}", text)
    if not word or word[0] not in MONTHS:
        return text
    return (f"{year[0]}-" if year else "") + f"{MONTHS.index(word[0]) + 1:02}"


def leading_parts(pattern):
    def rewrite(text, _):
        found = re.match(pattern, text, re.ASCII)
        return "-".join(found.groups()) if found and "\n" not in text else text

    return rewrite


REWRITES = {
    "drop-prefix": str.removeprefix,
    "with-prefix": lambda text, prefix: text[len(prefix) :] if text.startswith(prefix) else None,
    "drop-suffix": str.removesuffix,
    "last-segment": last_segment,
    "drop-punctuation": lambda text, _: "".join(each for each in text if each not in PUNCTUATION),
    "dashes": dashes,
    "unpad": lambda text, _: str(int(text)) if is_number(text) else text,
    "pad": lambda text, width: text.rjust(int(width), "0"),
    "open-end": lambda text, _: "9999-12-31" if text[:1] == "0" and not text.strip("-0: ") else text,
    "epoch-day": epoch_day,
    "month-number": month_number,
    "day": leading_parts(r"(\d{4})[-/.]?(\d\d)[-/.]?(\d\d)"),
    "month": leading_parts(r"(\d{4})[-/.mM]?(\d\d)"),
}


def text_of(value):
    if isinstance(value, Decimal):
        value = float(value)  # Decimals occur only in lists, whose text is JSON.
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(timezone.utc).replace(tzinfo=None)
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def inside(cell, path):
    """The values at the end of a path."""
    if path and path[0].name != "split" and isinstance(cell, str):
        try:
            cell = json.loads(cell)
        except ValueError:
            cell = None
    values = [cell]
    for step in path:
        if step.name == "field":
            values = [value.get(step.argument) if isinstance(value, dict) else None for value in values]
        elif step.name == "items":
            values = [item for value in values if isinstance(value, list) for item in value]
        else:
            items = (
                item for value in values if value is not None for item in str(value).split(step.argument)
            )
            values = [item.lstrip(""" [{("'""").rstrip(""" ]})"'""") for item in items]
    return values


def value_of(value, operand):
    text = text_of(value)
    for step in operand.steps:
        text = None if text is None else STEPS[step](text)
    for rewrite in operand.rewrites:
        text = None if text is None else REWRITES[rewrite.name](text, rewrite.argument)
    return text


def keys_of(row, side):
    """One key for each item of the side's list, or just one."""
    if side.condition:
        text, wanted = text_of(row[side.condition.column]), side.condition.equals
        if text not in ((None, *NULL_WORDS) if wanted is None else (wanted,)):
            return []
    columns = [[value_of(v, each) for v in inside(row[each.column], each.path)] for each in side.operands]
    items = max((len(c) for c, each in zip(columns, side.operands, strict=True) if each.is_list), default=1)
    keys = [tuple(column[item % len(column)] for column in columns) for item in range(items)]
    return [key if side.glue is None else (side.glue.join(key),) for key in keys if None not in key]


def in_period(row, side, version, versions):
    if not versions.period:
        return True
    moment = value_of(row[side.moment.column], side.moment)
    start, end = (value_of(version[each.column], each) for each in versions.times)
    if moment is None or (start is not None and moment < start):
        return False
    return end is None or moment < end or (moment == end and versions.period.end_included)


def joined(links, tables):
    """Each joined row, as a tuple of its tables' rows."""
    chains = [(row,) for row in tables[0]]
    for link, table in zip(links, tables[1:], strict=True):
        near, far = link.sides
        keyed = [(row, key) for row in table for key in keys_of(row, far)]
        chains = [
            (*chain, row)
            for chain in chains
            for own in [chain[link.start]]
            for wanted in keys_of(own, near)
            for row, key in keyed
            if key == wanted and in_period(own, near, row, far) and in_period(row, far, own, near)
        ]
    return chains
