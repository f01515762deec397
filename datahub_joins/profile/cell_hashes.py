"""A profiled table's cells, row by row, as canonical text or as hashes of it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datahub_joins.lake import Access, open_table
from datahub_joins.profile.canonical import spelled_sql
from datahub_joins.profile.engine import project
from datahub_joins.records.profiles import ColumnProfile, TableProfile
from datahub_joins.sources.arrow_text import as_text

MISSING = np.uint64(0)
"""The hash of a cell, or of a key with a cell, that matches nothing."""


def canonical_columns(
    profile: TableProfile, names: Sequence[str], access: Access | None = None
) -> Iterator[pa.RecordBatch]:
    columns = [profile.column(name) for name in names]
    for batch in open_table(profile.table, access or Access()).batches(names):
        distinct, rows = _per_distinct(batch.columns, columns, "{canonical}")
        yield pa.record_batch(
            [distinct.column(0).take(index).combine_chunks() for index in rows], names=names
        )


def cell_hashes(
    cells: Sequence[pa.Array], columns: Sequence[ColumnProfile]
) -> Iterator[dict[bool, np.ndarray]]:
    """For each column, of whatever table, each row's hash by whether the text was made canonical first."""
    distinct, rows = _per_distinct(
        cells, columns, "hash(raw), hash({canonical}), ({canonical}) IS NULL, raw IS NULL"
    )
    raw, canonical, no_value, no_text = (column.to_numpy() for column in distinct.columns)
    forms = {False: np.where(no_text, MISSING, raw), True: np.where(no_value, MISSING, canonical)}
    return ({form: hashes[index] for form, hashes in forms.items()} for index in rows)


def key_hashes(cells: Sequence[np.ndarray]) -> np.ndarray:
    """One hash for each row whose key is complete."""
    return mix(cells)[np.logical_and.reduce([hashes != MISSING for hashes in cells])]


def mix(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Hash each row of uint64 columns; their order counts."""
    mixed = columns[0]
    for column in columns[1:]:
        mixed = mixed * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
        mixed += column
    return mixed


def _per_distinct(
    cells: Sequence[pa.Array], columns: Sequence[ColumnProfile], select: str
) -> tuple[pa.Table, list[np.ndarray]]:
    """Run `select` once on the distinct texts of all the columns, and say where each cell's answer is."""
    spellings = list(dict.fromkeys(column.spelling for column in columns))
    encoded = [pc.dictionary_encode(array, "encode") for array in cells]
    lengths = [len(array.dictionary) for array in encoded]
    texts = {
        "raw": pa.concat_arrays([as_text(array.dictionary) for array in encoded]),
        "spelling": np.repeat([spellings.index(column.spelling) for column in columns], lengths),
    }
    cases = " ".join(f"WHEN {i} THEN {spelled_sql('raw', spelling)}" for i, spelling in enumerate(spellings))
    answers = project(pa.table(texts), select.replace("{canonical}", f"CASE spelling {cases} END"))
    starts = np.cumsum([0, *lengths[:-1]])
    return answers, [array.indices.to_numpy() + start for array, start in zip(encoded, starts, strict=True)]
