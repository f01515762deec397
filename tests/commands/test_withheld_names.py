"""Values that stand where names do reach neither the catalog nor anything that the commands print."""

import json
import subprocess
import sys

from datahub_joins import JoinFinder
from tests.lake.reading import write
from tests.lakes import run_json

MAILS = [f"zq{letter}.hidden@example.net" for letter in "abcdefghijklmnopqrst"]
PEOPLE = ["Mira Tolvane", "Osk Brandry", "Ravi Kuldeep"]
CARD = "5500005555555559"


def run(folder, *arguments):
    command = [sys.executable, "-m", "datahub_joins", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_ingest_report_and_export_show_no_value(tmp_path):
    lake, ids = tmp_path / "lake", [f"SH-{n * 37 + 1000}" for n in range(40)]
    write(
        lake / "shops.csv", "shop_id,floor_area\n" + "".join(f"{key},{n % 9}\n" for n, key in enumerate(ids))
    )
    write(lake / "hours.csv", f"shop_id,{','.join(PEOPLE)}\n" + "".join(f"{key},1,2,3\n" for key in ids * 2))
    write(lake / "mails.parquet", {"shop_id": ids * 2, **{mail: [1] * 80 for mail in MAILS}})
    write(lake / "cards.csv", f"{PEOPLE[0]},{CARD},refused\n" + "Lena Price,5500005555550004,41\n" * 3)
    write(lake / "users.json", json.dumps({mail: {"shop_id": ids[n]} for n, mail in enumerate(MAILS)}))
    rights = [{"shop_id": key, "rights": {MAILS[n % 20]: "read"}} for n, key in enumerate(ids * 2)]
    write(lake / "rights.jsonl", "\n".join(map(json.dumps, rights)))
    config = {"lake": str(lake), "store": "store", "create_missing_tables": True}
    sink = {"type": "datahub_joins.catalog.embedded.EmbeddedCatalog", "config": {"folder": "catalog"}}
    write(
        tmp_path / "recipe.yml",
        json.dumps({"source": {"type": "lake-joins", "config": config}, "sink": sink}),
    )

    log = run(tmp_path, "ingest", "recipe.yml") + run(tmp_path, "report", "--store", "store")
    exports = [run(tmp_path, "export", "--store", "store", "--format", to) for to in ("dbml", "dbt", "sql")]
    catalog = "".join(path.read_text() for path in (tmp_path / "catalog").glob("*.json"))
    report = (tmp_path / "joins.html").read_text()

    assert all("hours" in text and "shop_id" in text for text in (*exports, catalog, report))
    assert all(name in catalog for name in ("cards", "users", "rights", "field21"))
    for text in (log, *exports, catalog, report):
        assert [value for value in (*MAILS, *PEOPLE, CARD) if value in text] == []


def test_search_and_add_take_a_withheld_header_that_the_user_types(tmp_path):
    ids = [f"SH-{n * 37 + 1000}" for n in range(40)]
    write(tmp_path / "lake/shops.csv", "shop_id\n" + "".join(f"{key}\n" for key in ids))
    rota = f"week,{','.join(PEOPLE)}\n" + "".join(f"{n},1,{key},3\n" for n, key in enumerate(ids * 2))
    for place in ("lake/rota.csv", "outside.csv"):
        write(tmp_path / place, rota)
    run_json(tmp_path / "store", "profile", tmp_path / "lake")
    for table, name in (("rota", "field3"), (tmp_path / "outside.csv", PEOPLE[1])):
        found = run_json(tmp_path / "store", "search", table, "--on", PEOPLE[1], "--no-semantic")
        assert ([name], ["shop_id"]) in [
            (join["left"]["columns"], join["right"]["columns"]) for join in found
        ]
    added = JoinFinder(tmp_path / "store").add("rota", "shops", PEOPLE[1], "shop_id")
    assert added.left.columns == ("field3",)
    assert PEOPLE[1] not in added.sql + JoinFinder(tmp_path / "store").export_decisions()


def test_the_row_that_holds_a_typed_name_is_the_header(tmp_path):
    rows = "".join(f"t{n * 7919:012x}_b,SH-{n * 37 + 1000}\n" for n in range(40))
    write(tmp_path / "lake/shops.csv", "other,shop_id\n" + rows)
    write(tmp_path / "outside.csv", "t3f607702046f_a,SH-NO\n" + rows)
    store = tmp_path / "store"
    (read,) = run_json(store, "profile", tmp_path / "outside.csv")["tables"]
    assert [column["name"] for column in read["columns"]] == ["field1", "field2"]
    run_json(store := tmp_path / "other", "profile", tmp_path / "lake")
    (join,) = run_json(store, "search", tmp_path / "outside.csv", "--on", "SH-NO", "--no-semantic")
    assert (join["left"]["columns"], join["match_rate"]) == (["SH-NO"], 1)
