"""The lengths of sketches: cut to fit a record, and made comparable."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from datahub_joins.records.profiles import ColumnProfile

SHORT_SKETCH = 512
OWN_BYTES, DERIVED_BYTES = 512_000, 64_000
"""For the long sketches of a table's own columns and of its derived ones, so that its record can hold them."""


def within_room(columns: Sequence[ColumnProfile], room: int) -> tuple[ColumnProfile, ...]:
    """The sketches of a table's nearly unique columns share one allowance, evenly."""
    sizes = sorted(len(column.sketch) for column in columns if len(column.sketch) > 4 * SHORT_SKETCH)
    for place, size in enumerate(sizes):
        if size > (even := room // (len(sizes) - place)):
            longest = 4 * max(even // 4, SHORT_SKETCH)
            return tuple(replace(column, sketch=column.sketch[:longest]) for column in columns)
        room -= size
    return tuple(columns)


def comparable(a: ColumnProfile, b: ColumnProfile) -> tuple[np.ndarray, np.ndarray, int]:
    """Both sketches as far as the highest hash up to which neither leaves a value out, and that hash."""
    ours, theirs = (np.frombuffer(column.sketch, np.uint32) for column in (a, b))
    ends = [
        int(hashes[-1]) for hashes, column in ((ours, a), (theirs, b)) if 0 < len(hashes) < column.distinct
    ]
    cut = min(ends, default=2**32 - 1)
    return ours[ours <= cut], theirs[theirs <= cut], cut


def sketch_overlap(a: ColumnProfile, b: ColumnProfile) -> float:
    """The estimated share of the smaller column's values that the other holds too."""
    ours, theirs, _ = comparable(a, b)
    return len(np.intersect1d(ours, theirs, assume_unique=True)) / max(min(len(ours), len(theirs)), 1)
