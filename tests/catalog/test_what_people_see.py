"""One lake with each thing that could mislead a reader of DataHub, published once."""

import random
import re
from urllib.parse import unquote

import duckdb
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from datahub_joins.catalog.publish import wording
from datahub_joins.catalog.publish.definitions import JOINS_PROPERTY, TABLES_PROPERTY, TAGS
from datahub_joins.catalog.publish.pages import page_urn, within_cap
from datahub_joins.catalog.publish.properties import table_values
from datahub_joins.catalog.state.catalog_records import JoinRecord
from tests.catalog.gms import TOKEN, Gms
from tests.catalog.shop import SECRET, Site, customer_id, write_children, write_csv, write_shop

SIDEBAR_WIDTH = 40


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    site, rng = Site(tmp_path_factory.mktemp("seen"), Gms()), random.Random(0)
    write_shop(site.lake)
    write_children(site.lake, 11)
    coupons = [f"CP-{n * 37:04}" for n in range(50)]
    write_csv(
        site.lake / "coupons.csv", ["coupon_code", "discount"], [(c, f"{rng.random():.2f}") for c in coupons]
    )
    purchases = [(f"PU{n:05}", "" if n % 10 else rng.choice(coupons)) for n in range(2000)]
    write_csv(site.lake / "purchases.csv", ["purchase_id", "coupon_code"], purchases)
    staff = [(f"EM-{n:03}", f"EM-{n % 12 * 7:03}") for n in range(120)]
    write_csv(site.lake / "employees.csv", ["employee_id", "manager_employee_id"], staff)
    gifts = [(f"GI{n:04}", customer_id(rng.randrange(6)), customer_id(rng.randrange(60))) for n in range(200)]
    write_csv(site.lake / "gifts.csv", ["gift_id", "from_customer_id", "to_customer_id"], gifts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATAHUB_GMS_URL", site.gms.url)
        patch.setenv("DATAHUB_GMS_TOKEN", TOKEN)
        patch.setenv("DATAHUB_JOINS_SECRET", SECRET)
        site.catalog_tables()
        site.ingest(store=site.folder / "store")
    yield site
    site.gms.close()
    assert site.gms.refused == []


def read(markdown):
    """The lines that a reader sees, and the targets of the links."""
    tokens = [child for token in MarkdownIt().parse(markdown) for child in [*(token.children or ()), token]]
    text = "".join("\n" if t.type in ("softbreak", "inline") else t.content for t in tokens)
    return text.splitlines(), [unquote(t.attrs["href"]) for t in tokens if t.type == "link_open"]


def page_of(site, name):
    return site.pages()[page_urn(site.joins()[name])]


def test_rows_without_a_key_are_stated_and_the_sql_keeps_them(seen):
    page, (entry,) = page_of(seen, "purchases>coupons"), seen.entries("purchases")
    lines, _ = read(page["datasetProperties"]["description"])
    assert read(entry)[0][1] == "90% have no key; 100% of the rest match · many-to-one"
    assert lines[0].endswith(": 90% have no key; 100% of the rest match.")
    assert "Rows of purchases: 200 of 200 matched; 1,800 more have no key" in lines
    assert "The SQL is a left join, which keeps every row of purchases." in lines
    assert page["browsePathsV2"]["path"] == [{"id": "90% no key, rest 100%"}]
    assert page["viewProperties"]["viewLogic"] in page["datasetProperties"]["description"]
    assert len(duckdb.sql(page["viewProperties"]["viewLogic"]).fetchall()) == 2000


def test_a_self_join_tells_its_sides_apart(seen):
    lines, _ = read(page_of(seen, "employees>employees")["datasetProperties"]["description"])
    assert "Rows of employees (manager_employee_id): 120 of 120 matched" in lines
    assert "Rows of employees (employee_id): 12 of 120 referenced" in lines


def test_two_tables_of_one_name_are_told_apart(seen):
    join = seen.joins()["orders>customers"]
    labels = [
        label for label, _ in wording.words(replace(join, left=replace(join.left, name="customers"))).figures
    ]
    assert labels[:2] == [f"Rows of customers (customer_id), on the {side}" for side in ("left", "right")]


def test_a_fuzzy_join_shows_its_guesses_at_first_sight(seen):
    exact = seen.joins()["orders>products"]
    figures = replace(exact.evidence, left_matched=288, joined_rows=288, left_guessed=120)
    join = replace(exact, matching="fuzzy", evidence=figures, crosswalk="crosswalk.parquet")
    child, parent = (read(wording.entry(join, end.table, None))[0] for end in (join.left, join.right))
    assert child == [
        "fuzzily matches products",
        "56% of rows equal, 40% guessed · many-to-one",
        "product_sku ≈ sku",
    ]
    assert parent[0] == "fuzzily matched by orders" and parent[1].startswith(
        "56% of its rows equal, 40% guessed"
    )
    assert read(wording.documentation(join))[0][0].endswith(
        "product_sku ≈ sku: 56% of rows equal, 40% guessed."
    )
    assert wording.badge(join) == "56% equal, 40% guessed"


def test_a_parent_is_referenced_and_covered(seen):
    (join,) = (j for j in seen.records(JoinRecord) if j.left.key.columns == ("from_customer_id",))
    assert read(wording.entry(join, seen.urn("customers"), None))[0] == [
        "referenced by gifts",
        "covers 10% of this table · one-to-many",
        "customer_id = from_customer_id",
    ]


def test_an_entry_has_a_line_for_each_pair_and_no_link_that_could_wrap_alone(seen):
    join = seen.joins()["orders>stores"]
    lines, links = read(next(entry for entry in seen.entries("orders") if "[stores]" in entry))
    assert lines[:2] == ["references stores", "100% of rows match · many-to-one"]
    assert sorted(lines[2:]) == ["region = region", "store_no = store_no"]
    assert max(map(len, lines)) <= SIDEBAR_WIDTH
    assert links == [f"dataset/{seen.urn('stores')}", f"dataset/{page_urn(join)}/Documentation"]


def test_doubt_is_marked_until_someone_accepts_the_join(seen):
    join = replace(seen.joins()["orders>products"], confidence=0.55)
    assert read(wording.entry(join, join.left.table, None))[0][0] == "references products · doubtful"
    assert read(wording.documentation(join))[0][1].startswith("This join is doubtful (confidence 0.55)")
    assert wording.badge(join) == "doubtful, 100% match"
    assert "doubtful" not in wording.documentation(replace(join, origin="accepted"))


def test_a_join_past_the_cap_is_rejected_on_its_page(published):
    published.ingest(max_drawn_joins=1)
    links = [read(entry)[1][1] for entry in published.entries("orders")]
    pages = [link.removeprefix("dataset/").removesuffix("/Documentation") for link in links]
    assert [len(published.pages()[page]["upstreamLineage"]["upstreams"]) for page in pages] == [2, 0, 0]
    assert len(published.live("urn:li:query:")) == 1
    published.gms.put(pages[2], "globalTags", {"tags": [{"tag": TAGS["rejected"]}]})
    published.ingest(max_drawn_joins=1)
    assert set(published.pages()) == set(pages[:2])
    published.ingest(max_drawn_joins=0)
    assert not published.pages() and [len(read(entry)[1]) for entry in published.entries("orders")] == [1, 1]


def test_the_documentation_has_a_sentence_the_reasons_the_sql_and_then_the_figures(seen):
    description = page_of(seen, "orders>products")["datasetProperties"]["description"]
    blocks = [
        t.type for t in MarkdownIt().enable("table").parse(description) if t.level == 0 and t.nesting >= 0
    ]
    assert blocks == ["paragraph_open", "bullet_list_open", "fence", "bullet_list_open", "paragraph_open"]
    assert read(description)[0][0] == "orders references products on product_sku = sku: 100% of rows match."


def test_a_table_outranks_its_joins_in_the_fields_that_search_boosts(seen):
    """DataHub boosts the name, the qualified name and the URN's name tenfold, and an exact name 16 times more."""

    def hits(urn):
        properties = seen.gms.entities[urn]["datasetProperties"]
        fields = [properties["name"], properties.get("qualifiedName", ""), urn.split(",")[1]]
        return sum("customers" in re.split(r"[\s,./:]", field) for field in fields)

    assert hits(seen.urn("customers")) > max(map(hits, seen.pages())) == 1


def test_more_joins_is_a_link_and_joinable_tables_lists_every_partner(seen):
    hub = seen.urn("customers")
    assert read(seen.entries("customers")[-1]) == (
        ["and 4 more joins"],
        [f"dataset/{hub}/Lineage?lineageView=impact"],
    )
    assert set(seen.values(hub, TABLES_PROPERTY)) == {
        seen.urn(name) for name in ["orders", "gifts", *(f"log{n}" for n in range(11))]
    }


def test_more_joins_leads_to_a_search_where_some_have_no_edges(seen):
    hub = seen.urn("customers")
    joins = [join for join in seen.records(JoinRecord) if hub in join.tables]
    paged = {join.id: within_cap(join, place) for place, join in enumerate(joins)}
    (link,) = read(table_values(hub, joins, paged)[JOINS_PROPERTY][-1])[1]
    terms = set(re.findall('"(.*?)"', link.removeprefix("search?query=/q customProperties:")))
    indexed = {
        urn: {f"{key}={value}" for key, value in page["datasetProperties"]["customProperties"].items()}
        for urn, page in seen.pages().items()
    }
    assert {urn for urn in indexed if terms & indexed[urn]} == set(map(page_urn, joins))


def test_two_joins_of_the_same_tables_are_named_by_the_column_that_differs(seen):
    names = [page["datasetProperties"]["name"] for page in seen.pages().values()]
    assert {"gifts (from_customer_id) ⋈ customers", "gifts (to_customer_id) ⋈ customers"} < set(names)
    assert "orders ⋈ customers" in names and len(set(names)) == len(names)
