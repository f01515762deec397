"""The last discovery, in the cache. It is kept in parts, since that of a large lake would outgrow a SQLite value."""

from msgspec.structs import replace

from datahub_joins.records.joins import Discovery
from datahub_joins.store.cache import Cache, Stage

DISCOVERY: Stage[tuple[int, Discovery]] = Stage("discovery", 3, tuple[int, Discovery])
"""Each part says how many there are. The first also has all but the joins and the near misses."""
_JOINS_A_PART = 10_000


def keep_discovery(cache: Cache, key: str, found: Discovery) -> None:
    starts = range(0, max(len(found.joins), len(found.near_misses), 1), _JOINS_A_PART)
    for number, start in enumerate(starts):
        end = start + _JOINS_A_PART
        joins, misses = found.joins[start:end], found.near_misses[start:end]
        part = Discovery(joins, misses) if number else replace(found, joins=joins, near_misses=misses)
        cache.put(DISCOVERY, {f"{key}-{number}": (len(starts), part)})


def kept_discovery(cache: Cache, key: str) -> Discovery | None:
    """None unless every part is there."""
    parts: list[Discovery] = []
    while kept := cache.get(DISCOVERY, {None: f"{key}-{len(parts)}"}).get(None):
        count, part = kept
        parts.append(part)
        if len(parts) == count:
            joins = [join for each in parts for join in each.joins]
            return replace(parts[0], joins=joins, near_misses=[m for each in parts for m in each.near_misses])
    return None
