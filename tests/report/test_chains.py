import itertools
import json
import shutil

import pytest

from datahub_joins import JoinFinder, JoinsError, Key
from datahub_joins.records.joins import NearMiss
from datahub_joins.store import Store
from tests.report.lakes import ODD_PARENT, command, count


def route(chain):
    return [step.target.table for step in chain.steps]


def test_a_longer_chain_of_references_beats_a_parent_in_common(shop):
    chain = shop.path("customers", "suppliers")
    assert route(chain) == ["sales/orders", "sales/lines", "products", "suppliers"]
    assert count(chain.sql) == 16
    assert sum(warning.startswith("Rows multiply") for warning in chain.warnings) == 2


def test_a_chain_of_parents_keeps_its_rows_and_warns_of_nothing(shop):
    chain = shop.path("lines", "suppliers")
    assert (route(chain), count(chain.sql), chain.warnings) == (["products", "suppliers"], 16, ())


def test_each_step_gives_its_figures_in_the_direction_of_travel(shop):
    chain = shop.path("suppliers", "products")
    (step,) = chain.steps
    assert (step.match_rate, step.row_growth) == (2 / 3, 1.5)
    assert "meets 1.50 rows of products" in chain.warnings[0]
    assert "33% of the rows of suppliers" in chain.warnings[1]


def test_another_join_of_the_same_tables_is_mentioned(shop):
    chain = shop.path("sales/orders", "customers")
    other = ({"buyer", "payer"} - set(chain.steps[0].source.columns)).pop()
    (way,) = chain.routes
    assert chain.warnings == (
        f"These tables also join as sales/orders ({other}) → customers (customer). "
        f"To take it, add --via {way.joins[0]}.",
    )
    assert shop.path("sales/orders", "customers", avoid=chain.steps[0].join.id).steps[0].source.columns == (
        other,
    )


def test_a_table_that_is_named_twice_joins_in_both_its_roles(shop):
    chain = shop.path("sales/orders", "customers", "customers", "countries", measure=True)
    assert "JOIN customers AS customers_2" in chain.sql and count(chain.sql) == chain.rows.rows_out == 8
    assert {step.source.columns for step in chain.steps} == {("buyer",), ("payer",), ("country",)}
    assert chain.warnings == ()
    buyers_and_payers = shop.path("customers", "customers", via="sales/orders", measure=True)
    assert count(buyers_and_payers.sql) == buyers_and_payers.rows.rows_out == 8


def test_where_there_is_no_route_the_error_names_the_turned_down_join_that_would_give_one(shop, tmp_path):
    finder = JoinFinder(shutil.copytree(shop.store, tmp_path / "store"))
    island, country = Key("island", ("sand",)), Key("countries", ("country",))
    with Store(finder.store) as store:
        store.replace_near_misses([NearMiss(island, country, 0.3, 1.0, "Too unlikely.")])
    with pytest.raises(JoinsError, match=r"turned down island \(sand\) → countries \(country\).* 0.30"):
        finder.path("customers", "island")
    finder.reject_pattern(column="sand")
    with pytest.raises(JoinsError, match=r"that you know of\.$"):
        finder.path("customers", "island")


def test_several_tables_give_one_query_at_the_grain_of_the_first(shop):
    result = command(shop, "path", "lines", "suppliers", "customers", "--measure")
    assert count(result.stdout) == 16 and "Rows multiply" not in result.stderr
    assert "Rows out: 16, from 16 rows of sales/lines" in result.stderr
    assert command(shop, "path", "lines").exit_code == 2


@pytest.mark.parametrize("tables", [("lines", "countries"), ("countries", "products", "sales/orders")])
def test_each_other_route_says_how_to_take_it(shop, tables):
    chain = shop.path(*tables)
    assert any(set(way.tables) != {tables[0], *route(chain)} for way in chain.routes)
    for way in chain.routes:
        taken = shop.path(*tables, via=way.via)
        assert {step.join.id for step in taken.steps} == set(way.joins)


@pytest.mark.parametrize("tables", list(itertools.permutations(["customers", "suppliers", "countries"])))
def test_two_children_of_one_parent_are_named_whichever_comes_first(shop, tables):
    assert shop.path(*tables).warnings[0].startswith("Children of one parent")
    assert "only have countries in common" in shop.path(*tables).warnings[0]


def test_the_remedy_for_a_fan_out_covers_the_whole_branch(shop):
    first, second = shop.path("suppliers", "lines").warnings[0:3:2]
    assert "Aggregate products, joined with sales/lines, by supplier before the join" in first
    assert (
        "Aggregate sales/lines by product before the join, or if you only filter on it, use EXISTS" in second
    )


def test_the_table_whose_sums_are_right_is_named_if_there_is_one(shop):
    assert "No row of sales/lines is repeated" in " ".join(shop.path("customers", "suppliers").warnings)
    for tables in ("customers", "countries", "suppliers"), ("countries", "customers", "suppliers"):
        assert "is repeated" not in " ".join(shop.path(*tables).warnings)


def test_the_dialect_changes_no_warning(shop):
    assert (
        shop.path("lines", "customers", dialect="trino").warnings == shop.path("lines", "customers").warnings
    )


def test_left_joins_keep_the_rows_that_a_crosswalk_lacks(shop):
    inner, left = (
        shop.path("finance/orders", "countries", left=left, measure=True) for left in (False, True)
    )
    assert (count(inner.sql), count(left.sql)) == (inner.rows.rows_out, left.rows.rows_out) == (3, 4)
    assert left.warnings[0].startswith("Rows get nulls for suppliers: 25% of the rows of finance/orders")


@pytest.mark.parametrize("ends", [("finance/orders", "sales/orders"), ("sales/orders", "finance/orders")])
def test_a_fuzzy_join_goes_through_its_crosswalk_either_way(shop, ends):
    chain = shop.path(*ends)
    # One invoice of acme meets its 6 lines, and two of bolt meet its 10.
    assert count(chain.sql) == 6 + 2 * 10
    assert any("crosswalk" in warning for warning in chain.warnings)


def test_every_pair_of_joined_tables_has_a_query_that_runs(shop):
    tables = {key.table for join in shop.joins() for key in (join.left, join.right)}
    for start, end in itertools.combinations(sorted(tables), 2):
        chain = shop.path(start, end)
        assert len({start, *route(chain)}) == len(chain.steps) + 1
        assert count(chain.sql) > 0


def test_odd_names_and_canonical_keys(odd):
    result = command(odd, "path", ODD_PARENT, "codes")
    assert count(result.stdout) == 18
    assert "Warning: Rows multiply" in result.stderr
    assert len(json.loads(command(odd, "path", ODD_PARENT, "codes", "--format", "json").stdout)["steps"]) == 2


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        (("customers", "island"), "island has no joins"),
        (("lines", "sales/lines"), "Two names mean sales/lines"),
        (("orders", "customers"), "Did you mean finance/orders or sales/orders"),
    ],
)
def test_no_path(shop, ends, message):
    with pytest.raises(JoinsError, match=message):
        shop.path(*ends)
