"""The SQL on a join's page runs, or says what it lacks."""

import json

import duckdb
import pytest
import sqlglot

from tests.catalog.shop import customer_id, run_pipeline, write_csv

ROWS = [(f"V{n}x", customer_id(n % 60), "Zoë") for n in range(200)]
HEADER = "visit_code,customer_id,guest\n"
LINES = "".join(f"{','.join(row)}\n" for row in ROWS)


def visits_sql(site, **config):
    source = site.source(path_specs=[], create_missing_tables=True, **config)
    source["config"]["lake"] = str(site.lake)
    run_pipeline(source, site.sink, pipeline_name="shop").raise_from_status()
    return site.joins()["visits>customers"].sql


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + LINES).encode("cp1252"),
        (HEADER + LINES).encode("utf-16"),
        (HEADER + LINES).replace(",", ";").encode("cp1252"),
        (f"Visits by day\n\n{HEADER}{LINES}\nSource: the shop\n").encode(),
        (HEADER + LINES.replace(",Zoë", "", 3)).encode(),
        (HEADER + LINES + HEADER).encode(),
        (HEADER + LINES).replace(",", ", ").encode(),
    ],
    ids=["cp1252", "utf-16", "semicolons", "title and footer", "short rows", "repeated header", "spaces"],
)
def test_a_file_that_needs_a_copy_gets_sql_that_runs_without_it(site, content):
    (site.lake / "visits.csv").write_bytes(content)
    sql = visits_sql(site)
    assert "store" not in sql and "may fail or differ, because" in sql
    assert len(duckdb.sql(sql).fetchall()) == 200


def test_a_folder_whose_files_would_be_listed_keeps_its_reading_options(site):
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


def test_json_that_duckdb_gives_types_is_cast(site):
    rows = [{"visit_code": code, "customer_id": id_} for code, id_ in write_numbered(site.lake)]
    lines = "\n".join(map(json.dumps, rows)).replace(".0}", ".00}")
    (site.lake / "visits.jsonl").write_text(lines)
    assert len(duckdb.sql(visits_sql(site)).fetchall()) == 200


def test_mapped_tables_may_have_types_and_other_engines_get_functions_that_they_have(site):
    write_csv(site.lake / "visits.csv", ["visit_code", "customer_id"], write_numbered(site.lake))
    mapping = [{"pattern": r".*/(\w+)\.csv", "platform": "glue", "name": r"\1"}]
    with duckdb.connect() as engine:
        for name in ("visits", "customers"):
            engine.read_csv(str(site.lake / f"{name}.csv")).create(name)
        assert len(engine.sql(visits_sql(site, urn_mapping=mapping)).fetchall()) == 200
        athena = visits_sql(site, urn_mapping=mapping, sql_dialect="athena")
        assert "REGEXP_LIKE(" in athena and "FULL_MATCH" not in athena and "'$1$2'" in athena
        (back,) = sqlglot.transpile(athena.replace("$1$2", r"\1\2"), read="trino", write="duckdb")
        assert len(engine.sql(back).fetchall()) == 200


def test_what_cannot_be_translated_is_named(site):
    days = [(day, month) for day in range(1, 29) for month in (1, 2)]
    write_csv(site.lake / "days.csv", ["day", "rain"], [(f"2024-{m:02}-{d:02}", "0.5") for d, m in days])
    visits = [(f"V{n}x", f"{d:02}/{m:02}/2024") for n, (d, m) in enumerate(days * 3)]
    write_csv(site.lake / "visits.csv", ["visit_code", "day"], visits)
    site.ingest(create_missing_tables=True, discover=False)
    site.command("review", "add", "visits", "days", "--left-on", "day", "--right-on", "day")
    site.ingest(sql_dialect="trino")
    assert site.joins()["visits>days"].sql.startswith("-- Dates are parsed and spelled as in DuckDB.")
