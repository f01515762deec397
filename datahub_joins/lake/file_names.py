"""What a file's name, place and first bytes say about it."""

import re
from urllib.parse import unquote

from datahub_joins.errors import JoinsError
from datahub_joins.lake.formats.streams import COMPRESSIONS, TextFile
from datahub_joins.records.tables import DataFile
from datahub_joins.storage.access import Access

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
ICEBERG_METADATA = re.compile(r"metadata/v?(\d+)[^/]*\.metadata\.json")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_MAGIC = {b"PAR1": "parquet", b"ORC": "orc", b"Obj\x01": "avro", b"{": "json", b"[{": "json"}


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
    start = next(TextFile(file, access).raw_blocks(64), b"")
    return next((format for magic, format in _MAGIC.items() if start.startswith(magic)), None)


def partition_values(root: str, file: DataFile) -> dict[str, str | None]:
    """The `key=value` folders between a table's folder and one of its files."""
    pairs = (folder.partition("=") for folder in file.uri[len(root) + 1 :].split("/")[:-1])
    return {
        unquote(key): None if value == HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if key and is_pair
    }
