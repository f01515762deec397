"""How tables relate apart from their keys: where they lie, how they are named, and which are copies."""

import functools
import re
from collections import Counter
from collections.abc import Callable
from itertools import chain

import numpy as np

from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.discover.index.copies import Copies
from datahub_joins.groupwise import distinct_pairs, linked_groups, numbered, pack_pairs, unpack_pairs
from datahub_joins.profile.name_words import names_row_number, words_of
from datahub_joins.records.joins import Placement

_DEPTH = 6
_SAME_COLUMNS = 0.7
KINSHIP_FEATURES = (
    "same_folder",
    "folder_steps",
    "neighbourhood",
    "same_prefix",
    "same_style",
    "common_names",
)


@functools.lru_cache(maxsize=1 << 14)
def _style(names: tuple[str, ...]) -> tuple[bool, ...]:
    """The naming convention of most of a table's columns."""
    tests = (str.isupper, str.islower, lambda name: name[:1].isupper())
    return (*(2 * sum(map(test, names)) > len(names) for test in tests), any(" " in name for name in names))


@functools.lru_cache(maxsize=1 << 18)
def _plain_name(name: str) -> str:
    return "".join(words_of(name))


def _by_pair(function: Callable[[int, int], float], a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Calls the function once for each different pair."""
    pairs, again = np.unique(pack_pairs(a, b), return_inverse=True)
    return np.array(list(map(function, *(side.tolist() for side in unpack_pairs(pairs)))))[again]


class Kinship:
    """Each array has an item for each table."""

    def __init__(self, index: ColumnIndex) -> None:
        self._profiles, self._exact_headers = index.profiles, index.headers
        self._headers = [
            frozenset(
                [_plain_name(c.column.name) for c in p.columns if not names_row_number(c.column.path[-1])]
            )
            for p in index.profiles
        ]
        self._copies = copies = Copies(index, self._headers)
        self.family, self.environments = copies.family, copies.environments
        self.zone = copies.zone
        """Equal for the tables of one folder, layer and environment, whose keys of one name have one parent."""
        self._copy_in = {
            (family, zone): table
            for table, (family, zone) in enumerate(
                zip(self.family.tolist(), copies.zone.tolist(), strict=True)
            )
        }
        self._layers = pack_pairs(*np.array(list(copies.layers), np.int64).reshape(-1, 2).T)
        paths = [profile.name.split("/") for profile in index.profiles]
        self._depth = np.array([len(path) - 1 for path in paths], np.int64)
        self._ancestors = np.array(
            [
                numbered(tuple(path[:-1][:n]) for path in paths)
                for n in range(min(_DEPTH, self._depth.max(initial=0)) + 1)
            ]
        )
        self._ancestor_size = np.array([self._families_in(level) for level in self._ancestors])
        self._folder = numbered(tuple(path[:-1]) for path in paths)
        self.names = [
            "/".join([*path[:-1], "_".join(title)]) if title != place.title else "/".join(path)
            for path, title, place in zip(paths, copies.titles, copies.places, strict=True)
        ]
        """The table's name without a prefix or suffix that names its layer or its environment."""
        self._prefix = numbered(re.split(r"[_.\- ]", n.rpartition("/")[2].lower())[0] for n in self.names)
        self._style = numbered(map(_style, index.headers))
        lengths = np.array([len(words_of(path[-1])) + len(path) / 2 for path in paths])
        dated = np.array([bool(place.version) for place in copies.places], bool)
        self.plainness = -(lengths + 10 * dated + 100 * self.environments.secondary)
        """Among copies, highest for the original: in the main environment, undated, and with a short path."""

    def _families_in(self, folder: np.ndarray) -> np.ndarray:
        return np.bincount(distinct_pairs(folder, self.family)[0])[folder]

    @functools.cached_property
    def folder(self) -> np.ndarray:
        """Equal for the tables of one folder, and of folders that are layers of each other."""
        one_of_zone = np.unique(self.zone, return_index=True)[1]
        a, b = (self._folder[one_of_zone[zones]] for zones in unpack_pairs(self._layers))
        return linked_groups(len(self._folder), a, b)[self._folder]

    @functools.cached_property
    def stamps(self) -> list[set[str]]:
        """The names of the columns that nearly every table of its layer has, such as the time of loading."""
        layers, stamps = {zone for zone, _ in self._copies.layers}, {}
        for zone in layers:
            headers = [self._exact_headers[table] for table in np.flatnonzero(self.zone == zone)]
            common = {name for name, n in Counter(chain(*headers)).items() if n >= max(3, 0.9 * len(headers))}
            # A calendar's date may be in every table too, but the calendar starts with it.
            stamps[zone] = common.difference(header[0] for header in headers)
        return [stamps.get(zone, set()) for zone in self.zone.tolist()]

    def may_join(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """False for two copies of one table, and for tables of two environments."""
        return ((self.family[a] != self.family[b]) | (a == b)) & ~self.environments.apart(a, b)

    def placements(self) -> dict[str, Placement]:
        divisions = self.environments.divisions
        if not divisions and len(set(self.family.tolist())) == len(self.family):
            return {}
        rows = np.column_stack([self.family, self.zone, *divisions]).tolist()
        return {
            p.name: Placement(row[0], row[1], tuple(row[2:]))
            for p, row in zip(self._profiles, rows, strict=True)
        }

    def in_another_layer(self, a: int, b: int) -> bool:
        """Whether the tables lie apart, although one has a copy beside the other."""
        ours, theirs = self.zone[[a, b]]
        beside = {(self.family[b], ours), (self.family[a], theirs)} & self._copy_in.keys()
        return (ours, theirs) in self._copies.layers and bool(beside)

    def nearness(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Among the copies of `b`, highest for the one in the layer and the snapshot of `a`."""
        return _by_pair(self._nearness, a, b)

    def _nearness(self, a: int, b: int) -> float:
        ours, theirs = self._copies.places[a], self._copies.places[b]
        own_zone, zone = self.zone.item(a), self.zone.item(b)
        other_layer = (own_zone, zone) in self._copies.layers
        same_date = bool(ours.version) and ours.version == theirs.version
        # Of other layers, the nearest is the one whose copy of `a` has changed least. One that has no tables
        # in common with that of `a` completes it, as the `dim` tables complete the `fct` tables.
        copy = self._copy_in.get((self.family.item(a), zone))
        alike = 2 * (not other_layer) if copy is None else self._exact_headers[a] == self._exact_headers[copy]
        merits = (
            same_date and not other_layer,
            zone == own_zone,
            len(ours.words & theirs.words),
            same_date or not theirs.version,
            alike,
            same_date,
        )
        return sum(merit * 64**place for place, merit in enumerate(reversed(merits)))

    def _overlaid(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The tables whose folders stand for those of `b`. One in another layer counts as lying beside `a`."""
        if not len(self._layers):
            return b
        zone = self.zone
        return np.where(np.isin(pack_pairs(zone[a], zone[b]), self._layers), a, b)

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
        """How many tables lie under the nearest folder that holds both. Copies count as one."""
        return self._ancestor_size[self._shared_levels(a, self._overlaid(a, b)), a]

    def common_names(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The Jaccard index of the two tables' column names."""
        return _by_pair(self._common_names, a, b)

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
        at = self._overlaid(a, b)
        shared = np.minimum(self._shared_levels(a, at), np.minimum(self._depth[a], self._depth[at]))
        features = (
            self._folder[a] == self._folder[at],
            self._depth[a] + self._depth[at] - 2 * shared,
            self.neighbourhood(a, b),
            self._prefix[a] == self._prefix[b],
            self._style[a] == self._style[b],
            self.common_names(a, b),
        )
        return dict(zip(KINSHIP_FEATURES, features, strict=True))
