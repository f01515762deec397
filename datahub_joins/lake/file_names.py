"""What a file's name, place and first bytes say about it."""

import codecs
import csv
import re
from urllib.parse import unquote

from datahub_joins.errors import JoinsError, UnreadableTable
from datahub_joins.lake.formats.streams import COMPRESSIONS, TextFile
from datahub_joins.records.tables import DataFile
from datahub_joins.storage.access import Access, open_file

EXTENSIONS = {
    "csv": "csv",
    "psv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "parquet": "parquet",
    "parq": "parquet",
    "pq": "parquet",
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "orc": "orc",
    "avro": "avro",
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
}
ICEBERG_METADATA = re.compile(r"metadata/v?(\d+)[^/]*\.metadata\.json(?:\.gz)?")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_MAGIC = {b"PAR1": "parquet", b"ORC": "orc", b"Obj\x01": "avro", b"{": "json", b"[{": "json"}
_SNIFFED_BYTES = 16_384


def known_format(name: str) -> str:
    """The format that a user means by a format's name or an extension."""
    formats = EXTENSIONS | {each: each for each in ("excel", "delta", "iceberg")}
    if (format := formats.get(name.lower().lstrip("."))) is None:
        raise JoinsError(
            f"{name} is not a known format; use one of {', '.join(sorted(set(formats.values())))}"
        )
    return format


def split_extension(path: str) -> tuple[str, str | None]:
    """`a/b.csv.gz` gives `a/b` and `csv`. The format is None if the extension does not tell."""
    stem, dot, extension = path.rpartition(".")
    if dot and extension.lower() in COMPRESSIONS:
        return split_extension(stem)
    if dot and extension.lower() in EXTENSIONS:
        return stem.removesuffix(".snappy"), EXTENSIONS[extension.lower()]
    return path, None


def sniff_format(file: DataFile, access: Access) -> str | None:
    """For a file with no extension, as Hive, Athena and Firehose write them."""
    start = next(TextFile(file, access).raw_blocks(_SNIFFED_BYTES), b"")
    return _by_magic(start) or _delimited(start)


def format_of_false_workbook(file: DataFile, access: Access) -> str | None:
    """Reporting tools name text and web pages `.xls`, since Excel opens them. None if the file is neither."""
    with open_file(file, access) as stream:
        start = stream.read(_SNIFFED_BYTES)
    text = _as_text(start).lstrip()
    if text.startswith(("<", "MIME-Version:")):
        kind = "XML" if text.startswith("<?xml") and "<html" not in text.lower() else "HTML"
        raise UnreadableTable(f"it is {kind}, not a workbook; open it in Excel and save it as .xlsx or CSV")
    lines = text.splitlines()
    plain = ("tsv" if "\t" in text else "csv") if len(lines) > 1 else None
    return _by_magic(start) or _delimited(start) or plain


def _by_magic(start: bytes) -> str | None:
    return next((format for magic, format in _MAGIC.items() if start.startswith(magic)), None)


def _as_text(start: bytes) -> str:
    """Enough to see separators and tags. Empty for binary data."""
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = start.decode("utf-16" if wide else "utf-8-sig", "replace")
    return "" if re.search(r"[\0-\x08]", text) else text


def _delimited(start: bytes) -> str | None:
    """Text is delimited if one separator cuts all its first rows alike. In prose, a space follows a comma."""
    text = _as_text(start)
    lines = text.splitlines(keepends=True)[: -1 if len(start) >= _SNIFFED_BYTES else None]
    for separator in "\t|,;":
        rows = [row for row in csv.reader(lines, delimiter=separator) if row][:20]
        even = len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
        if even and not all(row[1].startswith(" ") for row in rows):
            return "tsv" if separator == "\t" else "csv"
    return None


def partition_values(root: str, file: DataFile) -> dict[str, str | None]:
    """The `key=value` folders between a table's folder and one of its files."""
    pairs = (folder.partition("=") for folder in file.uri[len(root) + 1 :].split("/")[:-1])
    return {
        unquote(key): None if value == HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if key and is_pair
    }
