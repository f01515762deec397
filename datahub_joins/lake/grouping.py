"""Decide which files are the parts of one table.

Files whose paths differ only in counters, dates and hashes form a series. A series is one table if a sample of
its files agree on their columns and do not repeat each other's keys. No other file is opened.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, islice
from typing import NamedTuple

from datahub_joins.errors import UnreadableTable
from datahub_joins.lake.file_starts import FileStart, all_same_schema, repeats_keys, same_schema
from datahub_joins.lake.path_patterns import (
    FileName,
    above_batches,
    above_partitions,
    around_dates,
    folder_names,
    folders_below_partitions,
)
from datahub_joins.lake.side_files import extension_of, format_by_content, is_side_json
from datahub_joins.records.tables import DataFile
from datahub_joins.sources.interface import Wanted, all_wanted
from datahub_joins.sources.name_evidence import is_personal
from datahub_joins.storage.access import Access, is_remote
from datahub_joins.storage.extensions import split_extension
from datahub_joins.storage.latency import PARALLEL_REQUESTS, overlapped

_SAMPLED_FILES = 5
_MOST_TABLES_IN_PARTITIONS = 20


class Group(NamedTuple):
    """The files of one table. Paths are from the lake's root, and a folder's ends in a slash."""

    paths: list[str]
    format: str | None
    folder: str | None = None
    """None for a table that is one file."""
    title: str = ""
    """What tells it from the other tables of its folder. Empty if it takes the folder's name."""
    fault: str = ""
    """Why it cannot be read."""


class _Series(NamedTuple):
    paths: list[str]
    format: str
    name: FileName
    """That of its first file."""
    title: str


class Grouper:
    def __init__(self, files: Mapping[str, DataFile], access: Access) -> None:
        """`files` are by their path from the lake's root, in order."""
        self._files, self._access = files, access
        self._names = {path: FileName.of(path) for path in files}
        self._formats: dict[str, str] = {}
        self._remote = any(is_remote(file.uri) for file in islice(files.values(), 1))
        # Each start may hold some megabytes of text, so only those of the folders in hand are kept.
        kept = _SAMPLED_FILES * (PARALLEL_REQUESTS if self._remote else 4)
        self._start = lru_cache(kept)(lambda path: FileStart(files[path], self._formats[path], access))
        self._alone: dict[str, Group | None] = {}
        self._files_under: Counter[str] = Counter()
        self._titles: set[tuple[str, str]] = set()
        self._grouped: set[str] = set()

    def groups(self, other_tables: Iterable[str] = (), wanted: Wanted = all_wanted) -> Iterator[Group]:
        """`other_tables` are the folders of tables that are already known, by their logs."""
        stems = {split_extension(path)[0] for path in self._files}

        def matters(folder: str) -> bool:
            """A file that is named as a table's folder keeps its extension, and so depends on that table."""
            return not folder or folder[:-1] in stems or wanted(folder)

        yield from self._find_formats()
        for path in (*self._formats, *other_tables):
            self._files_under.update(accumulate((f"{step}/" for step in path.split("/")[:-1]), initial=""))
        partitioned, homes = defaultdict(list), defaultdict(list)
        for path in self._formats:
            if (folder := above_partitions(path)) is not None:
                partitioned[folder].append(path)
            else:
                homes[above_batches(_folder(path))].append(path)
        # A file at the lake's root is a table, even if someone put partitions beside it.
        yield from self._of_each(
            [
                self._partitioned(f, paths, homes[f] if f else [])
                for f, paths in partitioned.items()
                if matters(f)
            ]
        )
        yield from self._across_dates(homes)
        left = {home: [path for path in paths if path not in self._grouped] for home, paths in homes.items()}
        yield from self._of_each([self._in_folder(home, left[home]) for home in left if matters(home)])

    def _of_each(self, folders: Sequence[Iterator[Group]]) -> Iterator[Group]:
        """No folder's groups depend on another's, so a store is asked about many at once."""
        return chain(*overlapped(lambda groups: list(groups), folders, remote=self._remote))

    def _find_formats(self) -> Iterator[Group]:
        """Where extensions do not tell, one file is opened for each series. Gives what cannot be read."""
        unknown = defaultdict(list)
        for path in self._files:
            if format := split_extension(path)[1]:
                self._formats[path] = format
            else:
                folder = above_partitions(path)
                home = above_batches(_folder(path)) if folder is None else folder
                unknown[home, self._names[path].words, extension_of(path)].append(path)
        for (home, _, extension), paths in unknown.items():
            first = next((path for path in paths if self._files[path].size), paths[0])
            name = self._names[first]
            is_export = name.is_generated or above_partitions(first) is not None
            # A hash alone may name anything, such as a picture in a cache.
            holds_rows = name.is_generated and not extension and (any(name.words) or name.numbers)
            try:
                format = format_by_content(self._files[first], self._access)
                if not format and holds_rows and self._files[first].size:
                    raise UnreadableTable("its files have no extension; name their format in a path spec")
                if format in ("csv", "tsv") and not is_export:
                    raise UnreadableTable("it seems to be delimited text; rename it, or give it a path spec")
            except UnreadableTable as error:
                if is_export:
                    yield Group(paths, None, home, fault=str(error))
                else:
                    yield from (Group([path], None, fault=str(error)) for path in paths)
            else:
                self._formats |= dict.fromkeys(paths, format) if format else {}

    def _partitioned(self, folder: str, paths: list[str], beside: list[str]) -> Iterator[Group]:
        """Partitions hold one table, unless differently named files in them have other columns."""
        found = self._series(paths, folder)
        # JSON with a name of its own, beside other files, may only describe them.
        found = [each for each in found if not (len(found) > 1 and each.title and self._is_side_file(each))]
        tables, doubtful = found[:1], len(found) <= _MOST_TABLES_IN_PARTITIONS
        for series in found[1:]:
            namesakes = (table for table in tables if table.title == series.title or not doubtful)
            if table := next(chain(namesakes, (each for each in tables if self._fits(series, each))), None):
                table.paths.extend(series.paths)
            else:
                tables.append(series)
        for table in tables:
            adopted = self._adopted(table, self._series(beside, folder)) if table is tables[0] else []
            yield self._group(table.paths + adopted, folder, table.title if len(tables) > 1 else "")

    def _across_dates(self, homes: Mapping[str, list[str]]) -> Iterator[Group]:
        """`raw/2025-03-01/orders/` and `raw/2025-03-02/orders/` may be batches of the table `raw/orders`."""
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for home, paths in homes.items():
            if place := around_dates(home):
                alike[place] += [path for path in paths if path not in self._grouped]
        for (folder, below), paths in alike.items():
            found = self._series(sorted(paths), folder)
            found = [each for each in found if len(found) == 1 or not self._is_side_file(each)]
            for series in found:
                title = f"{below}/{series.title}" if len(found) > 1 and series.title else below
                dates = {above_batches(_folder(path)) for path in series.paths}
                may_merge = (
                    len(dates) > 1 and series.format != "excel" and (folder, title) not in self._titles
                )
                if may_merge and self._is_one_table(series, owns_folder=False):
                    yield self._group(series.paths, folder, title)

    def _in_folder(self, folder: str, paths: list[str]) -> Iterator[Group]:
        """`paths` are in the folder itself, or in folders below it that are named by dates or numbers."""
        found, left = self._series(paths, folder), set(paths)
        for series in found:
            if series.paths[0] in left and _may_be_parts(series, folder):
                others = [each for each in found if each is not series and each.paths[0] in left]
                fills_folder = self._files_under[folder] == len(paths) == len(left)
                if group := self._table_of(series, folder, others, fills_folder):
                    left -= set(group.paths)
                    yield group
        below = defaultdict(list)
        for path in sorted(left):
            below[_folder(path)].append(path)
        own = below.pop(folder, [])
        opens = self._remote and any(self._formats[path] == "json" for path in own)
        yield from filter(None, overlapped(self._file_alone, own, remote=opens))
        for batch, inside in below.items():
            yield from self._in_folder(batch, inside)

    def _table_of(
        self, series: _Series, folder: str, others: list[_Series], fills_folder: bool
    ) -> Group | None:
        """`fills_folder` says that the series and `others` are all that the folder holds."""
        name, paths = series.name, list(series.paths)
        alone = fills_folder and all(map(self._is_side_file, others))
        title = "" if alone and folder else series.title
        if (folder, title) in self._titles or not self._is_one_table(series, owns_folder=not title):
            return None
        if name.is_part:  # Parts in a second format leave it open which are the table.
            paths += [p for o in others if o.name.is_part and o.format != series.format for p in o.paths]
        if folder and not title and name.is_generated:
            takes_any = name.is_part or len(series.paths) > 1
            paths += self._adopted(series, [each for each in others if takes_any or not each.title])
        return (
            self._group(paths, folder, title) if len(paths) > 1 or alone or name.is_first_of_spark else None
        )

    def _series(self, paths: Sequence[str], folder: str) -> list[_Series]:
        """The longest first. One that is named as its folder has no title."""
        found: dict[object, _Series] = {}
        for path in paths:
            name, format = self._names[path], self._formats[path]
            if above_partitions(path) is None:
                batches = folder_names(_folder(path))[folder.count("/") :]
                folders, title = tuple("".join(batch.words) for batch in batches), name.title
            else:
                folders = folders_below_partitions(path)
                # A file that is named for its partition's value must not give that value to its table.
                repeats_value = name.title in _folder(path) and is_personal(name.title)
                title = "/".join(folders) or ("" if repeats_value else name.title)
            key = (name.words, format, *filter(None, folders))
            if key not in found:
                found[key] = _Series([], format, name, "" if title == _last_step(folder) else title)
            found[key].paths.append(path)
        return sorted(found.values(), key=lambda series: -len(series.paths))

    def _is_one_table(self, series: _Series, *, owns_folder: bool) -> bool:
        paths, name = [path for path in series.paths if self._files[path].size], series.name
        dated = name.is_generated and not name.is_part
        batches = {(_folder(path), self._names[path].time if dated else ""): path for path in reversed(paths)}
        if len(batches) > 1:
            # The first files of the two oldest batches stay the same as the table grows.
            return self._agree(paths, *sorted(batches.values())[:2])
        if not name.is_generated:
            return owns_folder and len(paths) > 1 and self._agree(paths, *paths[:2])
        if len(paths) < 2 or (name.is_first_of_spark and name.has_hash):
            return True  # Spark itself reads such a folder as one table, whatever the columns.
        sample = self._sample(paths, paths[0])
        return (name.is_part or any(start.columns for start in sample)) and all_same_schema(sample)

    def _agree(self, paths: Sequence[str], first: str, second: str) -> bool:
        """Whether a sample of the files has one schema, and two of them hold different rows."""
        pair = self._start(first), self._start(second)
        if not any(start.columns for start in pair) or not all_same_schema(pair) or repeats_keys(*pair):
            return False
        return all_same_schema(self._sample(paths, first, second))

    def _sample(self, paths: Sequence[str], *chosen: str) -> list[FileStart]:
        """The chosen files and three more, spread over the series, in order."""
        spread = (paths[(len(paths) - 1) * third // 3] for third in (1, 2, 3))
        return overlapped(self._start, sorted({*chosen, *spread}), remote=self._remote)

    def _adopted(self, table: _Series, others: Sequence[_Series]) -> list[str]:
        """A few other files beside an export, such as a backfill, are parts if they have its columns."""
        if len(others) > _SAMPLED_FILES:
            return []
        others = [series for series in others if series.format == table.format]
        named = sum(len(series.paths) for series in others if series.title and not self._is_side_file(series))
        few = named < max(len(table.paths), 2)
        return [
            path
            for series in others
            if (few or not series.title) and self._fits(series, table, in_doubt=not series.title)
            for path in series.paths
        ]

    def _fits(self, series: _Series, table: _Series, *, in_doubt: bool = True) -> bool:
        """`in_doubt` is the answer where a file is empty or damaged."""
        one, other = self._start(series.paths[0]), self._start(table.paths[0])
        return same_schema(one, other) if one.columns and other.columns else in_doubt

    def _is_side_file(self, series: _Series) -> bool:
        return self._file_alone(series.paths[0]) is None

    def _file_alone(self, path: str) -> Group | None:
        """The file as a table of its own, or None if it holds no rows."""
        if path not in self._alone:
            group = Group([path], self._formats[path])
            try:
                no_rows = group.format == "json" and is_side_json(self._files[path], self._access)
                self._alone[path] = None if no_rows else group
            except UnreadableTable as error:
                self._alone[path] = group._replace(fault=str(error))
        return self._alone[path]

    def _group(self, paths: Sequence[str], folder: str, title: str) -> Group:
        self._titles.add((folder, title))
        self._grouped.update(paths)
        formats = sorted({self._formats[path] for path in paths})
        fault = f"it mixes {' and '.join(formats)} files; choose one in a path spec" if formats[1:] else ""
        return Group(sorted(paths), formats[0], folder, title, fault)


def _may_be_parts(series: _Series, folder: str) -> bool:
    """What names alone rule out, so that a folder of ordinary files costs nothing."""
    if series.format == "excel":
        return False
    name = series.name
    # One file with a name of its own needs stronger evidence: `agent_007` is no part.
    plainly_made = not series.title or name.has_hash or "".join(name.numbers).startswith("000")
    if len(series.paths) == 1 and not (name.is_generated and plainly_made):
        return False
    # A file at the lake's root is a table, unless it is named as a part.
    return bool(folder) or name.is_part or (bool(series.title) and all(map(_folder, series.paths)))


def _folder(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _last_step(folder: str) -> str:
    return folder[:-1].rpartition("/")[2]
