"""Indexes of the store, kept as Arrow files that a search maps into memory."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from datahub_joins.scratch import replacing


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    row = pa.record_batch({name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()})
    with replacing(path) as draft, pa.ipc.new_file(str(draft), row.schema) as writer:
        writer.write_batch(row)


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is missing or damaged. Only the pages that are touched are read."""
    try:
        row = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
        row.validate()
    except (OSError, pa.ArrowException):
        return None
    return {name: row[name].values.to_numpy() for name in row.column_names}
