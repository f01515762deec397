"""The SQL on a join's page runs, or says what it lacks."""

import bz2
import json

import duckdb
import pytest

from tests.catalog.shop import customer_id, run_pipeline, write_csv

ROWS = [(f"V{n}x", customer_id(n % 60), "Zoë") for n in range(200)]
HEADER = "visit_code,customer_id,guest\n"
LINES = "".join(f"{','.join(row)}\n" for row in ROWS)


def visits_sql(site, **config):
    source = site.source(path_specs=[], create_missing_tables=True, **config)
    source["config"]["lake"] = str(site.lake)
    run_pipeline(source, site.sink, pipeline_name="shop").raise_from_status()
    return site.joins()["visits>customers"].sql


RECORDS = [{"visit_code": code, "customer_id": id_, "guest": {"name": guest}} for code, id_, guest in ROWS]
COLUMNS = {
    name: {str(n): row[name] for n, row in enumerate(RECORDS)} for name in ("visit_code", "customer_id")
}
FILES = {
    "latin-1.csv": (HEADER + LINES).encode("cp1252"),
    "cp1252.csv": (HEADER + LINES.replace("Zoë", "“Zoë” €")).encode("cp1252"),
    "shift-jis.csv": (HEADER + LINES.replace("Zoë", "東京都の注文です")).encode("cp932"),
    "utf-16.csv": (HEADER + LINES).encode("utf-16"),
    "semicolons.csv": (HEADER + LINES).replace(",", ";").encode("cp1252"),
    "title and footer.csv": f"Visits by day\n\n{HEADER}{LINES}\nSource: the shop\n".encode(),
    "short rows.csv": (HEADER + LINES.replace(",Zoë", "", 3)).encode(),
    "repeated header.csv": (HEADER + LINES + HEADER).encode(),
    "spaces.csv": (HEADER + LINES).replace(",", ", ").encode(),
    "wrapped.json": json.dumps({"tags": ["a"], "zebra": RECORDS}, indent=1).encode(),
    "pandas.json": json.dumps(COLUMNS).encode(),
    "prices.jsonl": "\n".join(f'{json.dumps(row)[:-1]}, "price": 1.50}}' for row in RECORDS).encode(),
}


@pytest.mark.parametrize("file", FILES)
def test_a_file_that_needs_a_copy_gets_sql_that_runs_without_it(site, file):
    (site.lake / f"visits.{file.partition('.')[2]}").write_bytes(FILES[file])
    sql = visits_sql(site)
    assert "/store" not in sql and "zebra" not in sql
    assert len(duckdb.sql(sql).fetchall()) == 200
    assert ("left out: guest." in sql.replace("\n--", "")) == (file in ("cp1252.csv", "shift-jis.csv"))


def test_a_key_that_duckdb_cannot_decode_gets_the_reason(site):
    names = [f"“{customer_id(n)}” €" for n in range(60)]
    write_csv(site.lake / "customers.csv", ["customer_id", "age"], [(name, 30) for name in names])
    lines = "".join(f"V{n}x,{names[n % 60]},Zoë\n" for n in range(200))
    (site.lake / "visits.csv").write_bytes((HEADER + lines).encode("cp1252"))
    assert visits_sql(site).startswith("-- No DuckDB SQL. The column customer_id of")


def test_a_table_that_duckdb_cannot_read_gets_the_reason_and_no_statement(site):
    (site.lake / "visits.csv.bz2").write_bytes(bz2.compress((HEADER + LINES).encode()))
    sql = visits_sql(site)
    assert duckdb.extract_statements(sql) == [] and "/store" not in sql
    assert "because of its compression. Save the table as Parquet" in sql.replace("\n--", "")


def test_a_folder_of_uneven_depth_gets_a_pattern_and_keeps_its_reading_options(site):
    for folder, rows in (("site=zebra1", ROWS[:100]), ("site=zebra2/more", ROWS[100:])):
        (site.lake / "visits" / folder).mkdir(parents=True)
        lines = ["Visits", "visit_code|customer_id|guest", *map("|".join, rows)]
        (site.lake / "visits" / folder / "part-0.csv").write_text("\n".join(lines), encoding="utf-8")
    sql = visits_sql(site)
    assert "zebra" not in sql and "delim='|'" in sql
    assert len(duckdb.sql(sql).fetchall()) == 200


def write_numbered(lake):
    write_csv(lake / "customers.csv", ["customer_id", "email"], [(n * 7919, f"c{n}@x") for n in range(1, 61)])
    return [(f"V{n}x", (n % 60 + 1) * 7919.0) for n in range(200)]


def test_a_mapped_table_may_have_types(site):
    write_csv(site.lake / "visits.csv", ["visit_code", "customer_id"], write_numbered(site.lake))
    mapping = [{"pattern": r".*/(\w+)\.csv", "platform": "glue", "name": r"\1"}]
    with duckdb.connect() as engine:
        for name in ("visits", "customers"):
            engine.read_csv(str(site.lake / f"{name}.csv")).create(name)
        assert len(engine.sql(visits_sql(site, urn_mapping=mapping)).fetchall()) == 200


def test_a_table_without_a_mapping_gets_a_name_that_a_comment_explains(site):
    (site.lake / "visits.csv").write_text(HEADER + LINES, encoding="utf-8")
    sql = visits_sql(site, sql_dialect="athena")
    assert f"visits stands for your table over {site.lake}/visits.csv." in sql.replace("\n--", "")
    assert sql.endswith("FROM visits\nJOIN customers\n  ON visits.customer_id = customers.customer_id")
