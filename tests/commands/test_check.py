"""`check`, and the joins that a scan names as lost, weakened and added."""

import json
import random
import shutil
import sqlite3

import duckdb
import openpyxl
import pytest
from msgspec.structs import replace

from datahub_joins.api import JoinFinder, JoinsError
from datahub_joins.matching.crosswalks import Crosswalks
from datahub_joins.matching.row_matcher import Match
from datahub_joins.records.levels import Baseline, Level, flaws_of
from datahub_joins.records.specs import Key, spec_of
from datahub_joins.storage.access import Access
from datahub_joins.store import Store
from tests.lakes import run, run_json, write

CUSTOMERS = [f"CU-{n * 7919 % 100_000:05}" for n in range(100)]


class Shop:
    def __init__(self, folder):
        self.lake, self.store = folder / "lake", folder / "store"
        self.finder = JoinFinder(self.store, semantic=False)

    def customers(self, ids=CUSTOMERS, column="customer_id"):
        write(self.lake, "customers", {column: ids, "email": [f"c{n}@shop.test" for n in range(len(ids))]})

    def orders(self, ids=CUSTOMERS * 3):
        write(self.lake, "orders", {"order_no": [f"OR{n:05}" for n in range(len(ids))], "customer_id": ids})

    def scan(self, *options):
        return run(self.store, "scan", self.lake, "--no-semantic", *options)

    def check(self, status, *options):
        (found,) = json.loads(run(self.store, "check", "--format", "json", *options, status=status).stdout)
        return found


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.customers()
    shop.orders()
    (shop.join,) = shop.finder.scan(shop.lake)
    return shop


@pytest.fixture
def accepted(shop):
    shop.finder.accept(shop.join)
    return shop


def rows_of(sql):
    return duckdb.sql(sql).fetchall()


def test_only_accepted_joins_are_checked(shop):
    shop.customers(CUSTOMERS[:50])
    assert "none was checked" in run(shop.store, "check").stderr
    assert (
        "No accepted or declared join has the id" in run(shop.store, "check", shop.join.id, status=1).stderr
    )
    run(shop.store, "check", "--accept", status=2)


def test_orphans_fail_with_or_without_a_scan_until_their_level_is_accepted(accepted):
    shop, id_ = accepted, accepted.join.id
    shop.customers(CUSTOMERS[:67])
    before = shop.finder.joins()
    result = run(shop.store, "check", status=1)
    assert id_ in result.stdout and "from 100% to 67%" in result.stdout and "CU-" not in result.output
    assert shop.finder.joins() == before
    assert sorted(key for _, key in rows_of(shop.check(1)["sql"])) == sorted(CUSTOMERS[67:] * 3)
    assert "read_" not in shop.check(1, "--dialect", "trino")["sql"]
    assert shop.check(0, "--tolerance", "0.4")["status"] == "holds"

    assert f"{id_} is broken" in shop.scan().stderr
    shop.finder.accept(id_)
    shop.scan()
    assert shop.check(1)["accepted"]["match_rate"] == 1

    run(shop.store, "check", "--accept", id_, "--local")
    shop.scan()
    assert shop.check(0)["now"]["match_rate"] == 0.67
    shop.customers(CUSTOMERS[:55])
    assert shop.check(1)["flaws"] == ["orphans"]
    shop.finder.reject(id_)
    assert shop.finder.check() == []


def test_path_measures_the_files_as_they_are_now(shop):
    shop.customers(CUSTOMERS[:60])
    chain = shop.finder.path("orders", "customers", measure=True)
    assert chain.rows.measured and chain.rows.rows_out == len(rows_of(chain.sql)) == 180
    shop.customers(column="client")
    assert not shop.finder.path("orders", "customers", measure=True).rows.measured


def test_a_scan_before_the_first_check_does_not_hide_a_break(accepted):
    accepted.customers(CUSTOMERS[:90])
    accepted.finder.profile(accepted.lake)
    accepted.scan()
    assert accepted.check(1)["now"]["left_matched"] == 270


def test_slow_decay_adds_up(shop):
    shop.customers(CUSTOMERS[:90])
    shop.scan()
    shop.finder.accept(shop.join.id)
    statuses = []
    for kept in (90, 87, 84):
        shop.customers(CUSTOMERS[:kept])
        assert "weakened" not in shop.scan().stdout
        statuses += [check.status for check in shop.finder.check()]
    assert statuses == ["holds", "holds", "broken"]


def test_repeated_keys_and_lost_keys_are_listed(accepted):
    accepted.customers(CUSTOMERS + CUSTOMERS[:2])
    found = accepted.check(1)
    assert found["flaws"] == ["repeats"] and "300 matched rows of orders into 306" in found["message"]
    assert sorted(rows_of(found["sql"])) == [(key, 2) for key in sorted(CUSTOMERS[:2])]
    accepted.customers()
    accepted.orders(CUSTOMERS * 2 + [""] * 60 + ["NULL"] * 40)
    found = accepted.check(1)
    assert found["flaws"] == ["keyless"] and len(rows_of(found["sql"])) == 100
    accepted.orders([])
    assert accepted.check(1)["status"] != "holds"


def test_the_accepted_sql_is_what_must_hold(accepted):
    """A scan finds that lower case mends the join, but the query that people took does not know that."""
    accepted.orders([key.lower() for key in CUSTOMERS * 3])
    accepted.scan()
    assert accepted.finder.joins()[0].match_rate == 1 and rows_of(accepted.join.sql) == []
    assert len(rows_of(accepted.check(1)["sql"])) == 300
    accepted.finder.accept_level(accepted.join.id)
    assert accepted.check(0)["now"]["match_rate"] == 1


@pytest.mark.parametrize("loss", ["table", "column", "content"])
def test_a_join_that_cannot_be_measured_does_not_pass(accepted, loss):
    file = next(accepted.lake.glob("customers.*"))
    if loss == "column":
        accepted.customers(column="client")
    else:
        file.unlink() if loss == "table" else file.write_bytes(b"PAR1\0\0\xff" * 9)
    found = accepted.check(1)
    assert (
        found["status"] == ("unchecked" if loss == "content" else "broken")
        and "customers" in found["message"]
    )
    with pytest.raises(JoinsError, match="no level to accept"):
        accepted.finder.accept_level(accepted.join.id)
    assert f"[lost {accepted.join.id}]" in accepted.scan().stdout
    accepted.check(1)
    accepted.customers()
    accepted.scan()
    accepted.check(0)


@pytest.mark.parametrize(
    ("left", "how", "orphans"),
    [
        ({"ref": [f"c_{key}" for key in CUSTOMERS]}, {"left_steps": "drop-prefix:c_"}, 10),
        ({"ref": [json.dumps([key, key]) for key in CUSTOMERS]}, {"left_steps": "items"}, 20),
        ({"ref": CUSTOMERS * 2, "kind": ["a"] * 100 + ["b"] * 100}, {"left_where": ("kind", "a")}, 10),
    ],
)
def test_derived_joins_have_orphans_too(shop, left, how, orphans):
    write(shop.lake, "notes", left)
    shop.scan()
    shop.finder.add("notes", "customers", "ref", "customer_id", **how)
    shop.check(0)
    shop.customers(CUSTOMERS[10:] + CUSTOMERS[-1:])
    found = shop.check(1)
    lost, *repeated = found["sql"].split(";\n\n")
    assert found["now"]["match_rate"] == 0.9 and len(rows_of(lost)) == orphans
    assert [rows_of(sql) for sql in repeated] == [[(CUSTOMERS[-1], 2)]]


@pytest.mark.parametrize("first", ["", "cus_"])
def test_a_scan_follows_a_new_prefix_and_check_fails_until_that_is_accepted(shop, first):
    def orders(prefix):
        shop.orders([prefix + key for key in numbers * 3])

    numbers = [key[3:] for key in CUSTOMERS]
    shop.customers(numbers)
    orders(first)
    shop.scan()
    shop.finder.accept(shop.join.id)
    orders("acct-")
    with pytest.raises(JoinsError, match="No row matches"):
        shop.finder.accept_level(shop.join.id)
    for _ in range(2):
        assert "is broken" in shop.scan().stderr
        (join,) = shop.finder.joins()
        assert (join.id, join.origin, len(rows_of(join.sql))) == (shop.join.id, "accepted", 300)
        assert len(rows_of(shop.check(1)["sql"])) == 300
    shop.finder.accept_level(shop.join.id)
    assert "is broken" not in shop.scan().stderr and "drop-prefix:acct-" in shop.finder.export_decisions()
    shop.check(0)

    shop.orders([f"other{n}" for n in range(300)])
    shop.scan()
    assert [join.match_rate for join in shop.finder.joins()] == [0] and shop.check(1)["flaws"] == ["orphans"]


def test_a_level_without_matches_gives_way_to_the_first_with_some(shop):
    shop.orders([""] * 300)
    shop.scan()
    shop.finder.add("orders", "customers", "customer_id", "customer_id")
    assert "no row has a key" in run(shop.store, "check").stdout
    shop.orders()
    shop.scan()
    shop.customers(CUSTOMERS[:50])
    assert shop.check(1)["flaws"] == ["orphans"]


def imported(shop, text):
    """A new store, as in a CI job."""
    shutil.rmtree(shop.store)
    shop.scan()
    (file := shop.store / "decisions.yml").write_text(text)
    assert [shop.finder.import_decisions(file) for _ in range(2)] == [1, 0]
    return shop


def test_a_new_store_hears_from_the_file_of_a_lost_column_and_of_a_new_spelling(accepted):
    text = accepted.finder.export_decisions()
    accepted.customers(column="client")
    assert imported(accepted, text).check(1)["flaws"] == ["gone"]
    accepted.customers()
    (accepted.lake / "backup").mkdir()
    (accepted.lake / "customers.csv").rename(accepted.lake / "backup/customers.csv")
    assert imported(accepted, text).check(1)["flaws"] == ["gone"]
    shutil.rmtree(accepted.lake / "backup")
    accepted.customers([key.lower() for key in CUSTOMERS])
    assert imported(accepted, text).check(1)["flaws"] == ["orphans"]
    accepted.finder.accept_level(accepted.join.id)
    assert imported(accepted, accepted.finder.export_decisions()).check(0)
    (file := accepted.store / "old.yml").write_text(text)
    assert accepted.finder.import_decisions(file) == 1


def test_a_fuzzy_join_is_measured_through_its_crosswalk(accepted):
    accepted.orders([key + "x" for key in CUSTOMERS * 3])
    folder = Crosswalks(str(accepted.store / "crosswalks"), Access())
    folder.write("pairs.parquet", {(f"{key}x".lower(),): Match((key.lower(),), 0.9) for key in CUSTOMERS})
    spec = spec_of((accepted.join.left, accepted.join.right), [[("lower",)]] * 2, folder.uri("pairs.parquet"))
    with Store(accepted.store) as store:
        store.put_baselines([replace(Baseline.of(accepted.join), spec=spec)])
    assert "0% of rows equal, 100% guessed (300 of 300)" in run(accepted.store, "check").stdout
    accepted.customers(CUSTOMERS[5:])
    assert len(rows_of(accepted.check(1)["sql"])) == 15
    shutil.rmtree(accepted.store / "crosswalks")
    assert accepted.check(1)["status"] == "unchecked"
    assert imported(accepted, accepted.finder.export_decisions()).check(1)["status"] == "unchecked"


def test_a_sheet_and_a_partitioned_folder_are_found_again(shop):
    def parents(keys):
        book = openpyxl.Workbook()
        book.active.append(["other", "sheet"])
        book.active.append([1, 2])
        sheet = book.create_sheet("people")
        for row in [("key", "age"), *((key, 30) for key in keys)]:
            sheet.append(row)
        book.save(shop.lake / "book.xlsx")
        shutil.rmtree(shop.lake / "parts", ignore_errors=True)
        for part in (0, 1):
            write(shop.lake / f"parts/half={part}", "data", {"key": keys[part::2]})

    parents(CUSTOMERS)
    shop.scan()
    for table in ("book/people", "parts"):
        shop.finder.add("orders", table, "customer_id", "key")
    parents(CUSTOMERS[10:])
    assert [len(rows_of(check.sql)) for check in shop.finder.check()] == [30, 30]


def test_overlapping_versions_are_listed(shop):
    def versions(first_end):
        periods = {
            "since": ["2020-01-01"] * 100 + ["2022-01-01"] * 100,
            "until": [first_end] + ["2022-01-01"] * 99,
        }
        write(shop.lake, "tiers", {"who": CUSTOMERS * 2, **periods, "until": periods["until"] + [""] * 100})

    versions("2022-01-01")
    write(shop.lake, "sales", {"who": CUSTOMERS, "sold": ["2022-06-01"] * 100})
    shop.scan()
    shop.finder.add("sales", "tiers", "who", "who", at="sold", valid_from="since", valid_to="until")
    versions("2023-01-01")
    assert rows_of(shop.check(1)["sql"]) == [(CUSTOMERS[0], "2022-06-01")]


def test_a_declared_key_is_watched_until_it_is_dropped_while_it_holds(tmp_path):
    shop, file = Shop(tmp_path), tmp_path / "lake/shop.sqlite"
    shop.lake.mkdir()

    def execute(script):
        db = sqlite3.connect(file)
        db.executescript(script)
        db.close()

    keys = ", ".join(f"({n})" for n in range(1, 51))
    parent = f"CREATE TABLE customers (id INTEGER PRIMARY KEY); INSERT INTO customers VALUES {keys};"
    execute(
        f"{parent} CREATE TABLE orders (buyer INTEGER REFERENCES customers); INSERT INTO orders VALUES {keys};"
    )
    shop.scan()
    assert shop.check(0)["origin"] == "declared"
    execute("DELETE FROM customers WHERE id > 48")
    with sqlite3.connect(file) as db:
        assert db.execute(shop.check(1)["sql"]).fetchall() == [(49,), (50,)]
    db.close()
    execute("DROP TABLE customers")
    assert shop.check(1)["flaws"] == ["gone"]
    shop.scan()
    assert shop.check(1)["flaws"] == ["gone"]
    execute(
        f"{parent} CREATE TABLE o AS SELECT * FROM orders; DROP TABLE orders; ALTER TABLE o RENAME TO orders;"
    )
    shop.scan()
    assert shop.finder.check() == []


def test_a_scan_and_its_dry_run_name_the_same_changes(shop):
    assert "Since the last scan" not in shop.scan().stderr
    shop.customers(CUSTOMERS[:90])
    write(shop.lake, "refunds", {"refund_no": range(180), "customer_id": CUSTOMERS[:90] * 2})
    files = {path: path.read_bytes() for path in shop.store.rglob("*") if path.is_file()}
    dry = [line for line in shop.scan("--dry-run").stdout.splitlines() if line[:2] in ("+ ", "~ ", "- ")]
    assert {path: path.read_bytes() for path in shop.store.rglob("*") if path.is_file()} == files
    assert shop.scan().stdout.splitlines()[-2:] == dry
    assert "before, 100% of rows match (300 of 300); now 90% of rows match (270 of 300)" in dry[0]
    assert dry[1].startswith("+ refunds (customer_id) → customers")

    shop.orders([f"X{n}" for n in range(290)] + CUSTOMERS[:10])
    shop.scan()
    (lost,) = run_json(shop.store, "changes")
    assert (lost["change"], lost["before"]["left_matched"], lost["after"]["left_matched"]) == (
        "lost",
        270,
        10,
    )


def test_a_long_list_is_cut_and_can_be_had_whole(shop):
    for n in range(12):
        write(
            shop.lake / "logs", f"log{n}", {f"entry{n}": range(n, 150), "customer_id": (CUSTOMERS * 2)[n:150]}
        )
    output = shop.scan().stdout
    assert output.count("[added ") == 10 and "and 2 more added" in output
    assert run(shop.store, "changes").stdout.count("[added ") == 12
    shutil.rmtree(shop.lake / "logs")
    assert shop.scan("--dry-run", "--all-changes").stdout.count("[lost ") == 12


@pytest.mark.parametrize("rate", [0.3, 0.7, 0.99, 1])
@pytest.mark.parametrize("rows", [2_000, 200_000])
def test_more_rows_of_the_same_kind_pass_and_a_tenth_lost_does_not(rate, rows):
    draw, spec = random.Random(rows), spec_of((Key("a", ("x",)), Key("b", ("y",))))

    def level(count, matched):
        return Level(count, matched, 500, 500, matched)

    before = level(rows, round(rate * rows))
    for _ in range(50):
        more = round(draw.gauss(rate * rows, (rows * rate * (1 - rate)) ** 0.5))
        assert flaws_of(before, level(2 * rows, before.left_matched + more), spec) == ()
    assert flaws_of(before, level(rows, round((rate - 0.1) * rows)), spec) == ("orphans",)


def test_a_parent_on_the_left_may_gain_children_but_not_repeat():
    spec, before = spec_of((Key("a", ("x",)), Key("b", ("y",)))), Level(50, 50, 500, 500, 500)
    assert flaws_of(before, Level(50, 50, 5000, 5000, 5000), spec) == ()
    assert flaws_of(before, Level(51, 51, 500, 500, 510), spec) == ("left-repeats",)


def test_a_one_to_one_join_must_stay_so_unless_it_was_by_chance():
    spec = spec_of((Key("a", ("x",)), Key("b", ("y",))))
    assert flaws_of(Level(90, 90, 100, 90, 90), Level(180, 180, 100, 90, 180), spec) == ("left-repeats",)
    assert flaws_of(Level(90, 90, 9000, 90, 90), Level(180, 180, 9000, 178, 180), spec) == ()
