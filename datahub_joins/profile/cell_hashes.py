"""A profiled table's cells, row by row, as canonical text or as hashes of it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.profile.engine import hash_sql, project
from datahub_joins.records.profiles import TableProfile
from datahub_joins.sources.arrow_text import as_text
from datahub_joins.sources.interface import Source
from datahub_joins.sql.steps import apply_steps

MISSING = np.uint64(0)
"""The hash of a cell, or of a key with a cell, that matches nothing."""


def canonical_columns(
    source: Source, profile: TableProfile, names: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    expressions = [apply_steps("raw", steps) for steps in profile.canonical_steps(tuple(names))]
    for batch in source.open(profile.table).batches(names):
        yield pa.record_batch(evaluated(list(zip(batch.columns, expressions, strict=True))), names=names)


def evaluated(columns: Sequence[tuple[pa.Array, str]]) -> list[pa.Array]:
    """Each column after a DuckDB expression of its text, `raw`."""
    if not columns:
        return []
    encoded = [_encoded(cells) for cells, _ in columns]
    answers, rows = _per_distinct(encoded, [expression for _, expression in columns], "value")
    distinct = answers.combine_chunks()
    return [distinct.take(index) for index in rows]


def cell_hashes(
    tables: Sequence[tuple[pa.RecordBatch, Sequence[tuple[str, str]]]],
) -> list[dict[tuple[str, str], np.ndarray]]:
    """For each batch, each row's hash of the given columns, each after a DuckDB expression of its text, `raw`."""
    columns, expressions = [], []
    for batch, wanted in tables:
        encoded = {name: _encoded(batch[name]) for name in {name for name, _ in wanted}}
        columns += [encoded[name] for name, _ in wanted]
        expressions += [expression for _, expression in wanted]
    distinct, rows = _per_distinct(
        columns, expressions, f"CASE WHEN value IS NOT NULL THEN {hash_sql('value')} END"
    )
    hashes, indexes = distinct.fill_null(MISSING).to_numpy(), iter(rows)
    return [{cell: hashes[next(indexes)] for cell in wanted} for _, wanted in tables]


def mix(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Hash each row of uint64 columns; their order counts."""
    mixed = columns[0]
    for column in columns[1:]:
        mixed = mixed * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
        mixed += column
    return mixed


def _encoded(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct texts, and each cell's place among them."""
    encoded = pc.dictionary_encode(cells, "encode")
    return as_text(encoded.dictionary), encoded.indices.to_numpy()


def _per_distinct(
    columns: Sequence[tuple[pa.Array, np.ndarray]], expressions: Sequence[str], select: str
) -> tuple[pa.ChunkedArray, Iterator[np.ndarray]]:
    """Select from the `value` of each column's expression in one query, and say where each cell's answer is."""
    numbers = {expression: number for number, expression in enumerate(dict.fromkeys(expressions))}
    lengths = [len(texts) for texts, _ in columns]
    rows = {
        "raw": pa.concat_arrays([texts for texts, _ in columns]),
        "expression": np.repeat([numbers[expression] for expression in expressions], lengths),
    }
    cases = " ".join(f"WHEN {number} THEN {expression}" for expression, number in numbers.items())
    answers = project(pa.table(rows), select, f"(SELECT CASE expression {cases} END AS value FROM projected)")
    starts = np.cumsum([0, *lengths[:-1]])
    return answers[0], (places + start for (_, places), start in zip(columns, starts, strict=True))
