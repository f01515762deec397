"""Find the tables of a lake."""

import os
from collections.abc import Callable
from pathlib import Path

from datahub_joins.errors import JoinsError
from datahub_joins.lake.stores import Access
from datahub_joins.records.tables import DataFile, Listing, Table


def table_at(
    uri: str,
    access: Access = Access(),
    *,
    name: str | None = None,
    format: str | None = None,
    keep_file: Callable[[str], bool] | None = None,
) -> Table:
    path = Path(os.path.abspath(uri))
    if not path.is_file():
        raise JoinsError(f"{uri} does not exist")
    stat = path.stat()
    file = DataFile(str(path), stat.st_size, str(stat.st_mtime_ns))
    return Table(name or path.stem, str(path), format or path.suffix[1:], (file,))


def find_tables(lake: str, access: Access = Access()) -> Listing:
    root = Path(os.path.abspath(lake))
    if not root.is_dir():
        raise JoinsError(f"The lake {lake} does not exist")
    paths = sorted(p for p in root.rglob("*") if p.suffix in (".csv", ".tsv", ".parquet") and p.is_file())
    return Listing(tuple(table_at(str(p), name=p.relative_to(root).with_suffix("").as_posix()) for p in paths))
