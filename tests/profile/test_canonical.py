import itertools

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins.lake.file_source import FileSource
from datahub_joins.profile.canonical import STYLES, canonical_query, canonical_values, spelling_of
from datahub_joins.profile.cell_hashes import canonical_columns
from datahub_joins.sql.steps import apply_steps
from tests.lakes import profile_of


def canonical(folder, cells):
    profile = profile_of(folder, {"row": range(len(cells)), "cell": cells})
    return [
        value
        for batch in canonical_columns(FileSource(), profile, ["cell"])
        for value in batch["cell"].to_pylist()
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["123", "123.0", "1.23e2", "1.23E+02", " 123 ", "123."], ["123"] * 6),
        (["007", "7", "100", "1.50", "12e3"], ["007", "7", "100", "1.5", "12e3"]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["Oslo", " OSLO\u00a0", "Malmo\u0308", "Malmö"], ["oslo", "oslo", "malmö", "malmö"]),
        (["2024-03-01", "2024/3/1", "2024-03-01 00:00:00", "2024-03-01T00:00:00Z"], ["2024-03-01"] * 4),
        (["2024-03-01T08:30:00.000", "2024-03-01 08:30"], ["2024-03-01 08:30:00"] * 2),
        (["01/03/2024", "25/03/2024"], ["2024-03-01", "2024-03-25"]),
        (["3/1/24", "3/25/24"], ["2024-03-01", "2024-03-25"]),
        (["01.03.2024", "02.03.2024"], ["2024-03-01", "2024-03-02"]),
        (["1 Mar 2024", "March 2, 2024", "03-Mar-24"], ["2024-03-01", "2024-03-02", "2024-03-03"]),
        (["1,5", "123,0", "1.234,50"], ["1.5", "123", "1234.5"]),
        (["NA", "1.234.567", "12"], [None, "1.234.567", "12"]),
        (["999", "1,234", "12,345,678"], ["999", "1234", "12345678"]),
        (["x", "", " ", "NULL", "nan", "N/A", "NA"], ["x", *[None] * 6]),
        (["DE", "NA", "ZA", "NULL"], ["de", "na", "za", None]),
        (["TX", "NY", "WA", "NA"], ["tx", "ny", "wa", None]),
        (["C001\t", "\tc001", "\t"], ["c001", "c001", None]),
        (["2e-05", "1.5E-7", "1.234567890123e-19"], ["0.00002", "0.00000015", "1.234567890123e-19"]),
        (["\ufeffc1\u200b", "c1\r", '="c1"', "'c1", "c\u00ad1"], ["c1"] * 5),
        (["1.1", "1.10", "2.20"], ["1.1", "1.10", "2.20"]),
        (["Na", "K", "Nan"], ["na", "k", "nan"]),
    ],
)
def test_spellings_of_one_value_are_equal_and_others_are_not(tmp_path, cells, expected):
    assert canonical(tmp_path, cells) == expected


def test_an_ambiguous_date_is_not_guessed(tmp_path):
    assert canonical(tmp_path, ["01/02/2024", "03/04/2024"]) == ["01/02/2024", "03/04/2024"]
    (note,) = profile_of(tmp_path, {"day": ["01/02/2024", "03/04/2024"]}).notes
    assert "day-first or month-first" in note


PIECES = [
    "0",
    "1",
    "00",
    "12",
    "2024",
    ".",
    ",",
    "-",
    "/",
    "e",
    "E+",
    " ",
    "NA",
    "null",
    "Mar",
    "é",
    "e\u0301",
    "T",
    ":30",
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.dates().map(str)


def rows_of(cells, style):
    printable = [cell.isascii() and cell.isprintable() for cell in cells]
    return pa.table({"raw": cells, "ascii": printable, "style": [STYLES.index(style)] * len(cells)})


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(CELLS, min_size=1, max_size=6), st.sampled_from(STYLES))
def test_a_columns_short_sql_agrees_with_the_profilers(cells, style):
    db = duckdb.connect()
    db.register("cells", rows_of(cells, style))
    db.sql(canonical_query("cells")).create("whole")
    ((steps,),) = db.sql("SELECT bit_or(steps) FROM whole").fetchall()
    short = apply_steps("raw", spelling_of(style, steps).steps)
    assert db.sql(f"SELECT raw FROM whole WHERE value IS DISTINCT FROM ({short})").fetchall() == []


@pytest.mark.parametrize("style", ["plain", "codes", "dotted-codes", "day-first"])
def test_texts_that_skip_the_query_come_out_as_if_they_had_not(style):
    pieces = [*PIECES, "'", "=", "\t", "1e-", "1.5E", "0000-03-01", "2024-03-01", "2024/03/01", "2024-3-1"]
    cells = ["".join(three) for three in itertools.product(["", *pieces], repeat=3)]
    db = duckdb.connect()
    db.register("cells", rows_of(cells, style))
    expected = db.sql(f"SELECT value, steps FROM ({canonical_query('cells')})").fetchall()
    # A batch without any digit, space or capital takes shortcuts of its own.
    batches = [
        cells,
        *([cell for cell in cells if not set(cell) & set(lacking)] for lacking in ("0123", " NMET")),
    ]
    for batch in batches:
        values, steps = canonical_values(pa.array(["", *batch])[1:], np.full(len(batch), STYLES.index(style)))
        found = dict(zip(batch, zip(values.to_pylist(), steps.tolist(), strict=True), strict=True))
        assert found.items() <= dict(zip(cells, expected, strict=True)).items()


def test_day_numbers_are_dates_where_the_name_says_so(tmp_path):
    profile = profile_of(tmp_path, {"order_date": [45352, 45353], "date_id": [45352, 45353]})
    assert [column.kind for column in profile.columns] == ["date", "integer"]
    assert profile.column("order_date").words.first_word == "2024-03-01"
