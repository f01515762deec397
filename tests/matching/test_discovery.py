import csv
import io
import random
import stat
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from datahub_joins.budget import Budget
from datahub_joins.errors import JoinsError
from datahub_joins.lake import filesystem
from datahub_joins.matching.name_lists import match_lists
from datahub_joins.matching.row_matcher import KeySet, RowMatcher
from datahub_joins.models.loading import Models
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.records.joins import Decision
from datahub_joins.records.specs import Key
from datahub_joins.store import Store
from datahub_joins.workspace import Workspace
from tests.lake.conftest import s3  # noqa: F401
from tests.matching.lakes import (
    ALIKE,
    OURS,
    RESPELLED,
    THEIRS,
    assert_sql_confirms,
    profiled,
    write,
    write_panels,
)


class Counting:
    def __init__(self, encoder, version=None):
        self.encoder, self.version, self.texts = encoder, version or encoder.version, []

    def embed(self, texts):
        self.texts += texts
        return self.encoder.embed(texts)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store") as store:
        yield store


@pytest.fixture
def lake(tmp_path):
    write_panels(tmp_path / "lake")
    return tmp_path / "lake"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cross'walks [1]"


@pytest.fixture
def scan(store, lake, folder, tiny_encoder):
    def run(encoder=tiny_encoder, store=store, profiles=None, groups=None, **settings):
        workspace = Workspace(store, **{"crosswalks": str(folder), **settings})
        found = find_joins(workspace, profiles or profiled(store, lake), encoder=encoder, groups=groups).joins
        return [join for join in found if join.matching == "fuzzy"]

    return run


def test_a_composite_key_in_two_spellings(scan, store, folder):
    (join,) = scan()
    assert {frozenset(pair) for pair in zip(join.left.columns, join.right.columns, strict=True)} == {
        frozenset({"country", "area"}),
        frozenset({"year", "period"}),
    }
    assert (join.relation, join.cardinality) in {("shared", "one-to-one"), ("reference", "one-to-one")}
    assert_sql_confirms(join)
    pairs = duckdb.sql(f"SELECT DISTINCT country, area FROM ({join.sql}) WHERE country <> area").fetchall()
    assert dict(pairs) == RESPELLED
    assert all(
        exact.evidence.shared_keys <= 12 * len(ALIKE)
        for exact in find_joins(Workspace(store), store.profiles()).joins
    )
    assert not any(name.lower() in repr(join).lower() for name in OURS)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_a_child_in_which_no_name_is_spelled_as_its_parent_has_it(scan, lake):
    for path in lake.iterdir():
        path.unlink()
    write(lake / "countries.csv", ["name", "size"], [(name, at + 0.5) for at, name in enumerate(ALIKE)])
    write(
        lake / "visits.csv",
        ["place", "cost"],
        [(f"{name} ({('the', 'all')[len(name) % 2]})", at + 0.25) for at, name in enumerate(ALIKE * 3)],
    )
    (join,) = scan()
    assert (join.left, join.right) == (Key("visits", ("place",)), Key("countries", ("name",)))
    assert (join.relation, join.cardinality, join.match_rate) == ("reference", "many-to-one", 1)
    assert_sql_confirms(join)


def test_things_that_only_look_alike_are_not_joins(scan, lake):
    rng = random.Random(0)
    given = [
        "Anna",
        "Anne",
        "Maria",
        "Mario",
        "John",
        "Joan",
        "Eric",
        "Erica",
        "Daniel",
        "Daniela",
        "Peter",
        "Petra",
        "Karl",
        "Carla",
        "Simon",
        "Simone",
    ]
    family = [
        "Smith",
        "Smyth",
        "Meyer",
        "Meier",
        "Jansen",
        "Jensen",
        "Brown",
        "Braun",
        "Miller",
        "Muller",
        "Clark",
        "Clarke",
        "Young",
        "Yang",
    ]
    people = rng.sample([f"{a} {b}" for a in given for b in family], 120)
    tables = {
        "staff": people[:60],
        "patients": people[60:],
        "invoices": [f"INV-{1000 + 2 * at}" for at in range(40)],
        "credits": [f"INV-{1001 + 2 * at}" for at in range(40)],
        "teams": [f"{country} {mascot}" for country, mascot in zip(ALIKE, given, strict=False)],
        "nations": ALIKE,
    }
    for path in lake.iterdir():
        path.unlink()
    for name, values in tables.items():
        write(lake / f"{name}.csv", ["name", "score"], [(value, rng.random()) for value in values])
    assert scan() == []


def test_a_join_counts_only_the_pairs_that_are_sure(scan, lake):
    for name, spellings in {"trade": [*OURS, "Prussia"], "health": [*THEIRS, "Russia"]}.items():
        write(
            lake / f"{name}.csv", ["country", name], [(each, at + 0.5) for at, each in enumerate(spellings)]
        )
    (join,) = scan()
    assert join.evidence.joined_rows == len(ALIKE) + len(RESPELLED)
    assert_sql_confirms(join)


def test_names_are_paired_as_a_third_table_lists_them(scan, lake):
    renamed = {"Burma": "Myanmar", "Holland": "Netherlands", "Ceylon": "Sri Lanka", "Persia": "Iran"}
    write(
        lake / "trade.csv",
        ["country", "exports"],
        [(c, at + 0.5) for at, c in enumerate([*ALIKE, *renamed] * 2)],
    )
    write(
        lake / "health.csv",
        ["area", "rate"],
        [(c, at + 0.25) for at, c in enumerate([*ALIKE, *renamed.values()])],
    )
    assert scan() == []
    write(lake / "names.csv", ["former", "present"], [*zip(ALIKE, ALIKE, strict=True), *renamed.items()])
    (join,) = (join for join in scan() if {join.left.table, join.right.table} == {"trade", "health"})
    pairs = duckdb.sql(f"SELECT DISTINCT country, area FROM ({join.sql}) WHERE country <> area").fetchall()
    assert dict(pairs) == renamed
    assert any("names lists both spellings" in reason for reason in join.evidence.reasons)


@pytest.mark.parametrize(("column", "joins"), [("name", 1), ("type_id", 0)])
def test_two_columns_of_ids_are_not_spellings_of_each_other(scan, lake, column, joins):
    doubled = [name[:3] + name[2:] if at % 2 else name for at, name in enumerate(ALIKE)]
    for table, names in {"trade": doubled, "health": ALIKE}.items():
        write(lake / f"{table}.csv", [column, table], [(name, at + 0.5) for at, name in enumerate(names)])
    assert len(scan()) == joins


def test_a_long_list_holds_something_like_any_few_names():
    rng = random.Random(0)
    words = [("".join(rng.choices("bcdfghklmnprstaeiou", k=9 + at % 3)),) for at in range(4000)]
    few = KeySet((f"{word}s",) for (word,) in words[:10])
    assert match_lists(few, KeySet(words[:40]), 0, RowMatcher(Models.load())).match_rate == 1
    assert match_lists(few, KeySet(words), 0, RowMatcher(Models.load())) is None


def test_a_join_on_codes_makes_one_on_names_needless(scan, lake):
    for name, spellings in {"trade": OURS[:28], "health": THEIRS[:28]}.items():
        rows = [(f"C{at:03}", country) for at, country in enumerate(spellings)]
        write(lake / f"{name}.csv", ["country_code", "country"], rows)
    assert scan() == []


def test_no_text_is_embedded_twice_by_one_model(scan, lake, store, tiny_encoder):
    encoder = Counting(tiny_encoder)
    first = scan(encoder)
    assert scan(encoder) == first
    write_panels(lake, years=13)
    assert scan(encoder)[0].evidence.joined_rows == 13 * (len(ALIKE) + len(RESPELLED))
    assert len(encoder.texts) == len(set(encoder.texts)) > 0
    other = Counting(tiny_encoder, "another")
    scan(other)
    assert other.texts


def test_a_lost_crosswalk_is_written_again(scan, folder):
    scan()
    next(folder.iterdir()).unlink()
    assert_sql_confirms(scan()[0])


@pytest.mark.parametrize("change", ["removed", "spelled alike", "rejected"])
def test_a_stale_crosswalk_goes_and_other_files_stay(scan, store, lake, folder, change):
    (join,) = scan()
    foreign = {folder / "notes.parquet", folder / f"crosswalk-{'a' * 12}-{'b' * 12}-{join.id}.parquet"}
    for path in foreign:
        path.touch()
    if change == "removed":
        (lake / "health.csv").unlink()
    elif change == "rejected":
        store.put_decisions([Decision(join.left, join.right, "rejected", 0)])
    else:
        (lake / "health.csv").write_bytes((lake / "trade.csv").read_bytes())
    left = scan()
    assert join.id not in [other.id for other in left]
    assert set(folder.iterdir()) == foreign | {Path(other.crosswalk) for other in left}


def test_a_table_that_is_left_out_keeps_its_crosswalks(scan, store):
    (join,) = scan()
    assert scan(profiles=store.profiles()[:1]) == []
    assert_sql_confirms(join)


def test_a_table_past_the_budget_is_not_read_and_keeps_its_crosswalk(scan, store, lake, folder, tiny_encoder):
    scan()
    write_panels(lake, years=13)
    assert scan(budget=Budget(run_bytes=10)) == []
    assert len(list(folder.iterdir())) == 1
    assert len(scan()) == 1


def test_tables_known_from_the_catalog_alone_are_read(scan, store, folder, tmp_path, tiny_encoder):
    (before,) = scan()
    with Store(tmp_path / "fresh") as fresh:
        (join,) = scan(store=fresh, profiles=store.profiles())
    assert (join.id, join.evidence.joined_rows) == (before.id, before.evidence.joined_rows)


def test_crosswalks_on_s3(scan, lake, s3):  # noqa: F811
    scan = partial(scan, access=s3.access, crosswalks=s3.bucket("walks") + "/joins/")
    (join,) = scan()
    files, path = filesystem(join.crosswalk, s3.access)
    assert join.crosswalk.startswith("s3://walks/joins/crosswalk-") and join.crosswalk in join.sql
    assert len(pq.read_table(io.BytesIO(files.cat_file(path)))) == join.evidence.shared_keys
    (lake / "health.csv").unlink()
    s3.denied.add("/walks")
    with pytest.raises(JoinsError, match=r"cannot be listed in s3://walks/joins: access is denied"):
        scan()
    s3.denied.clear()
    assert scan() == []
    assert not files.exists(path)


def test_two_years_of_one_table_are_not_joined(scan, lake):
    assert any(join.matching == "fuzzy" for join in scan())
    for year, path in enumerate(sorted(lake.rglob("*.csv")), 2023):
        _, *rows = path.read_text(encoding="utf-8").splitlines()
        width = len(next(csv.reader(rows)))
        header = ",".join(["country", "year", "figure", "extra"][:width])
        (lake / f"figures_{year}.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        path.unlink()
    assert scan() == []
