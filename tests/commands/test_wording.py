"""The terminal's words, on figures that real files give."""

import random

import pytest
from msgspec.structs import replace

from datahub_joins import JoinFinder
from datahub_joins.cli import output
from datahub_joins.wording import confidence_in_words, in_words, percent
from tests.catalog.shop import customer_id, invoke, write_csv, write_shop
from tests.lakes import run_json


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wording")
    write_shop(folder / "lake")
    cards = [f"CA-{n * 13:05}" for n in range(2000)]
    write_csv(folder / "lake/cards.csv", ["card_id", "fee"], [(card, "1.5") for card in [*cards, cards[0]]])
    holders = [(f"H{n:05}", cards[n], "" if n % 10 else customer_id(n // 10 % 60)) for n in range(1500)]
    write_csv(folder / "lake/card_holders.csv", ["holder_no", "card_id", "customer_id"], holders)
    JoinFinder(folder / "store", semantic=False).scan(folder / "lake")
    return folder / "store"


def test_json_and_the_table_state_the_rows_without_a_key(store):
    (join,) = (j for j in run_json(store, "joins", "card_holders") if j["right"]["table"] == "customers")
    assert (join["evidence"]["left_keyless"], join["evidence"]["right_keyless"]) == (1350, 0)
    assert "90% no key, rest 100%" in invoke("joins", "card_holders", "--store", store)


def test_a_duplicate_in_the_parent_is_counted_and_does_not_turn_the_reference(store):
    text = invoke("explain", "card_holders", "cards", "--store", store)
    assert "100% of rows match · one-to-one with duplicates · adds 1 row · " in text
    assert "the join turns 1,500 matched rows of card_holders into 1,501." in text
    assert "one-to-many" not in text


@pytest.mark.parametrize(
    "command",
    [["joins"], ["explain", "orders", "stores"], ["explain", "card_holders", "customers"]],
)
def test_it_fits_a_terminal_of_80_columns(store, monkeypatch, command):
    monkeypatch.setattr(output, "_width", lambda: 80)
    text = invoke(*command, "--store", store)
    joins = [j for j in JoinFinder(store).joins() if set(command[1:]) <= {j.left.table, j.right.table}]
    sql = {f"    {line}" for join in joins for line in join.sql.splitlines()}
    assert joins and all(join.id in text and in_words(join).headline in text for join in joins)
    assert max(len(line) for line in text.splitlines() if line not in sql) <= 80


def test_a_sample_gives_an_estimate_of_the_rows_without_a_key(tmp_path):
    write_csv(tmp_path / "lake/customers.csv", ["customer_id"], [(customer_id(n),) for n in range(60)])
    rng = random.Random(0)
    visits = [
        (f"V{n:07}", customer_id(rng.randrange(60)) if rng.random() < 0.25 else "") for n in range(60_000)
    ]
    write_csv(tmp_path / "lake/visits.csv", ["visit_no", "customer_id"], visits)
    (join,) = JoinFinder(tmp_path / "store", semantic=False, max_table_bytes=100_000).scan(tmp_path / "lake")
    assert join.evidence.sampled and join.evidence.left_keyless == pytest.approx(45_000, rel=0.1)
    assert in_words(join).headline.startswith("about 7")


def test_a_join_from_before_keyless_rows_were_counted_claims_nothing_of_them(store):
    join = JoinFinder(store).joins("products")[0]
    said = in_words(replace(join, evidence=replace(join.evidence, left_keyless=None)))
    assert said.headline == "100% of rows with a key match"


def test_rounding_never_claims_all_or_passes_a_filter_that_the_figure_fails():
    rng = random.Random(0)
    for share in [1e-9, 0.29, 0.57, 0.985, 0.99, 0.9999, *(round(rng.random(), 4) for _ in range(500))]:
        assert percent(share) not in ("0%", "100%")
        assert share - 0.01 + 1e-9 < float(confidence_in_words(share)) <= share
