import re

import duckdb
import jinja2
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins import JoinFinder, JoinsError
from datahub_joins.sql.aliases import plain_names
from tests.report.lakes import EXAMPLE, ODD_CHILD, ODD_LEFT, ODD_PARENT, command, count


def dbt_orphans(export):
    """Each test's rows that have no parent, and how many it allows. Jinja runs where dbt runs it."""
    (source,) = yaml.safe_load(export)["sources"]
    relations = {
        table["name"]: jinja2.Template(table["config"]["meta"]["external_location"]).render().format()
        for table in source["tables"]
        if "config" in table
    }
    for table in source["tables"]:
        for test in (entry["relationships"] for entry in table.get("data_tests", [])):
            enabled = jinja2.Template(test.get("config", {}).get("enabled", "True"))
            if enabled.render(target={"type": "duckdb"}) == "False":
                continue
            child, to, field = map(test["arguments"].get, ("column_name", "to", "field"))
            parent = jinja2.Template(f"{{{{ {to} }}}}").render(source=lambda _, name: relations[name])
            parents = f"(SELECT {jinja2.Template(field).render()} AS k FROM {parent})"
            children = f"(SELECT {child} AS k FROM {relations[table['name']]} WHERE {child} IS NOT NULL)"
            allowed = test.get("config", {}).get("error_if", ">0")
            yield count(f"FROM {children} ANTI JOIN {parents} USING (k)"), int(allowed[1:])


def test_a_composite_key_is_one_dbt_test_that_allows_just_the_measured_orphans(odd):
    assert sorted(dbt_orphans(odd.export("dbt"))) == [(0, 0), (0, 0), (2, 2)]
    assert "# No DuckDB test of calls (code) → codes (code)." in odd.export("dbt")


def test_a_fuzzy_join_gives_no_dbt_test_and_is_counted(shop):
    export = shop.export("dbt")
    assert list(dbt_orphans(export)) == [(0, 0)] * 7
    assert export.splitlines()[0].endswith("which have no test: 1.")


@pytest.mark.parametrize("lake", ["odd", "shop"])
def test_each_exported_query_gives_the_measured_rows(request, lake):
    finder = request.getfixturevalue(lake)
    statements = duckdb.extract_statements(command(finder, "export", "--format", "sql").stdout)
    wanted = [join.evidence.joined_rows for join in finder.joins() if join.left.table != "calls"]
    assert [count(s.query) for s in statements] == wanted


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pydbml")
def test_dbml_parses_to_the_same_joins(tmp_path):
    from pydbml import PyDBML

    finder = JoinFinder(tmp_path, semantic=False)
    finder.profile(EXAMPLE)
    finder.add("orders", "stores", ["region", "store_no"], ["region_code", "store_number"])
    finder.add("order_lines", "products", "sku", "sku")
    refs = [
        (ref.table1.name, [c.name for c in ref.col1], ref.type, ref.table2.name, [c.name for c in ref.col2])
        for ref in PyDBML(finder.export("dbml")).refs
    ]
    assert sorted(refs) == [
        ("sales/order_lines", ["sku"], ">", "ref/products", ["sku"]),
        ("sales/orders", ["region", "store_no"], ">", "ref/stores", ["region_code", "store_number"]),
    ]


def test_dbml_escapes_what_would_end_a_name(odd):
    export = odd.export("dbml")
    assert r'.("</script><b>x</b>\n-- {{ 7*6 }}", "say \"hi\" {#") > ' in export
    assert r'.("_[k]_ \\n {0} {% if %}", ' in export


def test_mermaid_spells_markup_as_character_codes(odd):
    labels = re.findall(r'"([^"]*)"', odd.export("mermaid"))
    assert not re.search(
        r"[<>\[\]{}*`%&#;\\\n]|direction TB",
        re.sub(r"#\d+;|\([^()]*% match\)|\([^()]*rest \d+%\)", "", "".join(labels)),
    )
    decoded = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels]
    assert {ODD_CHILD, ODD_PARENT} <= set(decoded)
    assert any(label.startswith(f"{ODD_LEFT[0]} = ") for label in decoded)


def test_mermaid_draws_cardinality_and_kind(shop):
    assert shop.export("mermaid", "finance/orders").splitlines() == [
        "erDiagram",
        '  t1["finance/orders"]',
        '  t2["suppliers"]',
        '  t1 }o..o| t2 : "vendor = supplier (50% equal, 25% guessed)"',
    ]


def test_filters(shop):
    assert shop.export("sql", min_confidence=0.9).count(";") == 7
    assert shop.export("sql", ["countries", "lines"]).count(";") == 4
    empty = command(shop, "export", "--format", "sql", "island")
    assert (empty.stdout, empty.stderr.splitlines()[-1]) == ("", "Warning: There is no join to export.")
    with pytest.raises(JoinsError, match="Choose from dbt, dbml, mermaid, ossie, ossie-flat, sql"):
        shop.export("csv")


def test_no_output_holds_a_cell_value_not_even_a_partition(odd, tmp_path):
    assert "PLANTED" in odd.joins("calls")[0].sql
    outputs = [odd.export(format) for format in ("dbt", "dbml", "mermaid", "ossie", "sql")]
    outputs.append(odd.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not any("planted" in output.lower() for output in outputs)


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.text("aA/_2 é", max_size=5), max_size=12))
def test_plain_names_are_plain_and_unique(tables):
    names = plain_names(tables)
    assert len(set(names.values())) == len(tables)
    assert all(re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in names.values())
