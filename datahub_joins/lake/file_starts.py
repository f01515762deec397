"""Compare the start of a few files, where their names leave a doubt whether they are parts of one table."""

import contextlib
import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from datahub_joins.errors import JoinsError
from datahub_joins.lake.formats.json_records import wrapped_rows
from datahub_joins.lake.formats.streams import TextFile
from datahub_joins.lake.read_errors import reading
from datahub_joins.lake.reader import TableReader
from datahub_joins.records.tables import DataFile, Table
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.storage.access import Access

_ROWS = 2_000
_COLUMNS = 8
_BETWEEN_RECORDS = re.compile(r"[\s,\[]*")
_POSITIONAL = re.compile(r"field\d+").fullmatch
# pandas and Dask write a row number, which starts again in every part.
_ROW_NUMBER = re.compile(r"field1|index|unnamed: 0|__\w+__").fullmatch

Cells = dict[str, list[str | None]]


class _StartReader(TableReader):
    def first_cells(self, names: Sequence[str]) -> Cells:
        """Reads one piece of the file, where `batches` would gather many."""
        with contextlib.closing(self._rows(names)) as pieces:  # type: ignore[type-var]
            arrays = next((arrays for length, arrays in pieces if length), [])
        return {
            name.lower(): as_text(array[:_ROWS]).to_pylist()
            for name, array in zip(names, arrays, strict=False)
        }


class FileStart:
    """The columns and first rows of a file. One that cannot be read has none; its reader will say why."""

    def __init__(self, file: DataFile, format: str, access: Access) -> None:
        self._reader: _StartReader | None = None
        self._records: list[dict[str, Any]] = []
        self._names: list[str] = []
        with contextlib.suppress(JoinsError), reading(format):
            if format in ("json", "jsonl"):  # Their reader would read the whole file for its keys.
                self._records = _first_records(file, access)
                self._names = list(dict.fromkeys(key for record in self._records for key in record))
            else:
                self._reader = _StartReader(Table("", file.uri, format, (file,)), access, None)
                self._names = [column.name for column in self._reader.columns]
        self.columns = {name.lower() for name in self._names}

    def cells(self) -> Cells:
        """The first rows of the first columns, as text."""
        names = [name for name in self._names if not _ROW_NUMBER(name.lower())]
        names = (self._names if all(map(_POSITIONAL, names)) else names)[:_COLUMNS]
        if self._reader is None:
            return {name.lower(): [str(record.get(name)) for record in self._records] for name in names}
        try:
            return self._reader.first_cells(names)
        except JoinsError:
            return {}


def _first_records(file: DataFile, access: Access) -> list[dict[str, Any]]:
    text = next(TextFile(file, access).blocks(), b"").decode()
    records: list[Any] = []
    at, decoder = 0, json.JSONDecoder()
    with contextlib.suppress(ValueError):  # The block may end inside a record.
        while len(records) < _ROWS:
            record, at = decoder.raw_decode(text, _BETWEEN_RECORDS.match(text, at).end())  # type: ignore[union-attr]
            records.append(record)
    # A document that wraps its rows cannot be read as a part.
    lone = len(records) == 1 and isinstance(records[0], dict) and not text.lstrip().startswith("[")
    return [] if lone and wrapped_rows(records[0]) else [each for each in records if isinstance(each, dict)]


def same_schema(one: FileStart, other: FileStart) -> bool:
    """Whether two files have the same columns, apart from some that were added or dropped over time."""
    fewer, more = sorted((one.columns, other.columns), key=len)
    if all(map(_POSITIONAL, fewer)) or all(map(_POSITIONAL, more)):  # A file has no header.
        return len(fewer) == len(more)
    shared = len(fewer & more)
    return 2 * shared >= len(more) if fewer <= more else 3 * shared >= 2 * len(more)


def all_same_schema(starts: Sequence[FileStart]) -> bool:
    """Each is compared with the next, since a schema may drift far in small steps."""
    return all(same_schema(*pair) for pair in pairwise(start for start in starts if start.columns))


def repeats_keys(one: FileStart, other: FileStart) -> bool:
    """Whether two files hold the same keys or rows, as snapshots do, so that one table would repeat them."""
    left, right = one.cells(), other.cells()
    names = [name for name in left if name in right]
    # A column with one value in each file, such as the day, tells the rows of the files apart.
    stamps = [n for n in names if len({*left[n]}) == len({*right[n]}) == 1 and left[n][0] != right[n][0]]
    names = [name for name in names if name not in stamps]
    if stamps and len(left[stamps[0]]) == 1:  # Files of one row each are events.
        return False
    # The key is the first unique column, or else the whole row.
    keys = [names] if stamps else [*([name] for name in names), names]
    distinct = ([_distinct(cells, key) for cells in (left, right)] for key in keys)
    ours, theirs = next((pair for pair in distinct if all(pair)), (set(), set()))
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _distinct(cells: Cells, key: Sequence[str]) -> set[tuple[str | None, ...]]:
    """The values of a key, or none if it is not unique."""
    values = list(zip(*(cells[name] for name in key), strict=True))
    return set(values) if len(set(values)) == len(values) else set()
