"""DuckDB as profiling and measuring use it: offline, within a memory limit, spilling to a private folder."""

import functools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from datahub_joins.errors import JoinsError
from datahub_joins.scratch import scratch_folder

_PROFILE_FORMAT = 4
"""Raise this when readers, canonical values or profiles change. Every table is then profiled and measured again."""
_MEMORY_LIMIT = "768MB"


class NoRoom(JoinsError):
    def __init__(self, *_: object) -> None:  # A worker's error is rebuilt from its message.
        super().__init__(
            f"There is no room left to work in {tempfile.gettempdir()}. Free some, or set TMPDIR."
        )


def engine_settings(spill: Path) -> dict:
    return {
        "autoinstall_known_extensions": False,
        "memory_limit": _MEMORY_LIMIT,
        "preserve_insertion_order": False,
        "temp_directory": str(spill),
        "threads": min(pa.cpu_count(), 4),  # Each thread needs its own share of the memory limit.
    }


@contextmanager
def engine() -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with as many threads as Arrow has: one in a pool's worker, all cores otherwise."""
    with scratch_folder() as spill:
        try:
            with duckdb.connect(config=engine_settings(spill)) as db:
                db.execute("SET enable_progress_bar = false")
                yield db
        except duckdb.OutOfMemoryException as error:
            raise JoinsError(
                "DuckDB ran out of memory or of room to spill. Lower --max-table-bytes."
            ) from error
        except duckdb.IOException as error:
            raise NoRoom from error


@functools.cache
def _projector() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def project(rows: pa.Table, expressions: str, source: str = "projected") -> pa.Table:
    """Evaluate SQL expressions on each row, keeping the order. `source` may be a query of `projected`."""
    with _projector().cursor() as db:
        db.register("projected", rows)
        return db.sql(f"SELECT {expressions} FROM {source}").to_arrow_table()


def hash_sql(text: str) -> str:
    """A hash that stands for a text when values are counted. Its high half, which sketches keep, is DuckDB's own.

    DuckDB's alone will not do. It takes eight bytes at a time, and texts that differ only near the ends of those
    blocks often collide: 100,000 codes like `store012-it00345` get 87,600 hashes. So the low half also depends on
    the text moved along by half a block.
    """
    moved = f"hash('1234' || {text}) >> 32"
    return f"CASE WHEN strlen({text}) > 8 THEN xor(hash({text}), {moved}) ELSE hash({text}) END"


def hashes_of(texts: pa.Array) -> np.ndarray:
    return project(pa.table({"text": texts}), hash_sql("text"))[0].to_numpy()


@functools.cache
def hashing() -> str:
    """Names the sketches' hash function by its answers, since DuckDB may change it in any release."""
    probes = pa.table({"probe": ["a", "a value that is longer than a machine word"]})
    answers = project(probes, "hash(probe)").column(0).to_pylist()
    return f"{_PROFILE_FORMAT}-" + "".join(f"{answer >> 32:08x}" for answer in answers)
