"""Counts of canonical values for many columns at once, summarised in one query that spills when it must."""

from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa

from datahub_joins.profile.canonical import STYLES, canonical_query
from datahub_joins.profile.engine import passes
from datahub_joins.records.profiles import Style

_PENDING_BYTES = 48 << 20
_SKETCH = 512
_MEASURE_SKETCH = 64
# A small child shares nothing with a short sketch of a large parent, so columns that may be parents keep more.
_PARENT_SKETCH = 32_768
_TYPED_VALUES = 32

_CANONICAL = (
    f"SELECT col, value, n, steps::UTINYINT AS steps, (hash(value) >> 32)::UINTEGER AS h "
    f"FROM ({canonical_query('pending')})"
)
_COUNT = (
    "SELECT col, value, h, sum(n)::BIGINT AS n, bit_or(steps) AS steps FROM {cells} GROUP BY col, h, value"
)
_SUMMARISE = """
    SELECT col, count(value) AS cardinality, bit_or(steps) AS steps,
        coalesce(sum(n), 0)::BIGINT AS filled, histogram(n) AS frequencies,
        min(characters) AS shortest, max(characters) AS longest, avg(characters) AS average_length,
        min(words) AS min_words, max(words) AS max_words, avg(words) AS average_words,
        stddev_pop(words) AS sd_words, sum(words * n)::DOUBLE AS words,
        min(value) AS first_word, max(value) AS last_word,
        arg_max(value, (least(n, 2147483647) << 32) + h, 10) AS frequent,
        count(number) AS numbers, count(whole) AS integers, count_if(date)::BIGINT AS dates,
        count_if(whole IS NOT NULL AND prefix(value, '0') AND characters > 1)::BIGINT AS padded,
        min(whole) AS low, max(whole) AS high, avg(whole) AS mean
    FROM (
        SELECT *, CASE WHEN NOT contains(value, '.') AND NOT contains(value, 'e') THEN number END AS whole
        FROM (
            SELECT col, value, steps, h, CASE WHEN value IS NOT NULL THEN n END AS n, length(value) AS characters,
                CASE WHEN NOT contains(value, ' ') THEN 1
                    ELSE strlen(value) - strlen(replace(value, ' ', '')) + 1 END AS words,
                value < ':' AND value LIKE '____-__-__%' AS date,
                CASE WHEN value < ':' AND NOT date AND NOT suffix(value, 'f') AND NOT suffix(value, 'n')
                    THEN TRY_CAST(value AS DOUBLE) END AS number
            FROM counted))
    GROUP BY col ORDER BY col"""
_SKETCHES = """
    SELECT (col::UBIGINT << 32) + h AS entry, CASE WHEN h <= typed THEN value END AS value
    FROM counted JOIN cuts USING (col) WHERE h <= cut AND value IS NOT NULL"""


@dataclass(frozen=True)
class Summary:
    """A row for each column that has a cell."""

    columns: pa.Table
    sketches: list[bytes]
    typed_values: pa.Array
    """A few values of each column, to tell its types from."""
    typed_rows: np.ndarray
    """The row of `columns` that each of those belongs to."""


class ValueCounts:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db
        self._pending: list[tuple[int, int, pa.Array, pa.Array]] = []
        self._pending_bytes = 0
        self._spilled = 0

    def add(self, column: int, style: Style, texts: pa.Array, counts: pa.Array) -> None:
        """Count texts toward a column. A text may come again in a later call."""
        self._pending.append((column, STYLES.index(style), texts, counts))
        self._pending_bytes += texts.nbytes + 16 * len(texts)
        if self._pending_bytes > _PENDING_BYTES:
            self._spill()

    def _spill(self) -> None:
        rows = sum(len(texts) for _, _, texts, _ in self._pending)
        self._register_pending()
        target = "INSERT INTO cells" if self._spilled else "CREATE TEMP TABLE cells AS"
        # In hash order, a pass over one range of hashes skips most of the table.
        self._db.execute(f"{target} {_CANONICAL} ORDER BY h")
        self._spilled += rows

    def _count(self) -> None:
        if not self._spilled:
            self._register_pending()
            self._db.execute("CREATE TEMP TABLE counted AS " + _COUNT.format(cells=f"({_CANONICAL})"))
            return
        self._spill()
        for i, part in enumerate(passes(self._spilled, 32)):
            target = "INSERT INTO counted " if i else "CREATE TEMP TABLE counted AS "
            self._db.execute(target + _COUNT.format(cells=f"cells WHERE {part}"))
        self._db.execute("DROP TABLE cells")

    def _register_pending(self) -> None:
        nothing = (0, 0, pa.array([], pa.string()), pa.array([], pa.int64()))
        columns, styles, texts, counts = zip(nothing, *self._pending, strict=True)
        lengths = [len(array) for array in texts]
        pending = {
            "col": np.repeat(np.array(columns, np.int32), lengths),
            "style": np.repeat(np.array(styles, np.int8), lengths),
            "raw": pa.concat_arrays(texts),
            "n": pa.concat_arrays(counts),
        }
        # DuckDB gives each thread whole batches.
        whole = pa.table(pending)
        self._db.register(
            "pending", pa.Table.from_batches(whole.to_batches(max_chunksize=1 << 17), whole.schema)
        )
        self._pending, self._pending_bytes = [], 0

    def summarise(self) -> Summary:
        self._count()
        columns = self._db.sql(_SUMMARISE).to_arrow_table()
        ids, distinct = columns["col"].to_numpy().astype(np.uint64), columns["cardinality"].to_numpy()
        sizes = _sketch_sizes(columns)
        cuts = {
            "col": columns["col"],
            "cut": _cut(sizes, distinct),
            "typed": _cut(_TYPED_VALUES / 2, distinct),
        }
        self._db.register("cuts", pa.table(cuts))
        kept = self._db.sql(_SKETCHES).to_arrow_table()
        entries = np.sort(kept["entry"].to_numpy())
        starts = np.searchsorted(entries, ids << np.uint64(32))
        ends = np.minimum(starts + sizes, np.append(starts[1:], len(entries)))
        hashes = entries.astype(np.uint32)
        typed = kept.drop_null()
        return Summary(
            columns,
            [hashes[start:end].tobytes() for start, end in zip(starts, ends, strict=True)],
            typed["value"].combine_chunks(),
            np.searchsorted(ids, typed["entry"].to_numpy() >> np.uint64(32)),
        )


def _sketch_sizes(columns: pa.Table) -> np.ndarray:
    distinct, filled, numbers, integers, length = (
        columns[name].to_numpy()
        for name in ("cardinality", "filled", "numbers", "integers", "average_length")
    )
    sizes = np.where((distinct >= 0.9 * filled) & (length <= 64), _PARENT_SKETCH, _SKETCH)
    return np.where(numbers - integers > distinct / 2, _MEASURE_SKETCH, sizes)


def _cut(size: np.ndarray | float, distinct: np.ndarray) -> np.ndarray:
    """A hash below which at least `size` of a column's values lie, with four deviations to spare."""
    share = np.minimum((size + 4 * np.sqrt(size)) / np.maximum(distinct, 1), 1)
    return (share * (2**32 - 1)).astype(np.uint32)
