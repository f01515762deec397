"""Clean Parquet copies of the tables that DuckDB cannot read as they are."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from datahub_joins.errors import JoinsError
from datahub_joins.records.tables import Table

_FORMAT_VERSION = "v1"
_ABANDONED_SECONDS = 24 * 3600


def write_copy(folder: Path, table: Table, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Path:
    """The copy of these columns of this version of the table. `batches` is read only if there is none yet."""
    import pyarrow.parquet as pq

    columns = hashlib.blake2b(json.dumps(schema.names).encode(), digest_size=4).hexdigest()
    path = Path(folder).absolute() / f"{table.fingerprint}-{columns}-{_FORMAT_VERSION}.parquet"
    if path.exists():
        return path
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(".partial", dir=path.parent)  # Only its owner can read it.
        try:
            with open(handle, "wb") as stream, pq.ParquetWriter(stream, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise JoinsError(f"A copy of {table.name} cannot be written to {folder}: {error.strerror}") from None
    return path


def drop_copies(folder: Path, live: Iterable[Table]) -> int:
    """Delete the copies of all but these tables, and what killed runs left. Returns how many files went."""
    fingerprints = {table.fingerprint for table in live}
    stale = [path for path in folder.glob("*-*-v*.parquet") if path.name.split("-")[0] not in fingerprints]
    # A recent one may belong to another run that is still writing it.
    stale += [path for path in folder.glob("*.partial") if _age(path) > _ABANDONED_SECONDS]
    for path in stale:
        path.unlink(missing_ok=True)
    return len(stale)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
