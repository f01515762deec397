import json
import random

import pytest
from click.testing import CliRunner

from datahub_joins import JoinFinder
from datahub_joins.cli import main
from datahub_joins.search.searcher import StoreSearch
from datahub_joins.store import Store
from datahub_joins.train.matcher_examples import mistype
from datahub_joins.workspace import Workspace
from tests.matching.lakes import (
    ALIKE,
    OURS,
    RESPELLED,
    THEIRS,
    assert_sql_confirms,
    profiled,
    write,
    write_panels,
)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store") as store:
        yield store


def stations(rng):
    def word():
        return "".join(rng.choice("bdgklmprstv") + rng.choice("aeiou") for _ in range(4))

    return [(word(), word(), f"K{rng.randrange(10_000):04}", rng.randrange(10**6)) for _ in range(30)]


@pytest.mark.parametrize("width", [2, 3, 4])
def test_whole_rows_beat_columns_that_merely_overlap(store, tmp_path, width):
    rng = random.Random(width)
    rows = stations(rng)
    lake = tmp_path / "lake"
    write(
        lake / "typed.csv",
        list("dcba"),
        [(n, code, mistype(b, rng), mistype(a, rng)) for a, b, code, n in rows],
    )
    write(lake / "half.csv", ["w", "x", "y", "z"], rows[:15])
    header = ["town", "street", "code", "number"]
    write(lake / "decoy.csv", header, [[rows[(at + c) % 30][c] for c in range(4)] for at in range(30)])
    write(lake / "other.csv", header, stations(rng))
    profiled(store, lake)
    found = StoreSearch(Workspace(store)).search(
        str(write(tmp_path / "query.csv", header, rows)), header[:width]
    )
    assert [(join.right.table, join.right.columns, join.match_rate) for join in found] == [
        ("typed", tuple("abcd"[:width]), 1),
        ("half", tuple("wxyz"[:width]), 0.5),
    ]
    assert [join.matching == "fuzzy" for join in found] == [True, False]
    for join in found:
        assert_sql_confirms(join)


def test_part_credit_orders_and_never_counts(store, tmp_path):
    rows = stations(random.Random(0))
    write(tmp_path / "lake/near.csv", list("abc"), [(a, b, code + "1") for a, b, code, _ in rows])
    write(tmp_path / "lake/some.csv", list("abc"), [row[:3] for row in rows[:20]])
    profiled(store, tmp_path / "lake")
    query = write(tmp_path / "query.csv", list("abc"), [row[:3] for row in rows])
    found = StoreSearch(Workspace(store)).search(str(query), list("abc"))
    assert [(join.right.table, join.evidence.left_matched) for join in found] == [("some", 20), ("near", 0)]
    assert found[1].confidence < 0.5
    assert_sql_confirms(found[1])


def test_tables_longer_than_their_samples_through_the_command(tmp_path, tiny_folder):
    write_panels(tmp_path / "lake")
    options = ["--store", str(tmp_path / "store"), "--backbone", str(tiny_folder)]
    CliRunner().invoke(main, ["scan", str(tmp_path / "lake"), *options], catch_exceptions=False)
    done = CliRunner().invoke(
        main, ["search", "trade", "--on=year", "--on=country", "--format=json", *options]
    )
    (join,) = json.loads(done.stdout)
    assert (join["right"]["columns"], join["matching"]) == (["period", "area"], "fuzzy")
    assert join["match_rate"] == pytest.approx((len(ALIKE) + len(RESPELLED)) / len(OURS))


def test_one_column_keeps_exact_joins_and_gains_fuzzy_ones(store, tmp_path):
    for name, values in {"same": OURS, "other": THEIRS}.items():
        write(tmp_path / f"lake/{name}.csv", ["country", "n"], [(v, at + 0.5) for at, v in enumerate(values)])
    profiled(store, tmp_path / "lake")
    query = write(tmp_path / "query.csv", ["country", "n"], [(v, 0.1) for v in OURS])
    found = {join.right.table: join for join in StoreSearch(Workspace(store)).search(str(query), ["country"])}
    assert list(found) == ["same", "other"]
    assert found["same"].matching != "fuzzy" == found["other"].matching
    assert_sql_confirms(found["other"])


def test_the_index_follows_the_lake(store, tmp_path):
    rng = random.Random(1)
    first, second = stations(rng), stations(rng)
    query = str(
        write(tmp_path / "query.csv", list("ab"), [(mistype(a, rng), mistype(b, rng)) for a, b, *_ in first])
    )

    def tables():
        profiled(store, tmp_path / "lake")
        return [join.right.table for join in StoreSearch(Workspace(store)).search(query, list("ab"))]

    write(tmp_path / "lake/m.csv", list("wxyz"), first)
    write(tmp_path / "lake/n.csv", list("wxyz"), second)
    assert tables() == ["m"]
    write(tmp_path / "lake/a.csv", list("xy"), [row[:2] for row in second])
    assert tables() == ["m"]
    (tmp_path / "lake/m.csv").unlink()
    write(tmp_path / "lake/n.csv", list("wxyz"), first[:20])
    assert tables() == ["n"]


@pytest.mark.parametrize("seed", range(3))
def test_an_updated_index_ranks_as_a_new_one_does(store, tmp_path, seed):
    """Copies of one table tie, and more of them tie than a search shortlists."""
    rng = random.Random(seed)
    rows = stations(rng)
    query = write(
        tmp_path / "query.csv", list("ab"), [(mistype(a, rng), mistype(b, rng)) for a, b, *_ in rows]
    )

    def search():
        return [
            (j.right, j.confidence) for j in StoreSearch(Workspace(store)).search(str(query), list("ab"), 2)
        ]

    for names in (range(40, 80), rng.sample(range(80), 20), rng.sample(range(40), 5)):
        for name in names:
            width = rng.randint(2, 4)
            write(tmp_path / f"lake/t{name:02}.csv", list("wxyz"[:width]), [row[:width] for row in rows])
        rng.choice(sorted((tmp_path / "lake").iterdir())).unlink()
        profiled(store, tmp_path / "lake")
        updated = search()
    for path in store.folder.glob("*.arrow"):
        path.unlink()
    assert len(updated) == 2
    assert search() == updated


def test_an_exact_search_reads_no_sample(store, tmp_path, monkeypatch):
    for name in "ab":
        write(tmp_path / f"lake/{name}.csv", list("wxyz"), stations(random.Random(0)))
    profiled(store, tmp_path / "lake")
    monkeypatch.delattr(Store, "sample")
    (join,) = StoreSearch(Workspace(store)).search("a", ["w", "x"], method="exact")
    assert (join.right.table, join.right.columns) == ("b", ("w", "x"))


@pytest.mark.parametrize("method", ["best", "exact", "freyja"])
def test_an_empty_store_has_no_joins(store, tmp_path, method):
    query = write(tmp_path / "query.csv", list("wxyz"), stations(random.Random(0)))
    assert StoreSearch(Workspace(store)).search(str(query), ["w"], method=method) == []


@pytest.mark.parametrize("method", ["best", "exact", "freyja"])
def test_a_pattern_hides_joins_and_others_take_their_places(tmp_path, method):
    copies = [f"archive/copy_{letter}" for letter in "abcdefghijklmnopqrst"]
    for name in ("ours", *copies, "live/a", "live/b"):
        write(tmp_path / f"lake/{name}.csv", ["country"], [(v,) for v in OURS[8 * ("live" in name) :]])
    finder = JoinFinder(tmp_path / "store", semantic=False)
    finder.profile(tmp_path / "lake")
    first, second = finder.search("ours", "country", 2, method=method)
    assert {first.right.table, second.right.table} <= set(copies)
    finder.reject_pattern(table="archive/*")
    assert {j.right.table for j in finder.search("ours", "country", 2, method=method)} == {"live/a", "live/b"}
    finder.accept(first)
    assert finder.search("ours", "country", 2, method=method)[0].id == first.id
