"""After random edits, a rescan and a night from an empty store give exactly the joins of a first run."""

import itertools
import random

import pytest
from msgspec.structs import replace

from datahub_joins import JoinFinder
from datahub_joins.catalog.state.catalog_records import JoinRecord
from datahub_joins.lake import TableReader
from tests.catalog.shop import write_children, write_csv
from tests.catalog.test_transformer import embeddings, sidecars  # noqa: F401
from tests.matching.lakes import write_panels


def rows_of(path):
    header, *rows = (line.split(",") for line in path.read_text(encoding="utf-8").splitlines())
    return header, rows


def drop_some_rows(rng, path):
    header, rows = rows_of(path)
    write_csv(path, header, [row for row in rows if rng.random() > rng.choice([0.01, 0.3])])


def repeat_some_rows(rng, path):
    header, rows = rows_of(path)
    write_csv(path, header, rows + rng.choices(rows, k=rng.choice([1, len(rows) // 3])))


def respell_a_column(rng, path):
    header, rows = rows_of(path)
    at, change = rng.randrange(2), rng.choice([str.lower, " {}".format, "{}x".format])
    write_csv(path, header, [[*row[:at], change(row[at]), *row[at + 1 :]] for row in rows])


def add_a_rival(rng, path):
    header, rows = rows_of(path)
    rival = path.with_stem(rng.choice(["clients", "legacy_accounts", f"{path.stem}_2024"]))
    write_csv(
        rival, [header[0], "remark"], [[row[0], f"note {rng.random()}"] for row in rows[rng.randrange(3) :]]
    )


def remove(rng, path):
    path.unlink()


EDITS = [drop_some_rows, repeat_some_rows, respell_a_column, add_a_rival, add_a_rival, remove]


def undated(join):
    return replace(join, evidence=replace(join.evidence, measured_at=None))


def nights(lake, seed, count):
    """Edits the lake before each night but the first."""
    rng = random.Random(seed)
    yield
    for _ in range(count):
        rng.choice(EDITS)(rng, rng.choice(sorted(lake.glob("*.csv"))))
        yield


@pytest.mark.parametrize("seed", range(4))
def test_a_rescan_equals_a_first_scan(site, seed):
    write_children(site.lake, 2)
    stores, seen = (site.folder / f"first{n}" for n in itertools.count()), set()
    for _ in nights(site.lake, seed, 6):
        again, first = (
            JoinFinder(store, semantic=False).scan(site.lake)
            for store in (site.folder / "kept", next(stores))
        )
        assert list(map(undated, again)) == list(map(undated, first))
        seen.add(tuple((join.id, join.match_rate) for join in first))
    assert len(seen) > 1


def catalog_view(site):
    joins = {join.id: replace(undated(join), published_at=0) for join in site.records(JoinRecord)}
    return (
        joins,
        {path.stem: site.entries(path.stem) for path in site.lake.glob("*.csv")},
        site.pages().keys(),
    )


@pytest.mark.parametrize(("seed", "fuzzy"), [(0, False), (1, False), (2, False), (3, True)])
def test_a_night_from_an_empty_store_equals_a_first_run(site, seed, fuzzy, request):
    write_children(site.lake, 2)
    settings = {"create_missing_tables": True, "allow_mass_retraction": True}
    if fuzzy:
        write_panels(site.lake)
        sidecar = request.getfixturevalue("sidecars")[0]
        settings |= {"transformers": embeddings(sidecar), "crosswalks": str(site.folder / "crosswalks")}
    empty, kinds = site.gms.snapshot(), set()
    for _ in nights(site.lake, seed, 4):
        site.ingest(**settings)
        nightly, catalog = catalog_view(site), site.gms.snapshot()
        site.gms.restore(empty)
        site.ingest(**settings)
        assert nightly == catalog_view(site)
        site.gms.restore(catalog)
        kinds |= {join.matching for join in nightly[0].values()}
    assert ("fuzzy" in kinds) == fuzzy


def test_a_night_reads_only_the_changed_table_and_its_candidate_partners(published, monkeypatch):
    opened, real = set(), TableReader.__init__
    monkeypatch.setattr(
        TableReader, "__init__", lambda self, t, *more: opened.add(t.name) or real(self, t, *more)
    )
    published.ingest()
    assert not opened and not published.gms.writes
    drop_some_rows(random.Random(1), published.lake / "products.csv")
    published.ingest()
    assert opened == {"products", "orders"}


def test_a_child_gets_no_second_parent_while_its_first_is_unreadable(published):
    header, rows = rows_of(published.lake / "customers.csv")
    write_csv(published.lake / "customer.csv", [header[0], "tier"], [[row[0], "gold"] for row in rows])
    (published.lake / "customers.csv").write_bytes(b"\x1f\x8b broken")
    published.ingest(create_missing_tables=True)
    assert [name for name in published.joins() if name.startswith("orders>customer")] == ["orders>customers"]


def test_a_parent_that_is_filtered_out_gives_way_to_the_next_best(published):
    header, rows = rows_of(published.lake / "customers.csv")
    write_csv(published.lake / "clients.csv", [header[0], "tier"], [[row[0], "gold"] for row in rows])
    published.ingest(create_missing_tables=True, table_pattern={"deny": ["customers"]})
    assert [name for name in published.joins() if name.startswith("orders>c")] == ["orders>clients"]


def test_a_recipe_that_discovers_again_takes_its_joins_back_from_backfill(published):
    first = catalog_view(published)
    published.ingest(discover=False)
    published.ingest()
    assert catalog_view(published) == first
