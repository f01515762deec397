import duckdb
import pytest
import sqlglot
import yaml

from datahub_joins import JoinFinder
from tests.report.lakes import command, count, finder_of, write


def model_of(finder, **options):
    document = yaml.safe_load(finder.export("ossie", **options))
    assert (list(document), document["version"]) == (["version", "semantic_model"], "0.2.0.dev0")
    (model,) = document["semantic_model"]
    return model


def joined_rows(model):
    """What a tool gets that takes each relationship for plain equality."""
    sources = {dataset["name"]: dataset["source"] for dataset in model["datasets"]}
    for each in model["relationships"]:
        pairs = zip(each["from_columns"], each["to_columns"], strict=True)
        equal = " AND ".join(f"a.{ours} = b.{theirs}" for ours, theirs in pairs)
        yield count(f"FROM ({sources[each['from']]}) a JOIN ({sources[each['to']]}) b ON {equal}")


@pytest.mark.parametrize(("lake", "plain"), [("odd", 3), ("shop", 6), ("derived", 0)])
def test_only_a_plain_foreign_key_is_a_relationship_and_the_rest_are_described(request, lake, plain):
    finder = request.getfixturevalue(lake)
    model = model_of(finder)
    by_id = {join.id[:8]: join for join in finder.joins()}
    exported = [by_id[each["name"][-8:]] for each in model["relationships"]]
    assert len(exported) == plain
    model["relationships"] = [
        each for each in model["relationships"] if each["from"] != "calls"
    ]  # It has no SQL.
    assert list(joined_rows(model)) == [j.evidence.joined_rows for j in exported if j.left.table != "calls"]
    described = "".join(each.get("ai_context", {}).get("instructions", "") for each in model["datasets"])
    assert described.count("but no relationship") == len(by_id) - plain


@pytest.mark.parametrize("dialect", [None, "snowflake", "bigquery", "trino"])
def test_relationships_lead_from_fields_to_a_unique_key(odd, dialect):
    model = model_of(odd, dialect=dialect)
    datasets = {dataset["name"]: dataset for dataset in model["datasets"]}
    for each in model["relationships"]:
        assert each["to_columns"] in datasets[each["to"]]["unique_keys"]
        for end in ("from", "to"):
            assert set(each[f"{end}_columns"]) <= {field["name"] for field in datasets[each[end]]["fields"]}
    for field in (field for dataset in datasets.values() for field in dataset["fields"]):
        (expression,) = field["expression"]["dialects"]
        grammar = {"ANSI_SQL": None, "SNOWFLAKE": "snowflake", "BIGQUERY": "bigquery"}[expression["dialect"]]
        assert isinstance(sqlglot.parse_one(expression["expression"], read=grammar), sqlglot.exp.Column)


def test_a_parent_with_duplicates_gives_no_relationship(tmp_path):
    write(tmp_path / "lake", "visits", ["visit", "page"], [(n, f"p{n % 40}") for n in range(90)])
    write(tmp_path / "lake", "pages", ["page", "size"], [(f"p{n % 40}", n) for n in range(41)])
    assert model_of(finder_of(tmp_path, [("visits", "pages", "page", "page")]))["relationships"] == []


def test_a_table_of_a_database_keeps_its_schema_in_ossie_and_in_dbt(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.sql('CREATE SCHEMA crm; CREATE TABLE crm."Buyers" AS SELECT range AS id FROM range(9)')
        db.sql("CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT range % 9 AS buyer FROM range(30)")
    finder = JoinFinder(tmp_path / "store", semantic=False)
    finder.profile(tmp_path / "shop.duckdb")
    finder.add("orders", "buyers", "buyer", "id")
    buyers, orders = model_of(finder)["datasets"]
    assert (buyers["source"], orders["source"]) == ('crm."Buyers"', "sales.orders")
    assert buyers["fields"][0]["datatype"] == "Integer"
    crm, sales = yaml.safe_load(finder.export("dbt"))["sources"]
    assert (crm["schema"], crm["tables"][0]["identifier"], sales["schema"]) == ("crm", "Buyers", "sales")
    (test,) = sales["tables"][0]["data_tests"]
    assert test["relationships"]["arguments"]["to"] == "source('lake_crm', 'buyers')"


def test_the_flat_form_is_the_same_model_at_the_root(shop):
    assert yaml.safe_load(shop.export("ossie-flat")) == {"version": "0.2.0.dev0", **model_of(shop)}


def test_a_model_without_datasets_is_refused(shop):
    result = command(shop, "export", "--format", "ossie", "island")
    assert (result.exit_code, result.stdout) == (1, "")
