from pathlib import Path

import pytest

from datahub_joins.api import JoinFinder
from datahub_joins.budget import Budget
from datahub_joins.pipeline.changes import finish_scan
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace
from tests.matching.lakes import ALIKE, OURS, THEIRS, assert_sql_confirms, profiled, write, write_panels


@pytest.fixture
def scanned(tmp_path, tiny_encoder):
    def scan(name, encoder=tiny_encoder, **settings):
        with Store(tmp_path / name) as store:
            workspace, profiles = Workspace(store, **settings), profiled(store, tmp_path / "lake")
            finish_scan(workspace, profiles, (), find_joins(workspace, profiles, encoder=encoder))
        return JoinFinder(tmp_path / name)

    return scan


@pytest.mark.parametrize(
    "names, matched",
    [
        ([*OURS, *(f"Zone {word[::-1]} {n}" for word in ALIKE for n in ("one", "two", "six", "ten"))], 28),
        (THEIRS, len(THEIRS)),
    ],
    ids=["too few match for a suggestion", "an exact join would do"],
)
def test_an_accepted_join_keeps_its_crosswalk_up_to_date(scanned, tmp_path, names, matched):
    def write_sales(countries):
        rows = [(name, at + 0.5) for at, name in enumerate(countries * 3)]
        write(tmp_path / "lake/sales.csv", ["country", "amount"], rows)

    write(tmp_path / "lake/countries.csv", ["name", "area"], [(name, 1.25) for name in THEIRS])
    write_sales(OURS)
    (first,) = scanned("store").joins()
    scanned("store").accept(first)
    write_sales(names)
    (join,) = scanned("store").joins()
    assert (join.origin, join.matching, join.sql) == ("accepted", "fuzzy", first.sql)
    assert join.evidence.left_matched == 3 * matched
    assert_sql_confirms(join)
    assert [check.now.left_matched for check in scanned("store").check()] == [3 * matched]
    assert all(each.matching == "exact" for each in scanned("undecided").joins())


def test_a_scan_without_the_encoder_measures_an_accepted_join_through_its_crosswalk(scanned, tmp_path):
    write_panels(tmp_path / "lake")
    (first,) = (join for join in scanned("store").joins() if join.matching == "fuzzy")
    scanned("store").accept(first)
    write_panels(tmp_path / "lake", years=13)
    (join,) = (join for join in scanned("store", None).joins() if join.origin == "accepted")
    assert (join.sql, join.evidence.left_matched) == (first.sql, first.evidence.left_matched)
    assert join.evidence.left_rows > first.evidence.left_rows
    assert_sql_confirms(join)


def test_an_accepted_join_past_the_budget_is_not_read_and_keeps_its_crosswalk(scanned, tmp_path):
    write_panels(tmp_path / "lake")
    (first,) = (join for join in scanned("store").joins() if join.matching == "fuzzy")
    scanned("store").accept(first)
    write_panels(tmp_path / "lake", years=13)
    assert not any(join.measured for join in scanned("store", budget=Budget(run_bytes=10)).joins())
    assert Path(first.crosswalk).exists()
    (join,) = (join for join in scanned("store").joins() if join.origin == "accepted")
    assert (join.sql, join.measured) == (first.sql, True)


def test_a_file_carries_a_fuzzy_joins_level_to_a_new_store(scanned, tmp_path):
    lake, file = tmp_path / "lake", tmp_path / "decisions.yml"
    write_panels(lake)
    first = scanned("first")
    (join,) = (join for join in first.joins() if join.matching == "fuzzy")
    first.accept(join)
    file.write_text(scanned("first").export_decisions())
    second = scanned("second")
    assert [second.import_decisions(file) for _ in range(2)] == [1, 0]
    (check,) = second.check()
    assert check.status == "holds" and check.now.left_guessed == check.accepted.left_guessed > 0

    health = lake / "health.csv"
    health.write_text(health.read_text("utf-8").replace("\n200", "\n190"), "utf-8")
    assert [check.flaws for check in second.check()] == [("orphans",)]
