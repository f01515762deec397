"""A large lake keeps its ranking through slight changes, and its figures stay exact."""

import pytest

from datahub_joins import JoinFinder
from datahub_joins.discover import discovery
from datahub_joins.pipeline import last_ranking
from datahub_joins.store import Store
from tests.lakes import confirm, write, write_shop


@pytest.fixture
def rescan(tmp_path, monkeypatch):
    """Scans, and says whether that took a ranking. The joins must be those of a scan from nothing."""
    monkeypatch.setattr(last_ranking, "_LARGE_LAKE", 0)
    rankings, discover, stores = [], discovery.discover, iter(range(99))
    monkeypatch.setattr(discovery, "discover", lambda *given: rankings.append(1) or discover(*given))

    def facts(join):
        seen = join.evidence
        return join.id, join.match_rate, join.cardinality, join.sql, seen.joined_rows, seen.reasons

    def scan(**options):
        fresh = JoinFinder(tmp_path / f"fresh-{next(stores)}", semantic=False).scan(
            tmp_path / "lake", **options
        )
        rankings.clear()
        joins = JoinFinder(tmp_path / "store", semantic=False).scan(tmp_path / "lake", **options)
        assert sorted(map(facts, joins)) == sorted(map(facts, fresh))
        assert sorted(j.confidence for j in joins) == pytest.approx(
            sorted(j.confidence for j in fresh), abs=0.1
        )
        assert all(confirm(join) == join.evidence.joined_rows for join in joins)
        return bool(rankings)

    return scan


def first(columns, rows):
    return {name: list(cells)[:rows] for name, cells in columns.items()}


def test_slight_changes_add_up_to_a_new_ranking(tmp_path, draw, rescan):
    orders = write_shop(tmp_path / "lake", draw)
    ranked = [rescan(), rescan()]
    for rows in (497, 494, 470, 468):
        write(tmp_path / "lake", "orders", first(orders, rows))
        ranked.append(rescan())
    assert ranked == [True, False, False, False, True, False]


@pytest.mark.parametrize(
    "change",
    [
        lambda orders: orders | {"customer_id": [f"x{n}" for n in orders["customer_id"]]},
        lambda orders: orders | {"customer_id": [n + 5000 for n in orders["customer_id"]]},
        lambda orders: orders | {"customer_id": [9999] * 100 + orders["customer_id"][100:]},
        lambda orders: orders | {"note": ["a"] * 500},
        lambda orders: {name: [*cells, next(iter(cells))] for name, cells in orders.items()},
    ],
    ids=["another kind", "other values", "one common orphan", "a new column", "a key lost"],
)
def test_any_other_change_ranks_the_lake_again(tmp_path, draw, rescan, change):
    orders = write_shop(tmp_path / "lake", draw)
    rescan()
    write(tmp_path / "lake", "orders", change(orders))
    assert rescan()


def test_so_do_a_new_table_and_another_threshold(tmp_path, draw, rescan):
    write_shop(tmp_path / "lake", draw)
    rescan()
    write(tmp_path / "lake", "colours", {"colour": ["red", "blue"]})
    assert [rescan(), rescan(), rescan(min_confidence=0.9)] == [True, False, True]


def write_customers(lake, numbers):
    write(lake, "customers", {"customer_id": list(numbers), "name": [f"name {n}" for n in numbers]})


def test_a_match_rate_that_sinks_little_by_little_ranks_the_lake_again(tmp_path, rescan):
    write(tmp_path / "lake", "calls", {"customer_id": [*range(1, 101)] * 2})
    ranked = []
    for night in range(4):
        write_customers(tmp_path / "lake", range(1 + 4 * night, 3000))
        ranked.append(rescan())
    assert ranked == [True, False, True, False]


@pytest.mark.parametrize(("parents", "children"), [(3000, 60), (200_000, 5)], ids=["by values", "by range"])
def test_parents_that_come_after_their_children_rank_the_lake_again(tmp_path, rescan, parents, children):
    write(tmp_path / "lake", "calls", {"customer_id": [*range(parents + 50, parents + 50 + children)] * 2})
    ranked = []
    for more in (0, 10, 120):
        write_customers(tmp_path / "lake", range(1, parents + more))
        ranked.append(rescan())
    assert ranked == [True, False, True]


def test_a_lake_with_a_sampled_table_keeps_its_ranking_too(tmp_path, draw, monkeypatch):
    write_shop(tmp_path / "lake", draw)
    largest = max(path.stat().st_size for path in (tmp_path / "lake").iterdir())
    finder = JoinFinder(tmp_path / "store", semantic=False, max_table_bytes=largest - 1)
    joins = finder.scan(tmp_path / "lake")
    monkeypatch.delattr(discovery, "discover")
    assert not all(join.measured for join in joins)
    assert finder.scan(tmp_path / "lake") == joins


def test_a_kept_ranking_quotes_no_erased_value(tmp_path, rescan):
    for numbers in (range(100), range(1, 100)):
        write_customers(tmp_path / "lake", numbers)
        rescan()
    with Store(tmp_path / "store") as store:
        assert store.ranked_profiles().keys() == {"customers"}
        assert b"name 0" not in b"".join(store.get("ranking").values())
        store.forget_tables(["customers"])
        assert store.ranked_profiles() == {}
