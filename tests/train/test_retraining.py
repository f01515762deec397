import dataclasses

import numpy as np
import pytest

from datahub_joins.discover.index.freyja import DISTANCES
from datahub_joins.models.loading import Models
from datahub_joins.records.specs import Key
from datahub_joins.store.model_shelf import ModelShelf
from datahub_joins.train.fitting import TrainingSet, fit
from datahub_joins.train.labels import write_labels
from datahub_joins.train.scoring import calibration_error
from datahub_joins.train.shipped.generated import write_generated_lake
from tests.lakes import run, run_json, write, write_shop

HEADER = "left_table,left_columns,right_table,right_columns\n"


def test_evaluate_counts_right_wrong_missed_and_set_aside(tmp_path, draw):
    write_shop(tmp_path / "lake", draw)
    labels = tmp_path / "labels.csv"
    labels.write_text(
        HEADER + "orders,customer_id,customers,id\norders,rating,products,id\nproducts,id,orders,rating\n"
    )
    result = run_json(tmp_path / "store", "evaluate", tmp_path / "lake", "--labels", labels)
    assert (result["precision"], result["recall"], result["f1"]) == (0.5, 0.5, 0.5)
    assert [len(result[name]) for name in ("right", "wrong", "missed", "set_aside")] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nx,y\n", "Its header must be left_table"),
        (HEADER + "orders,id|rating,products,id\n", "row 1: give both tables, and as many columns"),
        (HEADER + "orders,buyer,customers,id\n", "orders has no column buyer"),
    ],
)
def test_a_bad_labels_file_names_its_fault(tmp_path, draw, content, message):
    write_shop(tmp_path / "lake", draw)
    (tmp_path / "labels.csv").write_text(content)
    assert (
        message
        in run(
            tmp_path / "s", "evaluate", tmp_path / "lake", "--labels", tmp_path / "labels.csv", status=1
        ).stderr
    )


def test_calibration_error_weighs_its_bins():
    assert calibration_error([0.95, 0.95, 0.55, 0.55], [True, True, True, False]) == pytest.approx(0.05)


def test_the_ranker_learns_a_house_rule_and_can_forget_it(tmp_path, draw):
    """In this lake a `legacy_` column is stale, whatever its name and values suggest."""
    labels, orders = [], write_shop(tmp_path / "lake", draw)
    for table in "orders quotes refunds reviews wishes loans gifts repairs samples".split():
        own = {
            name: draw.sample(list(values), 500) for name, values in orders.items() if name.endswith("_id")
        }
        own |= {f"{table}_{name}": [draw.random() for _ in range(500)] for name in "abcd"}
        write(tmp_path / "lake", table, own | {"legacy_customer_id": draw.choices(range(1, 61), k=500)})
        labels += [
            (Key(table, (f"{thing}_id",)), Key(f"{thing}s", ("id",))) for thing in ("customer", "product")
        ]
    write_labels(tmp_path / "labels.csv", labels)
    store, option = tmp_path / "store", ("--labels", tmp_path / "labels.csv")
    before = run_json(store, "evaluate", tmp_path / "lake", *option)["f1"]
    assert "The new model is in" in run(store, "retrain", "ranker", *option).stdout
    assert run_json(store, "evaluate", *option)["f1"] == 1 > before
    assert "the old one stays" in run(store, "retrain", "ranker", *option).stdout
    assert "shipped ranker model is in use again" in run(store, "retrain", "ranker", "--rollback").stdout
    assert run_json(store, "evaluate", *option)["f1"] == before


def test_accepting_one_join_of_a_table_does_not_unlearn_its_others(tmp_path, draw):
    orders, tables = write_shop(tmp_path / "lake", draw), "quotes refunds reviews wishes loans gifts".split()
    for table in tables:
        own = {name: draw.sample(list(orders[name]), 500) for name in ("customer_id", "product_id")}
        write(tmp_path / "lake", table, own | {f"{table}_{n}": draw.sample(range(9**9), 500) for n in "abcd"})
    store = tmp_path / "store"
    run(store, "scan", tmp_path / "lake", "--no-semantic")
    before = run_json(store, "joins")
    run(
        store, "review", "accept", "--local", *(j["id"] for j in before if j["right"]["table"] == "customers")
    )
    assert "reject wrong suggestions" in run(store, "retrain", "ranker").stdout
    run(store, "scan", tmp_path / "lake", "--no-semantic")
    assert {join["id"] for join in run_json(store, "joins")} == {join["id"] for join in before}


def test_retraining_without_enough_labels_says_so(tmp_path, draw):
    write_shop(tmp_path / "lake", draw)
    run(tmp_path / "store", "profile", tmp_path / "lake")
    assert (
        "at least 3 different child tables" in run(tmp_path / "store", "retrain", "ranker", status=1).stderr
    )


def test_freyja_labels_itself_and_replaces_only_a_worse_model(tmp_path):
    for seed in range(1000, 1003):
        write_generated_lake(tmp_path / f"lake/db{seed}", seed)
    store, shelf = tmp_path / "store", ModelShelf(str(tmp_path / "store/models"))
    run(store, "profile", tmp_path / "lake")
    noise = np.random.default_rng(0).random((len(DISTANCES) + 1, 200))
    poor = fit("freyja", TrainingSet(dict(zip(DISTANCES, noise[1:], strict=True)), noise[0], np.ones(200)))
    shelf.install("freyja.txt", poor.content())
    assert "The new model is in" in run(store, "retrain", "freyja").stdout
    retrained = Models.load(shelf)
    assert retrained.freyja.trees.count("\nTree=") == 50
    assert "the old one stays" in run(store, "retrain", "freyja").stdout
    run(store, "retrain", "freyja", "--rollback")
    assert Models.load(shelf) == dataclasses.replace(retrained, freyja=poor)
