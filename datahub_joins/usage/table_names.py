"""Which table a query means by a name such as `prod.sales.orders`."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from datahub_joins.storage.extensions import split_extension

Target = TypeVar("Target", bound=Hashable)


def parts_of(name: str) -> tuple[str, ...]:
    """The same for a path and a dotted name, in any case."""
    return tuple(filter(None, re.split(r"[./]", name.casefold())))


def parts_of_path(path: str) -> tuple[str, ...]:
    """For a query that reads files by their path, such as `s3://lake/sales/orders/*.parquet`."""
    folders = re.sub(r"/[^/]*[*=].*", "", path)
    return parts_of(split_extension(folders)[0])


class TableNames(Generic[Target]):
    def __init__(self, named: Iterable[tuple[str, Target]]) -> None:
        self._by_ending: dict[tuple[str, ...], set[Target]] = defaultdict(set)
        self._by_whole: dict[tuple[str, ...], set[Target]] = defaultdict(set)
        for name, target in named:
            parts = parts_of(name)
            self._by_whole[parts].add(target)
            for start in range(len(parts)):
                self._by_ending[parts[start:]].add(target)

    def find(self, parts: tuple[str, ...]) -> tuple[Target | None, int]:
        """The one target that `fitting` gives, or None if that leaves a doubt."""
        targets, shared = self.fitting(parts)
        return next(iter(targets)) if len(targets) == 1 else None, shared

    def fitting(self, parts: tuple[str, ...]) -> tuple[set[Target], int]:
        """The targets whose names share the longest ending with this name, and how many parts they share.

        Of several, they are those whose whole name that ending is.
        """
        for start in range(len(parts)):
            ending = parts[start:]
            if targets := self._by_whole.get(ending) or self._by_ending.get(ending):
                return targets, len(ending)
        return set(), 0
