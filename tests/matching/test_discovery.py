import csv
import io
import random
import stat
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from datahub_joins.budget import Resources
from datahub_joins.discover.fuzzy_joins import fuzzy_joins
from datahub_joins.discover.index.key_vectors import embed_tables
from datahub_joins.errors import JoinsError
from datahub_joins.lake import filesystem
from datahub_joins.matching.list_fit import worthwhile_fit
from datahub_joins.matching.row_matcher import KeySet, RowMatcher
from datahub_joins.pipeline.finding import find_joins
from datahub_joins.records.joins import Decision, Key
from datahub_joins.store import Store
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
    def run(encoder=tiny_encoder, store=store, **options):
        found = find_joins(store, profiled(store, lake), encoder=encoder, crosswalks=str(folder), **options)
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
    assert all(exact.evidence.shared_keys <= 12 * len(ALIKE) for exact in find_joins(store, store.profiles()))
    assert not any(name.lower() in repr(join).lower() for name in OURS)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_a_child_in_which_no_name_is_spelled_as_its_parent_has_it(scan, lake):
    for path in lake.iterdir():
        path.unlink()
    write(lake / "countries.csv", ["name", "size"], [(name, at + 0.5) for at, name in enumerate(ALIKE)])
    write(
        lake / "visits.csv",
        ["place", "cost"],
        [(f"{name} (the)", at + 0.25) for at, name in enumerate(ALIKE * 3)],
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


def test_a_long_list_holds_something_like_any_few_names():
    rng = random.Random(0)
    words = [("".join(rng.choices("bcdfghklmnprstaeiou", k=9 + at % 3)),) for at in range(4000)]
    few = KeySet((f"{word}s",) for (word,) in words[:10])
    assert worthwhile_fit(few, KeySet(words[:40]), 0, RowMatcher()).match_rate == 1
    assert worthwhile_fit(few, KeySet(words), 0, RowMatcher()) is None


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
    assert {vectors.model for vectors in embed_tables(store, store.profiles(), other).values()} == {"another"}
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


def test_pairs_that_were_not_looked_at_keep_their_crosswalks(scan, store, folder, tiny_encoder):
    (join,) = scan()
    assert scan(only_pairs=lambda left, right: False) == []
    assert fuzzy_joins(store, store.profiles()[:1], [], tiny_encoder, crosswalks=str(folder)) == []
    assert_sql_confirms(join)


def test_a_table_past_the_budget_is_not_read_and_keeps_its_crosswalk(scan, store, lake, folder, tiny_encoder):
    scan()
    write_panels(lake, years=13)
    profiles, options = profiled(store, lake), {"crosswalks": str(folder)}
    assert fuzzy_joins(store, profiles, [], tiny_encoder, resources=Resources(run_bytes=10), **options) == []
    assert len(list(folder.iterdir())) == 1
    assert len(fuzzy_joins(store, profiles, [], tiny_encoder, **options)) == 1


def test_tables_known_from_the_catalog_alone_are_read(scan, store, folder, tmp_path, tiny_encoder):
    (before,) = scan()
    with Store(tmp_path / "fresh") as fresh:
        fresh.put("vectors", store.get("vectors"))
        (join,) = fuzzy_joins(fresh, store.profiles(), [], tiny_encoder, crosswalks=str(folder))
    assert (join.id, join.evidence.joined_rows) == (before.id, before.evidence.joined_rows)


def test_crosswalks_on_s3(store, lake, tiny_encoder, s3):  # noqa: F811
    def scan():
        return fuzzy_joins(
            store, profiled(store, lake), [], tiny_encoder, access=s3.access, crosswalks=location
        )

    location = s3.bucket("walks") + "/joins/"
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
