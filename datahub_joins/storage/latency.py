"""A request to a cloud store takes tens of milliseconds whatever its size, so many are made at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

SMALL_BYTES = 1 << 20
"""A part of an object this small costs as much as all of it."""
PARALLEL_REQUESTS = 32


def overlapped(work: Callable[[Item], Result], items: Sequence[Item], *, remote: bool) -> list[Result]:
    """For work that mostly waits on a store. The results come in order."""
    if not remote or len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(work, items))
