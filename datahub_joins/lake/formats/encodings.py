"""The encoding of text files: as their bytes show it, or as the user names it."""

import codecs
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from datahub_joins.errors import JoinsError
from datahub_joins.records.tables import Listing, Table

Encodings = str | Mapping[str, str] | None
"""One encoding for all tables, or an encoding for each pattern of table names."""

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32le",
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
_WESTERN = ("cp1252", "iso8859-1")
_OTHER_LATIN = ("cp1250", "iso8859-2", "cp1254", "cp1257")
_OTHER_ALPHABETS = ("cp1251", "koi8-r", "cp866", "iso8859-5", "cp1253", "cp1255", "cp1256", "cp874")
_EAST_ASIAN = ("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949")
# A few Western accents fit other one-byte code pages about as well, and Western files are far more common.
# So those pages must win by this much of the detector's confidence.
# The benchmark `reading code_pages` measures it.
_LEAD = 0.05
_WORD = re.compile(rb"[A-Za-z][\x80-\xff]|[\x80-\xff][A-Za-z\x80-\xff]")


def marked_encoding(start: bytes) -> str | None:
    """The encoding that a file's byte-order mark stands for."""
    return next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)


def unmarked_encoding(data: bytes, stated: str | None) -> str:
    """UTF-8 if the data is that; otherwise the stated encoding, or the detector's guess."""
    valid = data.decode(errors="ignore")
    invalid = len(data) - len(valid.encode())
    if invalid and stated:
        return stated
    # Other encodings seldom form a UTF-8 character by chance, so a stray byte among many does not count.
    if 2 * invalid <= len(valid) - len(valid.encode("ascii", "ignore")):
        return "utf-8"
    return _guess(data)


def _guess(data: bytes) -> str:
    import chardet

    # Codes, numbers and lone symbols say nothing of the code page, and would drown the cells that do.
    cells = dict.fromkeys(cell for cell in re.split(rb'[\0\r\n\t,;"]', data) if not cell.isascii())
    sample = b" ".join([b"", *filter(_WORD.search, cells), b""])
    # Other scripts write whole words outside ASCII, so the lone accents of "à la" or "CÔTE" are not theirs.
    run = max(map(len, re.findall(rb"[\x80-\xff]+", sample)), default=0)
    rivals = _OTHER_LATIN + (_OTHER_ALPHABETS if run > 2 else ())
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_WESTERN + rivals + (_EAST_ASIAN if run > 1 else ()),
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] - _LEAD * (guess["encoding"] in rivals))
    name = best["encoding"]
    return _usual_name("cp1252" if name is None or name in _WESTERN else name)


def known_encoding(name: str) -> str:
    """The one name that we use for an encoding, however the user spells it."""
    try:
        extends_ascii = b"a,1\n\xff".decode(name, "replace").startswith("a,1\n")
    except (LookupError, ValueError):
        raise JoinsError(f"{name!r} is not a known encoding; use a name such as windows-1250") from None
    if not extends_ascii:
        raise JoinsError(
            f"{name!r} cannot be set, since it does not extend ASCII; UTF-16 is known by its byte-order mark"
        )
    return _usual_name(codecs.lookup(name).name.removesuffix("-sig"))


def _usual_name(codec: str) -> str:
    return re.sub(r"^cp(?=125\d$)", "windows-", codec)


def encoding_rules(encodings: Encodings) -> dict[str, str]:
    """The encoding for each pattern. Raises JoinsError for an unknown one."""
    rules = {"*": encodings} if isinstance(encodings, str) else encodings or {}
    return {pattern: known_encoding(name) for pattern, name in rules.items()}


def with_encoding(table: Table, encodings: Encodings) -> Table:
    """A text table gets the encoding of the longest pattern that matches its name."""
    if not encodings or table.format not in ("csv", "tsv", "json", "jsonl"):
        return table
    rules = encoding_rules(encodings)
    matching = [pattern for pattern in rules if fnmatchcase(table.name, pattern)]
    return replace(table, encoding=rules[max(matching, key=len)]) if matching else table


def with_encodings(listing: Listing, encodings: Encodings) -> Listing:
    rules = encoding_rules(encodings)
    return replace(listing, tables=tuple(with_encoding(table, rules) for table in listing.tables))
