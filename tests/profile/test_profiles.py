import itertools
import math
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datahub_joins.lake import table_at
from datahub_joins.profile import hash_counts, reading
from datahub_joins.profile.name_words import words_of
from datahub_joins.profile.profiler import profile_table
from datahub_joins.profile.statistics import STATISTICS
from tests.lakes import profile_of


def statistics(column):
    return dict(zip(STATISTICS, np.frombuffer(column.stats, np.float32).tolist(), strict=True))


def test_table_two_of_the_paper_worked_by_hand(tmp_path):
    cells = ["Oslo"] * 4 + ["new york"] * 2 + ["rio de janeiro", "Bern", "", "NULL"]
    column = profile_of(tmp_path, {"n": range(10), "city": cells}).column("city")
    expected = {
        "cardinality": 4,
        "uniqueness": 0.5,
        "incompleteness": 0.2,
        "entropy": 1.75,
        "constancy": 0.4,
        "average_frequency": 2,
        "min_frequency": 1,
        "max_frequency": 4,
        "sd_frequency": math.sqrt(1.5),
        "min_share": 0.125,
        "max_share": 0.5,
        "octile_4": 0.125,
        "octile_6": 0.25,
        "octile_7": 0.5,
        "longest": 14,
        "shortest": 4,
        "average_length": 7.5,
        "alphabetic": 1,
        "numeric": 0,
        "phrases": 0.25,
        "words": 12,
        "average_words": 1.75,
        "min_words": 1,
        "max_words": 3,
    }
    assert {name: statistics(column)[name] for name in expected} == pytest.approx(expected)
    assert (column.local.first_word, column.local.last_word) == ("bern", "rio de janeiro")
    assert column.local.frequent[:2] == ("oslo", "new york")


def test_every_kind_of_column_is_profiled(tmp_path):
    columns = {"integer": ["1.0", "5"], "decimal": [1.5, 2.25], "date": ["2024-01-01", "2024-01-02"]}
    profile = profile_of(tmp_path, columns | {"text": ["a", "b"], "empty": ["", "NULL"]})
    assert all(column.kind == column.name for column in profile.columns)
    assert (profile.column("integer").local.low, profile.column("integer").local.high) == (1, 5)


@pytest.mark.parametrize("columns", [{"a": [], "b": []}, {"a": ["", ""], "b": ["NA", ""]}])
def test_a_table_without_values(tmp_path, columns):
    profile = profile_of(tmp_path, columns)
    assert ([column.kind for column in profile.columns], profile.keys) == (["empty", "empty"], ())


def minimal_keys(columns):
    rows, found = len(next(iter(columns.values()))), []
    for size in range(1, 5):
        for key in itertools.combinations(columns, size):
            unique = len(set(zip(*(columns[name] for name in key), strict=True))) == rows
            if unique and not any(set(smaller) <= set(key) for smaller in found):
                found.append(key)
    return set(found)


@pytest.mark.parametrize("seed", range(12))
def test_unique_keys_are_those_that_trying_all_finds(tmp_path, seed):
    draw = random.Random(seed)
    columns = {name: draw.choices(range(draw.choice([2, 5, 30, 400])), k=40) for name in "abcde"}
    assert set(profile_of(tmp_path, columns).keys) == minimal_keys(columns)


def test_a_key_holds_no_measure(tmp_path):
    columns = {"shop": [1, 1, 2, 2], "price": [1.5, 2.5, 1.5, 2.5], "amount": [3, 4, 3, 4]}
    assert profile_of(tmp_path, columns).keys == ()


def test_a_table_too_large_to_hold_has_the_same_profile(tmp_path, monkeypatch):
    """Its first parts have one region only, so (store, day) looks unique until the whole table is checked."""
    for region in range(4):
        rows = [(region, store, day) for store in range(30) for day in range(20)]
        rows = rows[region * 150 :] + rows[: region * 150]
        (tmp_path / "t").mkdir(exist_ok=True)
        part = pa.table(dict(zip(("region", "store", "day"), zip(*rows, strict=True), strict=True)))
        pq.write_table(part, tmp_path / f"t/part-{region}.parquet")
    whole, _ = profile_table(table_at(str(tmp_path / "t")))
    monkeypatch.setattr(reading, "_HELD_BYTES", 4000)
    monkeypatch.setattr(reading, "_TALLIED_BYTES", 100)
    monkeypatch.setattr(hash_counts, "_ENTRIES_A_PASS", 10)
    monkeypatch.setattr("datahub_joins.lake.reader._BATCH_ROWS", 600)
    streamed, _ = profile_table(table_at(str(tmp_path / "t")))
    assert streamed.keys == whole.keys == (("region", "store", "day"),)
    for a, b in zip(streamed.columns, whole.columns, strict=True):
        assert (a.distinct, a.filled, a.sketch, a.local) == (b.distinct, b.filled, b.sketch, b.local)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ShipToAddressIDs", "ship to address id"),
        ("ship_to_addressid", "ship to address id"),
        ("IDkeeper1", "id keeper 1"),
        ("COUNTRIES", "country"),
        ("amount paid", "amount paid"),
        ("größe", "größe"),
    ],
)
def test_words_of_a_name(name, words):
    assert words_of(name) == tuple(words.split())
