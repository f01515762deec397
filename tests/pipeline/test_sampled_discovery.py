"""Sampling hides neither a parent nor the true size of a table."""

import json
import random

import pyarrow as pa
import pytest

from datahub_joins import JoinFinder
from datahub_joins.lake import find_tables
from datahub_joins.lake.file_source import FileSource
from tests.lakes import write


@pytest.mark.parametrize("seed", range(4))
def test_a_parent_is_found_from_a_small_sample(tmp_path, seed):
    ids, lake = range(100_000, 160_000), tmp_path / "lake"
    write(lake, "accounts", {"account_id": ids, "owner": [f"owner of {at}" for at in ids]})
    write(lake, "visits", {"account_id": random.Random(seed).choices(ids, k=1500), "page": ["home"] * 1500})
    (join,) = JoinFinder(tmp_path / "store", semantic=False, max_table_bytes=20_000).scan(lake)
    assert (join.right.table, join.match_rate) == ("accounts", pytest.approx(1, abs=0.05))


def test_a_sample_of_json_comes_from_all_over_it_and_knows_its_share(tmp_path):
    (tmp_path / "t.jsonl").write_text("".join(json.dumps({"a_long_name": at}) + "\n" for at in range(30_000)))
    (table,) = find_tables(str(tmp_path)).tables
    reader = FileSource().open(table, table.size // 10)
    numbers = pa.Table.from_batches(reader.batches(["a_long_name"]))[0].cast(pa.int64()).to_numpy()
    assert len(numbers) / reader.share == pytest.approx(30_000)
    assert numbers.mean() == pytest.approx(15_000, rel=0.05)
