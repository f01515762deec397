import gzip
import json
import random
import uuid

import pytest

from datahub_joins.lake import find_tables, grouping, table_at
from tests.lake.reading import read, write


def rows(start, header="order_id,item", count=6):
    width = header.count(",") + 1 if header else 2
    lines = [",".join([str(n), *[f"x{n}"] * (width - 1)]) for n in range(start, start + count)]
    return "\n".join([header, *lines]).strip() + "\n"


def lay_out(lake, paths, header="order_id,item"):
    """Files of one schema, with no key in common."""
    for number, path in enumerate(paths, 1):
        if path.endswith(".csv"):
            write(lake / path, rows(number * 100, header))
        else:
            write(lake / path, {name: [number * 100, number * 100 + 1] for name in header.split(",")})


def tables(lake):
    listing = find_tables(str(lake))
    assert not listing.skipped
    return {table.name: len(table.files) for table in listing.tables}


def causes(lake):
    return {entry.table: entry.cause for entry in find_tables(str(lake)).skipped}


WRITERS = {
    "dask": "part.{n}.parquet",
    "dask csv": "export-{n}.csv",
    "redshift": "{n:04}_part_00.parquet",
    "redshift with a prefix": "unload_{n:04}_part_00.parquet",
    "snowflake": "data_0_{n}_0.snappy.parquet",
    "bigquery": "{n:012}.parquet",
    "glue": "run-17123{n}5678-part-block-0-r-{n:05}-snappy.parquet",
    "athena": "20250301_0800{n}0_00007_{word}_{uuid}",
    "awswrangler": "{hex}.snappy.parquet",
    "rds": "{m}/part-00000-{uuid}-c000.gz.parquet",
    "hive": "{n:06}_0",
    "duckdb": "data_{n}.parquet",
    "beam": "result-{n:05}-of-00003.csv",
    "kafka": "topic+0+{n:010}.parquet",
    "firehose": "2025/03/0{m}/09/stream-1-2025-03-0{m}-09-00-00-{uuid}.parquet",
    "days": "2025-03-0{m}/orders.csv",
    "nested days": "2025/0{m}/10/dump.csv",
    "named days": "load_2025030{m}/rows.csv",
    "years": "sales_202{m}.csv",
    "quarters": "2025-Q{m}/rows.csv",
    "weeks": "2025/W0{m}/rows.csv",
    "months": "2025/{month}/rows.csv",
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_the_parts_of_any_writer_are_one_table(tmp_path, writer, seed):
    rng = random.Random(seed)
    paths = []
    for n in range(3):
        key, word = uuid.UUID(int=rng.getrandbits(128)), "".join(rng.choices("abcxyz2345", k=5))
        paths.append(
            "shop/orders/"
            + WRITERS[writer].format(
                n=n, m=n + 1, uuid=key, hex=key.hex, word=word, month=("Jan", "March", "October")[n]
            )
        )
    lay_out(tmp_path, [*paths, "shop/returns.csv"])
    assert tables(tmp_path) == {"shop/orders": 3, "shop/returns": 1}
    assert len(read(find_tables(str(tmp_path)).tables[0]).rows) in (6, 18)


@pytest.mark.parametrize(
    "part",
    ["part.0.parquet", "data_0_0_0.parquet", "000000000000.csv", "000000_0", "unload_0000_part_00.csv"],
)
def test_a_single_part_takes_the_name_of_its_folder(tmp_path, part):
    lay_out(tmp_path, [f"orders/{part}", "ref/2025.csv", "old/agent_007.csv"])
    assert tables(tmp_path) == {"old/agent_007": 1, "orders": 1, "ref/2025": 1}


@pytest.mark.parametrize(
    "paths",
    [
        ["ref/customers.csv", "ref/suppliers.csv"],
        ["ref/customers.csv", "ref/part-7-prices.csv"],
        ["ref/customers.csv", "ref/202503_1.csv"],
        ["ref/2025_customers_01.csv", "ref/2025_suppliers_01.csv"],
        ["ref/customers.csv", "ref/suppliers.csv", "ref/part-1.csv"],
        ["ref/customers.csv", "ref/0001.csv"],
        ["dev/orders.csv", "prod/orders.csv"],
        ["app/shop1/orders.csv", "app/shop2/orders.csv"],
        ["sales_2024.csv", "sales_2025.csv", "data_0.csv", "data_1.csv"],
        ["shop/sales_2024.csv", "shop/sales_2025.csv", "shop/customers.csv"],
    ],
)
def test_tables_that_only_share_a_schema_stay_apart(tmp_path, paths):
    lay_out(tmp_path, paths)
    assert tables(tmp_path) == {path.removesuffix(".csv"): 1 for path in paths}


@pytest.mark.parametrize(
    "names", [("q1", "q2"), ("part-1", "part-2"), ("part-0", "part-1"), ("0a1b2c3d4e", "5f6a7b8c9d")]
)
def test_names_in_a_series_do_not_merge_different_schemas(tmp_path, names):
    write(tmp_path / f"in/{names[0]}.csv", rows(1, "customer_id,name"))
    write(tmp_path / f"in/{names[1]}.csv", rows(100, "order_id,customer_id,amount"))
    assert tables(tmp_path) == {f"in/{name}": 1 for name in names}


def test_a_part_in_the_middle_must_agree_too(tmp_path):
    lay_out(tmp_path, ["in/data_0.csv", "in/data_2.csv"])
    write(tmp_path / "in/data_1.csv", rows(1, "staff_no,grade"))
    assert tables(tmp_path) == {f"in/data_{n}": 1 for n in range(3)}


def test_folders_below_dates_are_batches_unless_they_are_snapshots_or_tenants(tmp_path):
    lay_out(tmp_path, [f"raw/2025/03/0{day}/crm/{name}.csv" for day in (1, 2) for name in ("leads", "calls")])
    lay_out(tmp_path, [f"app/{tenant}/orders/part-0.csv" for tenant in (101, 102)])
    for day in (1, 2):
        write(tmp_path / f"raw/2025/03/0{day}/staff/part-0.csv", rows(1, "staff_no,grade"))
    assert tables(tmp_path) == {
        "raw/crm/calls": 2,
        "raw/crm/leads": 2,
        "app/101/orders": 1,
        "app/102/orders": 1,
        **{f"raw/2025/03/0{day}/staff": 1 for day in (1, 2)},
    }


def test_numbered_lookups_with_the_same_keys_stay_apart(tmp_path):
    write(tmp_path / "codes/list1.csv", "id,name\n1,red\n2,green\n3,blue\n")
    write(tmp_path / "codes/list2.csv", "id,name\n1,small\n2,large\n")
    assert tables(tmp_path) == {"codes/list1": 1, "codes/list2": 1}


@pytest.mark.parametrize("stamp", ["", ",2025-03-0{day}"])
def test_snapshots_stay_apart_each_with_its_own_parts(tmp_path, stamp):
    for day in (1, 2):
        for part in (0, 1):
            lines = [f"{n},n{n}{stamp.format(day=day)}\n" for n in range(part * 50, part * 50 + 9 + day)]
            header = "id,name,as_of\n" if stamp else "id,name\n"
            write(tmp_path / f"customers/2025-03-0{day}/part-0000{part}.csv", header + "".join(lines))
    assert tables(tmp_path) == {"customers/2025-03-01": 2, "customers/2025-03-02": 2}


def test_snapshots_named_by_their_time_and_wrapped_documents_stay_apart(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"stock/export_2025030{day}_000000.csv", rows(1))
        write(tmp_path / f"api/data_{day - 1}.json", json.dumps({"rows": [{"id": day}, {"id": day + 5}]}))
    assert list(tables(tmp_path).values()) == [1, 1, 1, 1]


def test_daily_figures_that_state_their_day_are_one_table(tmp_path):
    for day in (1, 2):
        lines = "".join(f"{store},2025-03-0{day},{store * 7 + day}\n" for store in range(9))
        write(tmp_path / f"takings/2025-03-0{day}.csv", "store,day,amount\n" + lines)
    assert tables(tmp_path) == {"takings": 2}


def test_parts_may_gain_columns_be_empty_or_lack_a_header_and_an_extension(tmp_path):
    write(tmp_path / "grown/2025-03-01/a.csv", rows(1))
    write(tmp_path / "grown/2025-03-02/a.csv", "")
    write(tmp_path / "grown/2025-03-03/a.csv", rows(100, "order_id,item,note"))
    for n in (0, 1):
        write(tmp_path / f"bare/000{n}_part_00.gz", gzip.compress(rows(n * 9, "").replace(",", "|").encode()))
    assert tables(tmp_path) == {"bare": 2, "grown": 3}
    bare, grown = map(read, find_tables(str(tmp_path)).tables)
    assert (len(bare.rows), bare.names, grown.names[2:]) == (12, ["field1", "field2"], ["note"])


@pytest.mark.parametrize("parts", ["t/data_0_{}_0.csv", "t/day={}/a.csv", "t/2025-03-1{}/part-0.csv"])
def test_a_stray_file_among_parts_is_a_table_of_its_own(tmp_path, parts):
    lay_out(tmp_path, map(parts.format, range(3)))
    write(tmp_path / "t/totals.csv", rows(1, "month,total"))
    write(tmp_path / "t/manifest", json.dumps({"entries": [{"url": "s3://x/a"}, {"url": "s3://x/b"}]}))
    write(tmp_path / "t/schema.json", json.dumps([{"name": "order_id", "type": "INT64"}]))
    assert tables(tmp_path) == {"t": 3, "t/totals": 1}
    assert len(read(find_tables(str(tmp_path)).tables[0]).rows) == 18


@pytest.mark.parametrize(
    "layout",
    [
        "raw/{t}_0_{n}_0.csv",
        "raw/2025-03-1{n}/{t}.csv",
        "raw/day={n}/{t}/a.csv",
        "raw/2025-03-1{n}/{t}/part-0.csv",
    ],
)
def test_several_tables_may_share_a_folder(tmp_path, layout):
    for table, header in {"orders": "order_id,item", "staff": "staff_no,grade"}.items():
        lay_out(tmp_path, [layout.format(t=table, n=n) for n in range(2)], header)
    assert tables(tmp_path) == {"raw/orders": 2, "raw/staff": 2}
    assert [len(read(table).rows) for table in find_tables(str(tmp_path)).tables] == [12, 12]


def test_few_files_are_opened(tmp_path, monkeypatch):
    lay_out(tmp_path, [f"t{n}.csv" for n in range(50)])
    lay_out(tmp_path, [f"spark/part-{n:05}-{uuid.UUID(int=2**127 - 1)}.csv" for n in range(50)])
    lay_out(tmp_path, [f"bigquery/{n:012}.csv" for n in range(50)])
    lay_out(tmp_path, [f"days/2025/{n:03}/a.csv" for n in range(50)])
    opened, head = [], grouping.FileStart
    monkeypatch.setattr(
        grouping, "FileStart", lambda file, *more: opened.append(file.uri) or head(file, *more)
    )
    assert len(tables(tmp_path)) == 53
    folders = [uri[len(str(tmp_path)) :].split("/")[1] for uri in opened]
    assert sorted(folders) == ["bigquery"] * 4 + ["days"] * 5


def test_every_data_file_is_in_exactly_one_table(tmp_path):
    rng = random.Random(5)
    folders = [
        "",
        "a/",
        "a/2025/",
        "a/2026/",
        "a/k=1/",
        "a/k=2/b/",
        "a/b/",
        "7/",
        "k=1/",
        "a/2025/b/",
        "a/2026/b/",
    ]
    names = ["part-0", "part-1", "data_0_0", "data_0_1", "x", "x_2024", "x_2025", "y_000", "y_001", "a"]
    for lake in range(60):
        paths = {rng.choice(folders) + rng.choice(names) + ".csv" for _ in range(rng.randint(1, 14))}
        for path in sorted(paths):
            write(
                tmp_path / f"l{lake}" / path, rows(rng.choice([1, 50, 99]), rng.choice(["id,n", "code,size"]))
            )
        listing = find_tables(str(tmp_path / f"l{lake}"))
        listed = [file.uri for table in listing.tables for file in table.files]
        assert sorted(listed) == sorted(f"{tmp_path}/l{lake}/{path}" for path in paths)
        assert len({table.name for table in listing.tables}) == len(listing.tables), paths


@pytest.mark.parametrize("name", ["track_metadata", "manifest", "schema", "package"])
def test_json_rows_are_read_whatever_their_name(tmp_path, name):
    write(tmp_path / f"db/{name}.json", json.dumps([{"track_id": n, "name": "x"} for n in range(3)]))
    assert tables(tmp_path) == {f"db/{name}": 1}
    assert len(read(table_at(str(tmp_path / "db"))).rows) == 3


def test_data_that_is_not_read_is_skipped_with_its_cause(tmp_path):
    write(tmp_path / "grid.json", json.dumps([[n, n] for n in range(9)]))
    write(tmp_path / "db.json", json.dumps({key: [{"id": n} for n in range(9)] for key in "ab"}))
    write(tmp_path / "stops.txt", rows(1))
    write(tmp_path / "frame.feather", b"ARROW1")
    write(tmp_path / "notes.txt", "First, read this.\nThen, read that.\n")
    write(tmp_path / "settings.json", json.dumps({"dev": {"host": "a"}, "prod": {"host": "b"}}))
    write(tmp_path / "hive/000000_0", "1\x01a\n2\x01b\n")
    found = causes(tmp_path)
    assert set(found) == {"db", "frame.feather", "grid", "hive", "stops.txt"}
    assert "JSON Lines" in found["grid"] and "delimited text" in found["stops.txt"]


@pytest.mark.parametrize(
    "log",
    [
        "metadata/00001-a.metadata.json.gz",
        "metadata/v1.gz.metadata.json",
        "metadata/snap-1-a.avro",
        "_delta_log/_last_checkpoint",
    ],
)
def test_a_log_that_cannot_be_read_is_one_skipped_table(tmp_path, log):
    lay_out(tmp_path, ["t/data/old.parquet", "t/data/new.parquet"])
    write(tmp_path / "t" / log, b"damaged")
    assert (find_tables(str(tmp_path)).tables, list(causes(tmp_path))) == ((), ["t"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_content_decides_what_a_false_workbook_is(tmp_path, encoding):
    write(tmp_path / "text.xls", "id\tcity\n1\tOslo\n2\tLima\n".encode(encoding))
    write(tmp_path / "page.xls", "<html>\n<table><tr><td>1</td></tr></table></html>".encode(encoding))
    (table,) = find_tables(str(tmp_path)).tables
    assert read(table).rows == [("1", "Oslo"), ("2", "Lima")]
    assert "it is HTML" in causes(tmp_path)["page"]
