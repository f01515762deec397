"""How tables relate apart from their keys: where they lie, how they are named, and which are copies."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from itertools import pairwise

import numpy as np

from datahub_joins.discover.index.column_index import TEXT, ColumnIndex
from datahub_joins.groupwise import pack_pairs, unpack_pairs
from datahub_joins.profile.name_words import names_row_number, words_of
from datahub_joins.profile.roles import CALENDAR_WORDS

_COPY_WORDS = CALENDAR_WORDS | set(
    """copy backup bak bk old new tmp temp snapshot snap archive final latest current v version q test dev stg staging
    raw clean export csv tsv parquet json jsonl xlsx orc avro""".split()
)
_DEPTH = 6
_SAME_COLUMNS = 0.7
_SAME_HEADER = 0.6
_SAME_CONTENT = 0.8
KINSHIP_FEATURES = (
    "same_folder",
    "folder_steps",
    "neighbourhood",
    "same_prefix",
    "same_style",
    "common_names",
)


def _numbered(items: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], np.int64)


@functools.lru_cache(maxsize=1 << 14)
def _style(names: tuple[str, ...]) -> tuple[bool, ...]:
    """The naming convention of most of a table's columns."""
    tests = (str.isupper, str.islower, lambda name: name[:1].isupper())
    return (*(2 * sum(map(test, names)) > len(names) for test in tests), any(" " in name for name in names))


@functools.lru_cache(maxsize=1 << 18)
def _plain_name(name: str) -> str:
    return "".join(words_of(name))


class Kinship:
    """Each array has an item for each table."""

    def __init__(self, index: ColumnIndex) -> None:
        self._profiles = index.profiles
        paths = [profile.name.split("/") for profile in index.profiles]
        self._depth = np.array([len(path) - 1 for path in paths], np.int64)
        self._ancestors = np.array(
            [
                _numbered(tuple(path[:-1][:n]) for path in paths)
                for n in range(min(_DEPTH, self._depth.max(initial=0)) + 1)
            ]
        )
        self._ancestor_size = np.array([np.bincount(level)[level] for level in self._ancestors])
        self.folder = _numbered(tuple(path[:-1]) for path in paths)
        self._prefix = _numbered(re.split(r"[_.\- ]", path[-1].lower())[0] for path in paths)
        self._style = _numbered(map(_style, index.headers))
        self._headers = headers = [
            frozenset(
                [_plain_name(c.column.name) for c in p.columns if not names_row_number(c.column.path[-1])]
            )
            for p in index.profiles
        ]
        self._families = functools.partial(_families, index, headers, paths)
        self.plainness = -np.array([len(words_of(path[-1])) + len(path) / 2 for path in paths])
        """Higher for a shorter name and path. Among copies of a table, the plainest is taken for the original."""

    @functools.cached_property
    def family(self) -> np.ndarray:
        """Copies, snapshots and yearly files of one table have one number."""
        return self._families()

    def closeness(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """From 0 to 1: higher the fewer tables there are under the nearest folder that holds both."""
        return (
            (1 + (self._prefix[a] == self._prefix[b]) / 4)
            / 1.25
            / np.log2(1 + self.neighbourhood(a, b)) ** 0.5
        )

    def _shared_levels(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return sum((level[a] == level[b] for level in self._ancestors[1:]), np.zeros(len(a), np.int64))

    def neighbourhood(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How many tables lie under the nearest folder that holds both."""
        return self._ancestor_size[self._shared_levels(a, b), a]

    def common_names(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The Jaccard index of the two tables' column names."""
        pairs, again = np.unique(pack_pairs(a, b), return_inverse=True)
        first, second = (side.tolist() for side in unpack_pairs(pairs))
        return np.array(list(map(self._common_names, first, second)))[again]

    def _common_names(self, a: int, b: int) -> float:
        ours, theirs = self._headers[a], self._headers[b]
        common = len(ours & theirs)
        return common / max(len(ours) + len(theirs) - common, 1)

    def same_data(self, a: int, b: int) -> bool:
        """Whether two tables have much the same columns, by their names or by their values."""
        tables = self._profiles[a], self._profiles[b]
        if min(len(table.columns) for table in tables) <= 3:
            return False
        first, second = ({c.sketch[:64] for c in table.columns if c.distinct > 3} for table in tables)
        by_values = len(first & second) / max(len(first), len(second), 3)
        return max(by_values, self._common_names(a, b)) >= _SAME_COLUMNS

    def compare(self, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
        shared = np.minimum(self._shared_levels(a, b), np.minimum(self._depth[a], self._depth[b]))
        features = (
            self.folder[a] == self.folder[b],
            self._depth[a] + self._depth[b] - 2 * shared,
            self.neighbourhood(a, b),
            self._prefix[a] == self._prefix[b],
            self._style[a] == self._style[b],
            self.common_names(a, b),
        )
        return dict(zip(KINSHIP_FEATURES, features, strict=True))


def _families(index: ColumnIndex, headers: list[frozenset[str]], paths: list[list[str]]) -> np.ndarray:
    """Tables of one name but for dates and words like `backup` with alike columns, or of one header and content.

    An equal header is not enough: many lookup tables have just an id and a name. Nor is an equal name in
    another folder, which may be another database's.
    """
    family = np.arange(len(paths))
    namesakes: dict[Hashable, list[int]] = defaultdict(list)
    same_header: dict[Hashable, list[int]] = defaultdict(list)
    for table, path in enumerate(paths):
        plain = tuple(
            word for word in words_of("/".join(path)) if word not in _COPY_WORDS and not word.isdigit()
        )
        if words_of(path[-1])[:1] not in (("t",), ("table",), ("sheet",)):
            namesakes[plain].append(table)
        same_header[headers[table]].append(table)
    for group in namesakes.values():
        for earlier, table in pairwise(group):
            if len(headers[table] & headers[earlier]) >= _SAME_HEADER * min(
                len(headers[table]), len(headers[earlier])
            ):
                family[table] = family[earlier]
    twins = [
        (a, b)
        for group in same_header.values()
        for i, b in enumerate(group)
        for a in group[max(i - 8, 0) : i]
    ]
    for a, b in _same_content(index, twins):
        family[family == family[b]] = family[a]
    return family


def _same_content(index: ColumnIndex, twins: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The pairs whose every text column holds much the same values, with one at least that is near unique."""
    columns = [
        (pair, first + i, index.first_column[b] + i)
        for pair, (a, b) in enumerate(twins)
        if index.widths[a] == index.widths[b] > 1
        for first in [index.first_column[a]]
        for i in range(index.widths[a])
    ]
    pair, a, b = np.array(columns, np.int64).reshape(-1, 3).T
    text = index.kind[a] == TEXT
    pair, a, b = pair[text], a[text], b[text]
    alike = index.common_values(a, b) >= _SAME_CONTENT * np.maximum(index.distinct[a], index.distinct[b])
    unique_and_alike = Counter(pair[alike & (index.uniqueness[a] > 0.9) & (index.distinct[a] >= 3)].tolist())
    return [twins[i] for i in sorted(unique_and_alike.keys() - set(pair[~alike].tolist()))]
