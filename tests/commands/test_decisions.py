"""`review list`, patterns, and decisions as a file."""

import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datahub_joins import JoinFinder, JoinsError, Key
from datahub_joins.pipeline.decision_files import decisions_text, read_decisions
from datahub_joins.pipeline.typed_joins import typed_join
from datahub_joins.records.joins import Decision
from datahub_joins.sql.quoting import quote_name
from tests.lakes import run, run_json, write, write_shop


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    write_shop(folder / "lake/shop", random.Random(1))
    run(folder / "store", "scan", folder / "lake", "--no-semantic")
    return folder


@pytest.fixture
def store(scanned, tmp_path):
    return shutil.copytree(scanned / "store", tmp_path / "store")


def review(store, *arguments, status=0):
    return run(store, "review", *arguments, "--local", status=status)


def ids(store):
    return {join["left"]["columns"][0]: join["id"] for join in run_json(store, "joins")}


def test_a_pattern_rejects_later_suggestions_until_it_is_lifted(scanned, store, tmp_path):
    lake, before = shutil.copytree(scanned / "lake", tmp_path / "lake"), ids(store)
    assert "fits 1 suggestion today" in review(store, "reject", "--column", "CUST*", "--dry-run").stdout
    assert ids(store) == before
    review(store, "reject", "--column", "CUST*")
    assert list(ids(store)) == ["product_id"]
    write(lake / "shop", "calls", {"customer_id": [n % 60 + 1 for n in range(300)], "note": range(300)})
    run(store, "scan", lake, "--no-semantic")
    assert list(ids(store)) == ["product_id"]
    assert "The pattern * (CUST*) ↔ * rejects" in run(store, "explain", "calls", "customers").stdout
    (pattern,) = JoinFinder(store).decisions()
    review(store, "accept", pattern.id)
    run(store, "scan", lake, "--no-semantic")
    assert len(run_json(store, "joins")) == 3 and not JoinFinder(store).decisions()


def test_an_accepted_join_is_an_exception_to_a_pattern(store):
    review(store, "accept", ids(store)["product_id"])
    JoinFinder(store).reject_pattern(table="shop", to="shop/ord*")
    assert list(ids(store)) == ["product_id"]
    first, second = review(store, "list").stdout.splitlines()
    assert "accepted" in first and "(product_id)" in first and "every join like shop (*)" in second


@pytest.mark.parametrize("arguments, status", [((), 2), (("ab", "--to", "x"), 2), (("--table", "*"), 1)])
def test_a_pattern_must_say_something(store, arguments, status):
    assert "pattern" in review(store, "reject", *arguments, status=status).stderr
    assert len(ids(store)) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_carries_decisions_to_another_store(scanned, store, tmp_path, encoding):
    review(store, "reject", ids(store)["customer_id"])
    review(store, "reject", "--table", "café")
    JoinFinder(store).add("orders", "products", "customer_id", "id", left_steps="drop-prefix:1")
    text, file = review(store, "export").stdout, tmp_path / "decisions.yml"
    file.write_text(text, encoding, newline="\r\n")
    other = shutil.copytree(scanned / "store", tmp_path / "other")
    assert review(other, "import", file).stdout == "3 new decisions recorded.\n"
    dated = JoinFinder(other).decisions()
    assert JoinFinder(other).import_decisions(file) == 0 and JoinFinder(other).decisions() == dated
    assert JoinFinder(other).export_decisions() == text and ids(other) == ids(store)


def test_the_files_levels_let_a_new_store_see_that_a_join_broke(scanned, store, tmp_path):
    review(store, "accept", ids(store)["customer_id"])
    (tmp_path / "decisions.yml").write_text(review(store, "export").stdout)
    lake = shutil.copytree(scanned / "lake", tmp_path / "lake")
    for fresh, status in ((tmp_path / "whole", 0), (tmp_path / "broken", 1)):
        run(fresh, "scan", lake, "--no-semantic")
        review(fresh, "import", tmp_path / "decisions.yml")
        run(fresh, "check", status=status)
        lines = (lake / "shop/customers.csv").read_text().splitlines(keepends=True)
        (lake / "shop/customers.csv").write_text("".join(lines[:40]))


ENTRY = "- {left: orders, left_on: [product_id], right: products, right_on: [id]}\n"
LEVEL = "{left_rows: 1, left_matched: 2, right_rows: 1, right_matched: 1, joined_rows: 2}"


@pytest.mark.parametrize(
    "text, message",
    [
        (f"rejected:\n{ENTRY}accepted:\n{ENTRY}", "both accepts and rejects"),
        (f"rejected:\n{ENTRY}rejected:\n{ENTRY}", "given twice"),
        (f"rejected:\n{ENTRY}acepted: []", "unknown field `acepted`"),
        (f"rejected:\n{ENTRY.replace('[id]', '[no]')}", "in quotes"),
        (f"rejected:\n{ENTRY.replace('}', ', left_steps: [upper]}')}", "no step upper"),
        (f"accepted:\n{ENTRY[:-2]}, level: {LEVEL}}}", "more matched rows than rows"),
        (f"<<<<<<< HEAD\nrejected:\n{ENTRY}", "line 2"),
    ],
)
def test_a_faulty_file_changes_nothing(store, tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(JoinsError, match=message):
        JoinFinder(store).import_decisions(tmp_path / "file")
    assert not JoinFinder(store).decisions()


def test_an_emptied_heading_and_an_anchor_are_read(store, tmp_path):
    other = "- {<<: *first, left_on: [customer_id], right: customers}"
    (tmp_path / "file").write_text(f"accepted:\nrejected:\n- &first {ENTRY[2:]}{other}")
    assert JoinFinder(store).import_decisions(tmp_path / "file") == 2 and not ids(store)


def test_a_decision_on_a_table_that_is_gone_is_skipped(store, tmp_path):
    (tmp_path / "file").write_text(f"rejected:\n{ENTRY.replace('orders', 'gone')}{ENTRY}")
    assert "no table gone" in review(store, "import", tmp_path / "file").stderr
    assert list(ids(store)) == ["customer_id"]


NAMES = st.text('a:="# é-', min_size=1, max_size=4) | st.sampled_from(["no", "2024", "null", "pad"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(NAMES, min_size=6, max_size=6, unique=True), st.booleans(), st.booleans())
def test_any_join_survives_the_file(tmp_path_factory, names, glued, versioned):
    a, b, c, d, e, f = names
    spec = typed_join(
        Key(a, (a, b)),
        Key(b, (c,) if glued else (c, d)),
        left_steps=[f"{quote_name(b)}=drop-prefix:{e}", f"{quote_name(a)}=pad:3"],
        right_where=(e, f if glued else None),
        glue=f if glued else None,
        **({"at": c, "valid_from": a, "valid_to": b} if versioned else {}),
    )
    file = tmp_path_factory.getbasetemp() / "any.yml"
    file.write_text(decisions_text([Decision.on(spec, "accepted", 1)], [], {}, pytest.fail), "utf-8")
    assert read_decisions(file) == ([(spec, "accepted", None, False)], [])
