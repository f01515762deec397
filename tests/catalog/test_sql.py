"""The SQL on a join's page runs, or says what it lacks."""

import bz2

import duckdb

from tests.catalog.shop import customer_id, run_pipeline, write_csv

ROWS = [(f"V{n}x", customer_id(n % 60), "Zoë") for n in range(200)]
HEADER = "visit_code,customer_id,guest\n"
LINES = "".join(f"{','.join(row)}\n" for row in ROWS)


def visits_sql(site, **config):
    source = site.source(path_specs=[], create_missing_tables=True, **config)
    source["config"]["lake"] = str(site.lake)
    run_pipeline(source, site.sink, pipeline_name="shop").raise_from_status()
    return site.joins()["visits>customers"].sql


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
