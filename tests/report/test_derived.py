"""Paths, exports and words for joins whose keys need a step."""

import json

import pytest

from datahub_joins.records.key_wording import side_in_words
from datahub_joins.records.specs import TRANSFORMS, Condition, Period
from tests.report.lakes import command, count, operand, side
from tests.report.test_exports import dbt_orphans


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (side("t", "region", "store"), "region, store"),
        (
            side("t", operand("id", "drop-prefix:{0}_", "unpad")),
            "id without the prefix {0}_ without leading zeros",
        ),
        (side("t", operand("lines", "items", "field:product", "field:id")), "each product.id in lines"),
        (side("t", operand("doc", "field:tags", "split:,")), "each item in doc.tags"),
        (side("t", operand("doc", "field:user")), "the field user of doc"),
        (side("t", "state", "county", "tract", glue=""), "state, county and tract put together"),
        (side("t", "about_id", condition=Condition("about", "Ticket")), "about_id where about is Ticket"),
        (side("t", "id", condition=Condition("until", None)), "id where until is null"),
        (side("t", "id", moment=operand("at", "day")), "id, as of the day of at"),
        (
            side("t", "id", period=Period(operand("since"), operand("until"), end_included=True)),
            "id, in the version valid from since through until",
        ),
    ],
)
def test_a_side_in_words(key, words):
    assert side_in_words(key) == words


@pytest.mark.parametrize("name", TRANSFORMS)
def test_every_transform_shows_in_the_words(name):
    assert "code" in side_in_words(side("t", operand("code", f"{name}:3"))) != "code"


def test_a_path_names_its_steps_and_warns_that_a_list_multiplies_rows(derived):
    result = command(derived, "path", "notes", "items")
    assert count(result.stdout) == 8
    assert [line for line in result.stderr.splitlines() if line[0].isdigit()] == [
        "1. notes (about_id where about is Cart) → carts (cart)",
        "2. carts (each item in skus) → items (sku)",
    ]
    assert derived.path("notes", "items").warnings == (
        "Rows drop out: only some rows take part in notes (about_id where about is Cart).",
        "Rows multiply: a row of carts comes once for each item in skus that matches. "
        "Sums over notes will be inflated. Divide them among the items, or if you only filter on items, use EXISTS.",
        "Rows drop out: 33% of the rows of carts have no key to items.",
    )


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("tables", [("notes", "items", "buyers"), ("items", "notes"), ("carts", "items")])
def test_a_path_through_lists_and_conditions_is_counted_as_it_runs(derived, tables, left):
    chain = derived.path(*tables, left=left, measure=True)
    assert (chain.rows.measured, chain.rows.rows_out) == (True, count(chain.sql))


def test_a_path_backward_through_a_list_returns_only_the_tables_columns(derived):
    sql = json.loads(command(derived, "path", "items", "buyers", "--format=json").stdout)["sql"]
    assert count(sql) == 8
    assert count(f"DESCRIBE {sql}") == 2 + 3 + 2


def test_dbt_tests_what_it_can_and_names_the_rest(derived):
    export = derived.export("dbt")
    assert sorted(dbt_orphans(export)) == [(0, 0), (1, 1)]
    assert export.startswith(
        "# Tests of references: 2.\n# No test of carts (each item in skus) → items (sku)."
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pydbml")
def test_no_diagram_claims_that_the_columns_are_equal(derived):
    from pydbml import PyDBML

    dbml = derived.export("dbml")
    assert PyDBML(dbml).refs == []
    assert "// No Ref, since the key needs a step: carts (each item in skus) → items (sku)\n" in dbml
    assert '"buyer without the prefix b#95; = buyer (' in derived.export("mermaid")
    assert "-- notes (about_id where about is Cart) → carts (cart)\n" in derived.export("sql")
