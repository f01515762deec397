"""Count a join that counts of keys cannot give: through a list or JSON, or within a period."""

import time
from collections.abc import Callable, Iterable, Sequence

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.measure.key_counts import form_of
from datahub_joins.measure.measurement import Measurement, Side
from datahub_joins.profile.cell_hashes import evaluated
from datahub_joins.profile.derived.evaluation import glued, unnested
from datahub_joins.profile.engine import hash_sql
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.sql.figure_queries import row_figures_sql
from datahub_joins.sql.transforms import value_sql

_KEY_COLUMNS = "row_id BIGINT, key_0 UBIGINT, time_0 VARCHAR, time_1 VARCHAR, is_real TINYINT"


def needs_rows(spec: JoinSpec) -> bool:
    sides = spec.left, spec.right
    return any(side.times or any(o.path for o in side.operands) for side in sides)


def count_rows(
    db: duckdb.DuckDBPyConnection,
    spec: JoinSpec,
    tables: tuple[TableProfile, TableProfile],
    read: Callable[[KeyExpression], Iterable[pa.RecordBatch]],
) -> Measurement:
    ends = {"left": (spec.left, tables[0]), "right": (spec.right, tables[1])}
    for name, other in (("left", "right"), ("right", "left")):
        side, first_row = ends[name][0], 0
        form = form_of(*ends[name], *ends[other])
        db.execute(f"CREATE OR REPLACE TABLE {name}_keys ({_KEY_COLUMNS})")
        for batch in read(side):
            rows, values = unnested(batch, side)
            keys, times = values[: len(side.operands)], values[len(side.operands) :]
            wanted = [
                *zip(keys, (expression for _, expression in form.cells), strict=True),
                *zip(times, (value_sql("raw", each) for each in side.times), strict=True),
                *((keys[at], test) for at, test in form.null_tests),
            ]
            _insert(db, name, side, rows + first_row, evaluated(wanted))
            first_row += batch.num_rows
    (figures,) = db.sql(row_figures_sql(spec, "FROM left_keys", "FROM right_keys", 1)).fetchall()
    return measurement_of_rows(spec, figures)


def measurement_of_rows(spec: JoinSpec, figures: Sequence[int | None]) -> Measurement:
    """From the answer to `row_figures_sql`."""
    counts = [int(figure or 0) for figure in figures]
    left_matched, right_most, joined_rows, right_matched, left_most, _, shared_keys, null_words = counts[4:]
    return Measurement(
        Side(counts[0], counts[1], left_matched, left_most),
        Side(counts[2], counts[3], right_matched, right_most),
        *(joined_rows, shared_keys),
        steps=(spec.left.steps, spec.right.steps),
        measured_at=time.time(),
        matches_nulls=null_words > 0,
    )


def _insert(
    db: duckdb.DuckDBPyConnection, name: str, side: KeyExpression, rows: np.ndarray, texts: list[pa.Array]
) -> None:
    """`texts` has the operands, the times, and then the tests that are null for a word for null."""
    times_from, tests_from = len(side.operands), len(side.operands) + len(side.times)
    keys = {f"key_{at}": each for at, each in enumerate(glued(texts[:times_from], side))}
    times = {f"time_{at}": each for at, each in enumerate(texts[times_from:tests_from])}
    real = np.logical_and.reduce([rows >= 0, *(np.asarray(pc.is_valid(test)) for test in texts[tests_from:])])
    complete = " AND ".join(f"{column} IS NOT NULL" for column in [*keys, *(times if side.moment else ())])
    db.register("batch", pa.table({"row": rows, "real": real, **keys, **times}))
    start, end = (
        (min(times), max(times)) if times else ("NULL", "NULL")
    )  # A moment is compared with both ends.
    db.execute(
        f"INSERT INTO {name}_keys SELECT row, hash([{', '.join(map(hash_sql, keys))}]), {start}, {end}, real "
        f"FROM batch WHERE {complete}"
    )
