"""The texts that one side of a join compares, row by row. Profiling and measuring both get them here."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.engine import project
from datahub_joins.records.specs import Condition, KeyExpression, Transform
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.sql.nested import path_to_list
from datahub_joins.sql.steps import NULL_WORDS
from datahub_joins.sql.transforms import path_sql


def meets(batch: pa.RecordBatch, condition: Condition) -> np.ndarray:
    wanted = [None, *NULL_WORDS] if condition.equals is None else [condition.equals]
    met = pc.is_in(as_text(batch[condition.column]), pa.array(wanted, pa.string()))
    return met.to_numpy(zero_copy_only=False)


def unnested(batch: pa.RecordBatch, side: KeyExpression) -> tuple[np.ndarray, list[pa.Array]]:
    """The rows that take part, and in each the values of the operands and then of the times, before their steps.

    A row comes once for each item of its list.
    """
    rows = np.flatnonzero(meets(batch, side.condition)) if side.condition else np.arange(batch.num_rows)
    operands = *side.operands, *side.times
    lists = [(each.column, path_to_list(each.path)) for each in operands]
    values: list[pa.Array] = []
    for at, operand in enumerate(operands):
        if operand.is_list and (first := lists.index(lists[at])) < at:
            values.append(values[first])
            continue
        cells = batch[operand.column]
        cells = cells.take(rows) if side.condition or values else cells
        cells = _inside(cells, lists[at][1] if _shares_items(lists, at) else operand.path)
        if operand.is_list:
            owners, cells = pc.list_parent_indices(cells), cells.flatten()
            rows, values = rows[owners.to_numpy()], [earlier.take(owners) for earlier in values]
        values.append(cells)
    for at, operand in enumerate(operands):
        if _shares_items(lists, at):
            values[at] = _inside(values[at], operand.path[len(lists[at][1]) :])
    return rows, values


def _shares_items(lists: Sequence[tuple[str, tuple[Transform, ...]]], at: int) -> bool:
    """Two fields of one list come from the same item, so the items are taken out first."""
    return bool(lists[at][1]) and lists.count(lists[at]) > 1


def _inside(cells: pa.Array, path: Sequence[Transform]) -> pa.Array:
    if not path:
        return cells
    return project(pa.table({"cell": as_text(cells)}), path_sql("cell", path))[0].combine_chunks()


def glued(texts: list[pa.Array], glue: str | None) -> list[pa.Array]:
    """The texts that are compared, given those of the operands."""
    return texts if glue is None else [pc.binary_join_element_wise(*texts, glue)]
