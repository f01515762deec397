"""Count a join that counts of keys cannot give: through a list, or within a period."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.measure.key_counts import Form, form_of
from datahub_joins.measure.measurement import Measurement, Side
from datahub_joins.profile.cell_hashes import evaluated
from datahub_joins.profile.derived.evaluation import glued, unnested
from datahub_joins.profile.engine import hash_sql
from datahub_joins.records.profiles import TableProfile
from datahub_joins.records.specs import JoinSpec, KeyExpression
from datahub_joins.sql.figure_queries import row_figures_sql
from datahub_joins.sql.transforms import value_sql

_KEY_COLUMNS = "row_id BIGINT, key_0 UBIGINT, time_0 VARCHAR, time_1 VARCHAR, is_real TINYINT"


def count_rows(
    db: duckdb.DuckDBPyConnection,
    specs: Iterable[JoinSpec],
    tables: tuple[TableProfile, TableProfile],
    read: Callable[[KeyExpression], Iterable[pa.RecordBatch]],
) -> dict[JoinSpec, Measurement]:
    """For joins of these two tables. A side that several of them have is worked out once."""
    sides = {
        spec: (
            (spec.left, form_of(spec.left, tables[0], spec.right, tables[1])),
            (spec.right, form_of(spec.right, tables[1], spec.left, tables[0])),
        )
        for spec in specs
    }
    uses = Counter(side for both in sides.values() for side in both)
    names = {side: f"keys_{number}" for number, side in enumerate(uses)}
    filled: set[tuple[KeyExpression, Form]] = set()
    measurements = {}
    for spec, (left, right) in sides.items():
        for side, form in {left, right} - filled:
            _fill(db, names[side, form], side, form, read(side))
            filled.add((side, form))
        (figures,) = db.execute(
            row_figures_sql(spec, f"FROM {names[left]}", f"FROM {names[right]}", 1)
        ).fetchall()
        measurements[spec] = measurement_of_rows(spec, figures)
        uses.subtract((left, right))
        for done in {each for each in (left, right) if not uses[each]}:
            db.execute(f"DROP TABLE {names[done]}")
    return measurements


def _fill(
    db: duckdb.DuckDBPyConnection,
    name: str,
    side: KeyExpression,
    form: Form,
    batches: Iterable[pa.RecordBatch],
) -> None:
    db.execute(f"CREATE TABLE {name} ({_KEY_COLUMNS})")
    first_row = 0
    for batch in batches:
        rows, values = unnested(batch, side)
        keys, times = values[: len(side.operands)], values[len(side.operands) :]
        wanted = [
            *zip(keys, (expression for _, expression in form.cells), strict=True),
            *zip(times, (value_sql("raw", each) for each in side.times), strict=True),
            *((keys[at], test) for at, test in form.null_tests),
        ]
        _insert(db, name, side, rows + first_row, evaluated(wanted))
        first_row += batch.num_rows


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
    keys = {f"key_{at}": each for at, each in enumerate(glued(texts[:times_from], side.glue))}
    times = {f"time_{at}": each for at, each in enumerate(texts[times_from:tests_from])}
    real = np.logical_and.reduce([rows >= 0, *(np.asarray(pc.is_valid(test)) for test in texts[tests_from:])])
    complete = " AND ".join(f"{column} IS NOT NULL" for column in [*keys, *(times if side.moment else ())])
    db.register("batch", pa.table({"row": rows, "real": real, **keys, **times}))
    start, end = (
        (min(times), max(times)) if times else ("NULL", "NULL")
    )  # A moment is compared with both ends.
    db.execute(
        f"INSERT INTO {name} SELECT row, hash([{', '.join(map(hash_sql, keys))}]), {start}, {end}, real "
        f"FROM batch WHERE {complete}"
    )
