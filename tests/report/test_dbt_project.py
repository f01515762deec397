"""The dbt export beside a project's own models. tests/sql/test_dbt.py runs it in dbt itself."""

import json

import pytest
import yaml

from tests.report.lakes import command


def node(kind, name, schema="main", **more):
    file = f"models/{name}.sql"
    defaults = {"schema": schema, "package_name": "shop", "original_file_path": file}
    return {"resource_type": kind, "name": name} | defaults | more


def export(finder, folder, *nodes):
    manifest = {"metadata": {"project_name": "shop"}, "nodes": dict(enumerate(nodes))}
    (folder / "built").mkdir(exist_ok=True)
    (folder / "dbt_project.yml").write_text("target-path: built")
    (folder / "built/manifest.json").write_text(json.dumps(manifest))
    return command(finder, "export", "--format", "dbt", "--dbt-project", str(folder), "products")


def targets(entries):
    return {
        entry["name"]: {test["relationships"]["arguments"]["to"] for test in entry.get("data_tests", ())}
        for entry in entries
    }


def test_tests_refer_to_the_projects_own_tables_and_the_rest_stay_sources(shop, tmp_path):
    nodes = node("model", "products"), node("seed", "raw_suppliers", alias="suppliers")
    document = yaml.safe_load(export(shop, tmp_path, *nodes).stdout)
    assert targets(document["models"]) == {"products": {"ref('raw_suppliers')"}}
    assert targets(document["sources"][0]["tables"]) == {"lines": {"ref('products')"}}


@pytest.mark.parametrize(
    ("others", "target"),
    [
        ([node("source", "suppliers", "raw", source_name="erp")], "source('erp', 'suppliers')"),
        ([node("seed", "suppliers", package_name="erp")], "ref('erp', 'suppliers')"),
        ([node("model", "vendors", "other", alias="suppliers")], "source('lake', 'suppliers')"),
        ([node("source", "x", identifier="other", source_name="erp")], "ref('suppliers', v=2)"),
    ],
)
def test_of_several_with_a_tables_name_the_origin_is_the_table(shop, tmp_path, others, target):
    nodes = node("model", "products"), node("model", "suppliers", version=2), *others
    assert targets(yaml.safe_load(export(shop, tmp_path, *nodes).stdout)["models"]) == {"products": {target}}


def test_a_model_that_is_described_gets_no_second_entry(shop, tmp_path):
    result = export(shop, tmp_path, node("model", "products", patch_path="shop://models/schema.yml"))
    assert "models" not in yaml.safe_load(result.stdout)
    pasted = result.stdout.partition("# For the model products in models/schema.yml:\n")[2]
    entry = {"name": "products"} | yaml.safe_load(pasted.replace("#   ", ""))
    assert targets([entry]) == {"products": {"source('lake', 'suppliers')"}}
    assert "to be moved" in result.stderr


def test_an_earlier_export_is_replaced_and_a_test_of_the_project_is_not_repeated(shop, tmp_path):
    products, suppliers = node("model", "products"), node("model", "suppliers")
    first = export(shop, tmp_path, products, suppliers).stdout
    name = yaml.safe_load(first)["models"][0]["data_tests"][0]["relationships"]["name"]
    ours = node("test", name, original_file_path="models/joins.yml")
    patched = products | {"patch_path": "shop://models/joins.yml"}
    assert export(shop, tmp_path, patched, suppliers, ours).stdout == first

    arguments = {"model": "{{ get_where_subquery(ref('products')) }}", "to": "ref('suppliers')"}
    arguments |= {"column_name": "SUPPLIER", "field": "supplier"}
    theirs = node("test", "relationships_1", test_metadata={"name": "relationships", "kwargs": arguments})
    for nodes in ([products, theirs], [patched | {"description": "Ours."}, ours]):
        result = export(shop, tmp_path, suppliers, *nodes)
        assert "The project already tests products" in result.stdout
        assert name not in result.stdout


def test_what_is_no_parsed_project_gets_a_clear_error(shop, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    for path, advice in (
        (tmp_path, "after running `dbt parse`"),
        (tmp_path / "dbt_project.yml", "not a dbt"),
    ):
        result = command(shop, "export", "--format", "dbt", "--dbt-project", str(path))
        assert (result.exit_code, advice in result.stderr) == (1, True)
    assert command(shop, "export", "--format", "sql", "--dbt-project", str(tmp_path)).exit_code == 2
    assert "No model, seed or source" in export(shop, tmp_path, node("model", "other")).stderr
