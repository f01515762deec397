"""Sketches of different lengths, made comparable."""

import numpy as np

from datahub_joins.records.profiles import ColumnProfile


def comparable(a: ColumnProfile, b: ColumnProfile) -> tuple[np.ndarray, np.ndarray, int]:
    """Both sketches as far as the highest hash up to which neither leaves a value out, and that hash."""
    ours, theirs = (np.frombuffer(column.sketch, np.uint32) for column in (a, b))
    ends = [
        int(hashes[-1]) for hashes, column in ((ours, a), (theirs, b)) if 0 < len(hashes) < column.distinct
    ]
    cut = min(ends, default=2**32 - 1)
    return ours[ours <= cut], theirs[theirs <= cut], cut
