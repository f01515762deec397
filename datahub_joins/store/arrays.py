"""Indexes of the store, kept as Arrow files that a search maps into memory."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from datahub_joins.scratch import replacing

Arrays = dict[str, np.ndarray]


def cached_arrays(path: Path, key: str, build: Callable[[Arrays], Arrays]) -> Arrays:
    """The file's arrays if they were saved under this cache key. Only the pages that are touched are read.

    Otherwise `build` makes them. It gets the outdated arrays, or none if the file is missing or damaged.
    """
    metadata = {b"cache_key": key.encode()}
    try:
        row = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
        row.validate()
    except (OSError, pa.ArrowException):
        row = pa.record_batch({})
    arrays = {name: row[name].values.to_numpy() for name in row.column_names}
    if row.schema.metadata != metadata:
        arrays = build(arrays)
        lists = {name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
        row = pa.record_batch(lists, metadata=metadata)
        with replacing(path) as draft, pa.ipc.new_file(str(draft), row.schema) as writer:
            writer.write_batch(row)
    return arrays
