"""ORC timestamps, which pyarrow reads as 64-bit nanoseconds: a date outside 1677 to 2262 wraps around.

Each wrap takes 2^64 nanoseconds off the value, and leaves a trace in its last three digits. So where a column
is precise to the microsecond, as most writers make it, those digits say how often a value has wrapped.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

_WRAP = 2**64
_WRAPS = [count for count in range(-4, 15) if count]  # Enough for the years 1 to 9999.
_QUARTER_HOUR = 900 * 10**9
# "Never" and "for ever" are written as the first or last instant of a day, in some time zone.
_DAY_EDGES = [-before % _QUARTER_HOUR for before in (0, 1, 100, 10**3, 10**6, 3 * 10**6, 10**9)]


class Unwrapped(NamedTuple):
    microseconds: pa.Array
    far: np.ndarray
    """Marks the values that had wrapped."""
    cut: int
    """How many values have digits past the microsecond."""
    certain: bool
    """False for a column of true nanoseconds, where only the edge of a day shows that it has wrapped."""


def unwrapped(timestamps: pa.Array) -> Unwrapped:
    nanoseconds = timestamps.cast(pa.int64()).fill_null(0).to_numpy()
    microseconds, digits = np.divmod(nanoseconds, 1000)
    odd = np.flatnonzero(digits)
    by_edge, by_digits = np.zeros((2, len(odd)), np.int64)
    phase, last = nanoseconds[odd] % _QUARTER_HOUR, digits[odd]
    for count in _WRAPS:
        by_edge[np.isin((phase + count * _WRAP % _QUARTER_HOUR) % _QUARTER_HOUR, _DAY_EDGES)] = count
        by_digits[last == -count * _WRAP % 1000] = count
    wraps = np.where(by_edge, by_edge, by_digits)
    certain = bool(wraps.all())
    wraps = wraps if certain else by_edge
    carried, left = np.divmod(last + wraps * (_WRAP % 1000), 1000)
    microseconds[odd] += wraps * (_WRAP // 1000) + carried
    far = np.zeros(len(timestamps), bool)
    far[odd] = wraps != 0
    nulls = timestamps.is_null().to_numpy(zero_copy_only=False)
    exact = pa.array(microseconds, pa.timestamp("us", timestamps.type.tz), mask=nulls)
    return Unwrapped(exact, far, int(np.count_nonzero(left)), certain)
