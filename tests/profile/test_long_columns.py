"""A long column is counted by hashes, in pieces, and must come out as if every value had been looked at."""

import random
import string
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datahub_joins.lake import open_table, table_at
from datahub_joins.lake.file_source import FileSource
from datahub_joins.profile import hash_counts, read_ahead, reading, summary, tally
from datahub_joins.profile import long_columns as digest
from datahub_joins.profile import unique_keys as keys
from datahub_joins.profile.profiler import profile_table
from datahub_joins.profile.statistics import STATISTICS
from tests.lakes import confirm, scan, write

ROWS = 3000
EXACT = [STATISTICS.index(name) for name in STATISTICS if "frequency" in name or "octile" in name]
ODD = ["NA", "", " null ", "É", "É", " x", "a\tb c d", "1e+3", "1.500", "12345.", "-0.50", "2024/1/5", "None"]


def columns(draw):
    def some(make, kind=None):
        values = [make() for _ in range(draw.choice([40, 900, 20_000]))]
        return pa.array([None if draw.random() < 0.05 else draw.choice(values) for _ in range(ROWS)], kind)

    def text(alphabet):
        return (
            draw.choice(ODD) if draw.random() < 0.1 else "".join(draw.choices(alphabet, k=draw.randint(1, 9)))
        )

    return {
        "words": some(lambda: text(string.ascii_letters[24:28] + " é")),
        "figures": some(lambda: text("0012.-/e ")),
        "counter": some(lambda: str(draw.randint(-500, 90_000))),
        "day_first": some(lambda: f"{date(2020, 1, 1) + timedelta(draw.randrange(2000)):%d/%m/%Y}"),
        "blank": some(lambda: draw.choice(["NA", "", "null", " ", "-"])),
        "small": some(lambda: draw.randint(-128, 127), pa.int8()),
        "unsigned": some(lambda: draw.getrandbits(64), pa.uint64()),
        "price": some(lambda: Decimal(draw.randint(-9999, 9999)) / 100, pa.decimal128(9, 2)),
        "huge": some(lambda: Decimal(draw.getrandbits(90)), pa.decimal128(38, 0)),
        "float": some(lambda: draw.choice([float("nan"), 1e20, -0.0, *[draw.randint(0, 9000) / 4] * 9])),
        "day": some(lambda: date(1960, 1, 1) + timedelta(draw.randrange(9000))),
        "moment": some(
            lambda: datetime(2020, 1, 1) + timedelta(hours=draw.randrange(9000)), pa.timestamp("ms")
        ),
        "flag": some(lambda: draw.random() < 0.5),
    }


@pytest.fixture
def in_pieces(monkeypatch):
    def shrink(tallied_bytes):
        monkeypatch.setattr("datahub_joins.lake.reader._LONG_PIECE", 500)
        monkeypatch.setattr("datahub_joins.lake.formats.columnar._ENCODED_ROWS", 500)
        monkeypatch.setattr(read_ahead, "_THREADED_CELLS", 500)
        monkeypatch.setattr(read_ahead, "_AHEAD_BYTES", 200_000)
        monkeypatch.setattr(summary, "_VALUES_AT_ONCE", 700)
        monkeypatch.setattr(reading, "_TALLIED_BYTES", tallied_bytes)
        monkeypatch.setattr(reading, "_HELD_BYTES", 5000)
        monkeypatch.setattr(hash_counts, "_ENTRIES_A_PASS", 300)
        monkeypatch.setattr(digest, "_EVEN_SAMPLE", 300)
        monkeypatch.setattr(digest, "_HASHED_AT_ONCE", 900)
        monkeypatch.setattr(keys, "_HASHED_FROM", 10)
        for name, size in {"_FEW": 3, "_LONG": 100, "_TEXTS_AT_ONCE": 1000}.items():
            monkeypatch.setattr(tally, name, size)

    return shrink


@pytest.mark.parametrize("seed", range(4))
def test_counts_sketches_and_spellings_are_exact(tmp_path, in_pieces, seed):
    pq.write_table(pa.table(columns(random.Random(seed))), tmp_path / "t.parquet", row_group_size=700)
    table = table_at(str(tmp_path / "t.parquet"))
    whole, _ = profile_table(FileSource(), table)
    in_pieces(1 if seed % 2 else 1 << 30)
    pieces, _ = profile_table(FileSource(), table)
    for a, b in zip(whole.columns, pieces.columns, strict=True):
        assert (a.name, a.distinct, a.filled, a.kind) == (b.name, b.distinct, b.filled, b.kind)
        if a.filled:
            assert (a.spelling, a.sketch) == (b.spelling, b.sketch), a.name
            assert np.array_equal(*(np.frombuffer(c.stats, np.float32)[EXACT] for c in (a, b))), a.name
    for name in ("counter", "small", "unsigned"):
        a, b = whole.column(name).range, pieces.column(name).range
        assert (a.low, a.high) == (b.low, b.high)


@pytest.mark.parametrize("most", [24_000_000, 1500], ids=["all compared", "a share compared"])
def test_a_key_that_only_far_rows_refute_is_no_key(tmp_path, in_pieces, monkeypatch, most):
    rows = [(f"shop {i % 1000 // 40}", i % 40, date(2024, 1, 1 + i // 1000)) for i in range(ROWS)]
    table = pa.table(dict(zip(("shop", "till", "day"), zip(*rows, strict=True), strict=True)))
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=700)
    in_pieces(1 << 30)
    monkeypatch.setattr(keys, "_VERIFIED_ROWS", most)
    assert profile_table(FileSource(), table_at(str(tmp_path / "t.parquet")))[0].keys == (
        ("shop", "till", "day"),
    )


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string(), True)],
    ids=str,
)
def test_text_stored_as_a_dictionary_is_read_as_text(tmp_path, in_pieces, kind):
    cells = [None if i % 7 == 0 else f"Kind {i % 5}" for i in range(ROWS)]
    array = pa.array(cells).cast(kind)
    nested = pa.StructArray.from_arrays([pa.array(cells)], ["kind"])
    (tmp_path / "t").mkdir()
    for name, rows in {"a": ROWS, "b": 10, "c": ROWS}.items():
        pq.write_table(pa.table({"kind": array, "inner": nested})[:rows], tmp_path / f"t/part-{name}.parquet")
    in_pieces(1 << 30)
    table, expected = table_at(str(tmp_path / "t")), Counter(2 * cells + cells[:10])
    for name in ("kind", "inner.kind"):
        read = pa.Table.from_batches(open_table(table).batches([name]))[name]
        assert (read.type, Counter(read.to_pylist())) == (pa.string(), expected)
        column = profile_table(FileSource(), table)[0].column(name)
        assert (column.distinct, column.filled) == (5, expected.total() - expected[None])


def test_decimals_that_come_after_many_integers_stay_decimals(tmp_path, in_pieces):
    cells = ["NA", *map(str, range(2000)), *(f"{n}.5" for n in range(100))]
    pq.write_table(pa.table({"code": cells}), tmp_path / "t.parquet", row_group_size=700)
    in_pieces(1)
    (column,) = profile_table(FileSource(), table_at(str(tmp_path / "t.parquet")))[0].columns
    assert (column.distinct, column.spelling.style) == (2100, "plain")


@pytest.mark.parametrize("stores", [30, 400])
def test_codes_that_share_a_hash_in_duckdb_are_counted_apart(tmp_path, stores):
    codes = [f"store{store:03}-it{item:05}" for store in range(stores) for item in range(100)]
    write(tmp_path / "lake", "stock", {"stock_id": codes})
    write(tmp_path / "lake", "sales", {"stock_id": codes[::3] * 2})
    profile, _ = profile_table(FileSource(), table_at(str(tmp_path / "lake/stock.csv")))
    assert (profile.columns[0].distinct, profile.keys) == (len(codes), (("stock_id",),))
    (join,) = scan(tmp_path / "lake")
    assert (confirm(join), join.row_growth) == (2 * len(codes[::3]), 1)


@pytest.mark.parametrize("kind", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("weighted", [False, True])
def test_integers_are_counted_alike_whether_dense_or_sparse(kind, weighted):
    draw, ends = np.random.default_rng(0), np.iinfo(kind)
    for low, high in [(ends.min, ends.max), (ends.min, ends.min + 50), (ends.max - 50, ends.max), (-5, 5)]:
        numbers = draw.integers(low, high, 400, kind, endpoint=True)
        weights = draw.integers(1, 20, 400) if weighted else None
        found = hash_counts.counted(numbers, weights)
        expected = np.unique(np.repeat(numbers, 1 if weights is None else weights), return_counts=True)
        assert [(array.dtype, array.tolist()) for array in found] == [(a.dtype, a.tolist()) for a in expected]
