"""Composite keys that share no letters with the query's, found with the shipped encoder."""

import pytest

from datahub_joins.search import by_meaning
from datahub_joins.search.searcher import StoreSearch
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace
from tests.encoder.lakes import invented_columns
from tests.matching.lakes import assert_sql_confirms, profiled, write

FOODS = {
    ("apple", "red"): ("яблоко", "красный"),
    ("milk", "white"): ("молоко", "белый"),
    ("coffee", "black"): ("кофе", "чёрный"),
    ("lemon", "yellow"): ("лимон", "жёлтый"),
    ("cucumber", "green"): ("огурец", "зелёный"),
    ("bread", "brown"): ("хлеб", "коричневый"),
    ("cheese", "yellow"): ("сыр", "жёлтый"),
    ("sugar", "white"): ("сахар", "белый"),
    ("tomato", "red"): ("помидор", "красный"),
    ("fish", "grey"): ("рыба", "серый"),
    ("chocolate", "brown"): ("шоколад", "коричневый"),
    ("water", "blue"): ("вода", "синий"),
    ("meat", "red"): ("мясо", "красный"),
    ("salad", "green"): ("салат", "зелёный"),
    ("salt", "white"): ("соль", "белый"),
    ("olive", "black"): ("оливка", "чёрный"),
}
ENGLISH, RUSSIAN = list(FOODS), list(FOODS.values())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meaning")
    lake = folder / "lake"
    write(lake / "english.csv", ["food", "colour"], ENGLISH)
    write(lake / "russian.csv", ["цвет", "продукт"], [(colour, food) for food, colour in RUSSIAN])
    decoy = [(food, RUSSIAN[at - 1][1]) for at, (food, _) in enumerate(RUSSIAN)]
    write(lake / "decoy.csv", ["food", "colour"], decoy)
    write(lake / "prices.csv", ["food", "price"], [(f, 10 + 7 * at) for at, (f, _) in enumerate(ENGLISH)])
    write(lake / "ceny.csv", ["цена", "продукт"], [(10 + 7 * at, f) for at, (f, _) in enumerate(RUSSIAN)])
    columns = invented_columns(0)
    write(lake / "unrelated.csv", list(columns), zip(*columns.values(), strict=True))
    with Store(folder / "store") as store:
        profiled(store, lake)
        yield store


def search(store, encoder, table="english", key=("food", "colour")):
    return StoreSearch(Workspace(store), encoder).search(table, key)


def test_a_translated_key_is_found_and_its_shuffled_copy_is_not(store, shipped_encoder):
    assert search(store, None) == []
    best, *others = search(store, shipped_encoder)
    assert (best.right.table, best.right.columns) == ("russian", ("продукт", "цвет"))
    assert all(other.confidence < best.confidence / 5 for other in others)
    assert "unrelated" not in {other.right.table for other in others}
    assert_sql_confirms(best)


def test_the_numbers_of_a_key_are_compared_as_they_are_written(store, shipped_encoder):
    (join,) = search(store, shipped_encoder, "prices", ("food", "price"))
    assert (join.right.table, join.right.columns) == ("ceny", ("продукт", "цена"))
    assert_sql_confirms(join)


@pytest.mark.parametrize("kept", [0, 1000])
def test_earlier_queries_do_not_change_the_answer(store, shipped_encoder, monkeypatch, kept):
    monkeypatch.setattr(by_meaning, "_KEPT_VECTORS", kept)
    searcher = StoreSearch(Workspace(store), shipped_encoder)
    searcher.search("ceny", ("продукт", "цена"))
    searcher.search("decoy", ("food", "colour"))
    later, alone = searcher.search("english", ("food", "colour")), search(store, shipped_encoder)
    assert [(j.id, j.confidence) for j in later] == [(j.id, j.confidence) for j in alone] != []
