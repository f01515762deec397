"""What a run reads: nothing of an unchanged table, and no more than its budget."""

from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from datahub_joins import JoinFinder
from datahub_joins.lake import TableReader
from tests.lakes import SHOP, confirm, named, run, run_json, write, write_shop


@pytest.fixture
def opened(monkeypatch):
    """The files that readers were made for, by their path in the lake."""
    files, real = [], TableReader._open
    monkeypatch.setattr(
        TableReader, "_open", lambda self, f: files.append(f.uri.split("lake/")[-1]) or real(self, f)
    )
    return files


def scan(tmp_path, **options):
    return JoinFinder(tmp_path / "store", semantic=False, **options).scan(tmp_path / "lake")


def test_an_unchanged_lake_is_not_read_and_a_changed_table_is(tmp_path, draw, opened):
    orders = write_shop(tmp_path / "lake", draw)
    first = scan(tmp_path)
    opened.clear()
    assert (scan(tmp_path), opened) == (first, [])
    write(tmp_path / "lake", "orders", orders | {"customer_id": [999] * 5 + orders["customer_id"][5:]})
    assert {join.match_rate for join in scan(tmp_path)} == {0.99, 1}
    (tmp_path / "lake/products.csv").unlink()
    assert JoinFinder(tmp_path / "store").profile(tmp_path / "lake").removed == ("products",)
    assert named(JoinFinder(tmp_path / "store").joins()) == {"orders.customer_id > customers.id"}


def test_a_join_within_periods_reads_its_tables_once_for_all_dates_and_steps(tmp_path, draw, opened):
    periods = ("2023-01-01", "2023-07-01"), ("2023-07-01", "NULL")
    versions = [(guest, *period) for guest in range(1, 51) for period in periods]
    write(
        tmp_path / "lake",
        "guests",
        dict(zip(("guest_id", "valid_from", "valid_to"), zip(*versions, strict=True), strict=True)),
    )
    days = [date(2023, 1, 1) + timedelta(day) for day in range(360)]
    bookings = {name: draw.choices(days, k=400) for name in ("booked_on", "paid_on")}
    write(tmp_path / "lake", "bookings", {"guest_id": draw.choices(range(1, 51), k=400)} | bookings)
    finder = JoinFinder(tmp_path / "store", semantic=False)
    profiled = finder.profile(tmp_path / "lake")
    opened.clear()
    (join,) = finder.scan(profiled)
    assert join.spec.right.period and confirm(join) == 400
    # Once to count keys, for the join with the current versions, and once to count rows.
    assert sorted(opened) == ["bookings.csv"] * 2 + ["guests.csv"] * 2


def add_day(lake, draw, day, format, customers=range(1, 61)):
    columns = {"id": [day * 100 + i for i in range(100)], "customer_id": draw.choices(customers, k=100)}
    path = write(lake, f"visits/day={day:02}/part-0", columns)
    if format == "parquet":
        pq.write_table(pa.table(columns), path.with_suffix(".parquet"))
        path.unlink()


def daily_lake(lake, draw, format):
    write(lake, "customers", {"id": range(1, 61), "name": [f"firm {i}" for i in range(60)]})
    for day in range(1, 21):
        add_day(lake, draw, day, format)


def test_a_rewritten_partition_is_noticed(tmp_path, draw):
    daily_lake(tmp_path / "lake", draw, "csv")
    scan(tmp_path)
    add_day(tmp_path / "lake", draw, 3, "csv", customers=[777])
    add_day(tmp_path / "lake", draw, 21, "csv")
    (join,) = scan(tmp_path)
    assert confirm(join) == 2000


def test_a_new_partition_with_another_spelling_still_matches(tmp_path, draw):
    daily_lake(tmp_path / "lake", draw, "csv")
    scan(tmp_path)
    add_day(tmp_path / "lake", draw, 21, "csv", customers=["1.0", "2.0"])
    (join,) = scan(tmp_path)
    assert (join.matching, confirm(join)) == ("canonical", 2100)


def test_a_sampled_table_never_claims_an_exact_figure(tmp_path, draw):
    write_shop(tmp_path / "lake", draw)
    sampled = scan(tmp_path, max_table_bytes=3000)
    assert named(sampled) == SHOP
    assert not any(join.measured or join.evidence.measured_at for join in sampled)
    assert all(map(confirm, scan(tmp_path)))


def test_under_a_run_budget_the_stalest_go_first_and_the_runs_converge(tmp_path, draw):
    for firm in "abcd":
        write_shop(tmp_path / "lake" / firm, draw)
    finder = JoinFinder(tmp_path / "store", semantic=False, max_run_bytes=24_000, warn=lambda message: None)
    for _ in range(8):
        done = finder.profile(tmp_path / "lake")
        joins = finder.scan(done)
        assert done.budget.spent <= 24_000
    assert len(joins) == 8 and all(map(confirm, joins))

    for firm in "abcd":
        write(tmp_path / "lake" / firm, "orders", {"customer_id": [1] * 2500})
    done = finder.profile(tmp_path / "lake")
    assert (done.profiled, done.waiting) == (("a/orders",), ("b/orders", "c/orders", "d/orders"))
    kept = {
        join.id: join.evidence.measured_at
        for join in finder.scan(done)
        if not join.left.table.startswith("a/")
    }
    assert kept == {
        join.id: join.evidence.measured_at for join in joins if not join.left.table.startswith("a/")
    }
    assert finder.profile(tmp_path / "lake").profiled == ("b/orders",)


def test_a_dry_run_reads_and_writes_nothing(tmp_path, draw, opened):
    write_shop(tmp_path / "lake", draw)
    plan = run_json(tmp_path / "store", "profile", tmp_path / "lake", "--dry-run", "--max-table-bytes", "3kB")
    assert [(step["table"], step["action"]) for step in plan] == [
        ("customers", "read"),
        ("orders", "sample"),
        ("products", "read"),
    ]
    assert "of 3 tables" in run(tmp_path / "store", "scan", tmp_path / "lake", "--dry-run").stdout
    assert not opened and not (tmp_path / "store").exists()
    assert (
        "not a size"
        in run(tmp_path / "store", "scan", tmp_path / "lake", "--max-run-bytes", "lots", status=2).stderr
    )
