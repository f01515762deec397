"""Where a table needs a copy, the scan that the catalog shows gives the same rows. `read` compares them."""

import json
import random

import pytest

from datahub_joins.lake.listing import table_at
from datahub_joins.lake.reader import open_table
from datahub_joins.storage.access import Access
from tests.lake.reading import DATABASE, read, write


def repair_of(path, names=None):
    reader = open_table(table_at(str(path), Access()))
    list(reader.batches(names or [column.name for column in reader.columns]))
    return reader.repair


@pytest.mark.parametrize("seed", range(60))
def test_a_random_irregular_file(tmp_path, seed):
    draw = random.Random(seed)
    separator, newline = draw.choice([",", ";", "\t", "|", ", "]), draw.choice(["\n", "\r\n"])
    encoding, words = draw.choice(
        [
            ("utf-8", ["é"]),
            ("utf-16", ["é", draw.choice("東😀")]),
            ("cp1252", ["café", "Zoë"]),
            ("cp1252", ["“café” €"]),
        ]
    )
    words += [
        "plain",
        "",
        *draw.sample(['"a, b"', f'"two{newline}lines"', '"say ""hi"""'], draw.randint(0, 2)),
    ]
    header = ["order_code", "amount", "remark"]
    rows = [[f"K{n}", str(n * 3), draw.choice(words)] for n in range(60)]
    for oddity in draw.sample(
        [header, ["K900", "1"], ["K901", "1", "a", "b"], [""], ["", "", ""]], draw.randint(0, 2)
    ):
        rows.insert(draw.randrange(30, 50), oddity)
    above = draw.choice([[], [], [["Orders of the year"], [""]]])
    below = draw.choice([[], [[""], ["Source: the shop"]], [["Total", "5310", ""], [""]]])
    text = "".join(separator.join(row) + newline for row in [*above, header, *rows, *below])
    assert len(read(write(tmp_path / "t.csv", text.encode(encoding))).rows) >= 60


def test_partitions_in_latin_1_keep_their_column_and_name_no_value(tmp_path):
    for site in ("zebra1", "zebra2"):
        write(tmp_path / f"t/site={site}/part-0.csv", "order_code,guest\nK1,Zoë\nK2,café\n".encode("cp1252"))
    relation = repair_of(tmp_path / "t").relation
    assert "zebra" not in relation and "latin-1" in relation and len(read(tmp_path / "t").rows) == 4


def test_a_folder_with_an_equals_sign_adds_no_column_to_wrapped_json(tmp_path):
    path = write(tmp_path / "a=b/t.json", json.dumps({"data": [{"id": 1, "tag": {"on": True}}, {"id": 2}]}))
    assert DATABASE.sql(f"FROM {repair_of(path).relation}").fetchall() == [("1", "true"), ("2", None)]


def test_columns_in_different_orders_get_no_scan(tmp_path):
    columns = {"order_code": {"0": "a", "1": "b"}, "amount": {"1": 2, "0": 1}}
    assert repair_of(write(tmp_path / "t.json", json.dumps(columns))).relation == ""


def test_an_excluded_column_is_not_named(tmp_path):
    path = write(tmp_path / "t.csv", "order_code,diagnosis\nK1,café\nK2,Zoë\n".encode("cp1252"))
    assert "diagnosis" in repair_of(path).relation
    assert repair_of(path, ["order_code"]).relation == ""
