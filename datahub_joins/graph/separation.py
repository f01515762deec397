"""Which tables must not meet in one query, although joins may connect them through a table that both use."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from datahub_joins.records.joins import Join, Placement


class Separation:
    def __init__(self, placements: Mapping[str, Placement], joins: Iterable[Join]) -> None:
        self._placements = placements
        self._sizes = Counter(place.family for place in placements.values())
        self._copies: dict[int, dict[int, str]] = defaultdict(dict)
        """By family and zone."""
        self._zones: dict[tuple[int, tuple[int, ...]], list[str]] = defaultdict(list)
        for table, place in placements.items():
            self._copies[place.family].setdefault(place.zone, table)
            self._zones[place.zone, place.environments].append(table)
        self._bridged: set[frozenset[int]] = set()
        """The pairs of zones that a person has joined all the same."""
        decided = [(join.left.table, join.right.table) for join in joins if join.origin != "inferred"]
        self._bridged = {
            frozenset(placements[t].zone for t in pair) for pair in decided if self.reason(*pair)
        }

    def concerns(self, table: str) -> bool:
        place = self._placements.get(table)
        return bool(place and (place.environments or self._sizes[place.family] > 1))

    def reason(self, a: str, b: str) -> str:
        """A sentence on why they are kept apart, or "" if they are not."""
        ours, theirs = self._placements.get(a), self._placements.get(b)
        if not (ours and theirs) or frozenset((ours.zone, theirs.zone)) in self._bridged:
            return ""
        if _in_two_environments(ours.environments, theirs.environments):
            return f"{a} and {b} are in different environments."
        # A layer that lacks a table takes it from another. Where each has its own, nothing calls for a mix.
        own = self._copies[theirs.family].get(ours.zone)
        if own and ours.zone != theirs.zone and theirs.zone in self._copies[ours.family]:
            advice = f"Take {own} in place of {b}." if own != a else "One is a copy of the other."
            return f"{a} and {b} are in different layers. {advice}"
        return ""

    def are_copies(self, a: str, b: str) -> bool:
        ours, theirs = self._placements.get(a), self._placements.get(b)
        return a != b and bool(ours and theirs and ours.family == theirs.family)

    def elsewhere(self, table: str) -> set[str]:
        """The tables of other environments."""
        if not (ours := self._placements.get(table)):
            return set()
        return {
            other
            for (zone, environments), tables in self._zones.items()
            if _in_two_environments(ours.environments, environments)
            if frozenset((ours.zone, zone)) not in self._bridged
            for other in tables
        }


def _in_two_environments(ours: tuple[int, ...], theirs: tuple[int, ...]) -> bool:
    return any(a != b and min(a, b) >= 0 for a, b in zip(ours, theirs, strict=True))
