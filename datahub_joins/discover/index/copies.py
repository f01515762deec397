"""Which tables are copies of one another: in layers, in snapshots or yearly files, and in environments."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from datahub_joins.discover.index.column_index import ColumnIndex
from datahub_joins.discover.index.environments import Environments, find_twins
from datahub_joins.discover.index.phrases import Words
from datahub_joins.discover.index.places import Label, Place, namesakes, pairs_sharing, places_of
from datahub_joins.discover.index.same_rows import SAME_SIZE, Likeness, alike_tables
from datahub_joins.discover.index.vocabulary import TABLE_FILLERS
from datahub_joins.groupwise import numbered

_SAME_HEADER = 0.6
_MOST_COLUMNS = 0.75
_MOST_TABLES = 0.6


class Copies:
    """Each array or list has an item for each table."""

    def __init__(self, index: ColumnIndex, headers: Sequence[frozenset[str]]) -> None:
        self.places = places = places_of(index.profiles)
        self._headers = headers
        # A search ranks the few tables that it was asked about, wherever they lie.
        searching = len(index.asked) < len(index.columns)
        named = set() if searching else namesakes(places)
        lineage = _lineage(index)
        alike: list[Likeness] = []
        if not searching:
            endings = pairs_sharing((place.title[-2:], table) for table, place in enumerate(places))
            alike = alike_tables(index, [*named, *endings.tolist(), *lineage])
        twins = find_twins(index.profiles, places, named)
        twin_pairs = [pair for pairs in twins.values() for pair in pairs]
        # Rows flow from layer to layer, and not between environments.
        twins = {key: pairs for key, pairs in twins.items() if 2 * len(lineage.keys() & pairs) < len(pairs)}
        passed_on = [(x.a, x.b) for x in alike if (x.a, x.b) in lineage and _is_passed_on(index, x, lineage)]
        likely = [(x.a, x.b) for x in alike if x.proven and (x.narrower == 1 or (x.a, x.b) in named)]
        markers = _layer_labels(places, likely + twin_pairs + passed_on)
        self._markers = [frozenset(x.word for x in markers.intersection(place.labels)) for place in places]
        self.titles = [
            tuple(x.word for x in place.labels if x.position != "folder" and x not in markers) or place.title
            for place in places
        ]
        """The words of its name, without those that name its layer."""
        self.zone = numbered(zip(self._markers, (place.folder for place in places), strict=True))
        """Equal for the tables of one folder and prefix, in any of its snapshots."""

        # The surest copies come first, since they show which zones are layers of each other.
        self._families = DisjointSet(range(len(places)))
        self._merge(twin_pairs + passed_on)
        self._merge((a, b) for a, b in named if _are_versions(places[a], places[b], headers[a], headers[b]))
        self._merge((x.a, x.b) for x in alike if self._is_plain_copy(x))
        self._merge_across_zones(
            x for x in alike if self._named_alike(x) and self._markers[x.a] != self._markers[x.b]
        )
        self.layers = _layers(self.zone, self._families.subsets())
        """The pairs of zones, each both ways round, of which one holds copies of many of the other's tables."""
        titled = pairs_sharing(
            ((tuple(w for w in title if w not in TABLE_FILLERS) or title, places[table].version), table)
            for table, title in enumerate(self.titles)
        )
        self._merge((a, b) for a, b in titled.tolist() if (self.zone[a], self.zone[b]) in self.layers)
        self._merge_across_zones(x for x in alike if (self.zone[x.a], self.zone[x.b]) in self.layers)
        self.family = numbered(self._families[table] for table in range(len(places)))
        """Equal for the copies of one table."""
        self.environments = Environments(index.profiles, places, twins, self.family, set(likely))

    def _merge(self, pairs: Iterable[tuple[int, int]]) -> None:
        for pair in pairs:
            self._families.merge(*pair)

    def _named_alike(self, likeness: Likeness) -> int:
        """2 for equal titles, and 1 if a word stands before one. `order_notes` is not named like `orders`."""
        short, long = sorted((self.titles[likeness.a], self.titles[likeness.b]), key=len)
        return (short == long) + (short == long[-len(short) :])

    def _is_plain_copy(self, likeness: Likeness) -> bool:
        """Whether so many columns agree that the tables are copies wherever they lie."""
        a, b, named = likeness.a, likeness.b, self._named_alike(likeness)
        if likeness.narrower >= _MOST_COLUMNS and named >= (1 if likeness.proven else 2):
            return True
        # Two lookups side by side may have the same rows, and yet stand for different things.
        shorter, longer = sorted((set(self.titles[a]), set(self.titles[b])), key=len)
        related = self.zone[a] != self.zone[b] or (shorter < longer and self._headers[a] == self._headers[b])
        return related and likeness.proven and likeness.narrower == 1 and likeness.wider >= _MOST_COLUMNS

    def _merge_across_zones(self, alike: Iterable[Likeness]) -> None:
        """A zone holds one copy of a table: the one most like it. Any other that is like it extends it."""
        for x in sorted(alike, key=lambda x: (self._named_alike(x), x.narrower, x.wider), reverse=True):
            ours, theirs = (set(self.zone[list(self._families.subset(table))]) for table in (x.a, x.b))
            if x.proven and ours.isdisjoint(theirs):
                self._families.merge(x.a, x.b)


def _lineage(index: ColumnIndex) -> dict[tuple[int, int], int]:
    """Each pair of which one is made from the other, in order, with how many upstreams that one has."""
    return {
        (min(table, source), max(table, source)): len(profile.table.upstreams)
        for table, profile in enumerate(index.profiles)
        for source in (
            index.table_number[name] for name in profile.table.upstreams if name in index.table_number
        )
    }


def _is_passed_on(index: ColumnIndex, likeness: Likeness, lineage: dict[tuple[int, int], int]) -> bool:
    """Whether a table is its upstream in another layer. A mart has several, and must repeat most of one."""
    fewer, more = sorted(index.profiles[table].rows for table in (likeness.a, likeness.b))
    repeats = likeness.narrower >= _MOST_COLUMNS and likeness.wider >= 0.5
    return fewer >= SAME_SIZE * more and (lineage[likeness.a, likeness.b] == 1 or repeats)


def _are_versions(a: Place, b: Place, ours: frozenset[str], theirs: frozenset[str]) -> bool:
    """Snapshots and yearly files have one title and much the same columns, whatever their rows."""
    same_header = len(ours & theirs) >= _SAME_HEADER * min(len(ours), len(theirs))
    return a.title == b.title and (a.version != b.version or a.labels == b.labels) and same_header


def _layer_labels(places: Sequence[Place], pairs: Collection[tuple[int, int]]) -> set[Label]:
    """The labels that set most of their tables apart from a look-alike, as `silver` or `stg` does."""
    set_apart: dict[Label, set[int]] = defaultdict(set)
    titles: dict[Label, set[Hashable]] = defaultdict(set)
    for a, b in (*pairs, *(pair[::-1] for pair in pairs)):
        common: Words = tuple(word for word in places[a].title if word in places[b].title)
        for label in places[a].beyond(places[b]):
            if common or label.position == "folder":
                set_apart[label].add(a)
                titles[label].add(common[-1:] or places[a].title)
    holders = Counter(label for place in places for label in set(place.labels))
    subjects = {place.title[0] for place in places if len(place.title) == 1}
    return {
        label
        for label, tables in set_apart.items()
        if len(titles[label]) > 1 and len(tables) >= _MOST_TABLES * holders[label]
        if label.position == "folder" or label.word not in subjects
    }


def _layers(zone: np.ndarray, families: Iterable[set[int]]) -> set[tuple[int, int]]:
    spanned = (sorted(set(zone[list(family)].tolist())) for family in families if len(family) > 1)
    copies = Counter(pair for zones in spanned for pair in combinations(zones, 2))
    sizes = np.bincount(zone)
    pairs = {(a, b) for (a, b), count in copies.items() if count >= max(2, min(sizes[a], sizes[b]) / 3)}
    return pairs | {pair[::-1] for pair in pairs}
