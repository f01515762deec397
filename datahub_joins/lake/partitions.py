"""The parts of a path that table formats and Hive give a meaning."""

import re
from urllib.parse import unquote

from datahub_joins.records.tables import DataFile

ICEBERG_METADATA = re.compile(r"metadata/v?(\d+)[^/]*\.metadata\.json(?:\.gz)?")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(root: str, file: DataFile) -> dict[str, str | None]:
    """The `key=value` folders between a table's folder and one of its files."""
    pairs = (folder.partition("=") for folder in file.uri[len(root) + 1 :].split("/")[:-1])
    return {
        unquote(key): None if value == HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if key and is_pair
    }
