"""The report, in Chromium."""

import itertools
import random
import shlex
import shutil

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from datahub_joins.cli import main
from datahub_joins.graph.join_graph import Findings
from datahub_joins.report.page import report_page
from tests.report.lakes import ODD_CHILD, ODD_LEFT, ODD_PARENT, command, count, finder_of, write
from tests.report.made_up import findings_of, joins_between, lake_of

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH.")
expect.set_options(timeout=30_000)
WIDE = {"width": 1440, "height": 900}
BOOKSTORE = """order_history>cust_order order_history>order_status order_line>cust_order order_line>book
book_author>book book_author>author book>publisher book>book_language cust_order>customer cust_order>address
cust_order>shipping_method customer_address>address customer_address>customer customer_address>address_status
address>country"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[offline])
        yield browser.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a report. It must ask for nothing but itself, and raise no error."""
    path = tmp_path / "report.html"
    requests, errors = set(), []
    listeners = {
        "request": lambda request: requests.add(request.url),
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(findings, place="", window=WIDE):
        path.write_text(report_page(findings, "store"), encoding="utf-8")
        tab.set_viewport_size(window)
        tab.goto(path.as_uri() + place)
        tab.wait_for_selector("#details h2")
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (requests, errors) == ({path.as_uri()}, [])


@pytest.fixture(scope="module")
def purchases(tmp_path_factory):
    """A tenth of the purchases have a coupon, two staff use 2 of 200 addresses, and trips have five addresses."""
    folder = tmp_path_factory.mktemp("purchases")
    stops = [f"stop{n}" for n in range(5)]
    tables = {
        "purchases": (["purchase", "coupon"], [(n, "" if n % 10 else f"c{n % 3}") for n in range(200)]),
        "coupons": (["code", "off"], [(f"c{n}", n) for n in range(3)]),
        "address": (["address_id", "floor"], [(n, n % 5) for n in range(200)]),
        "staff": (["name", "address_id", "boss"], [("ann", 3, ""), ("bo", 4, "ann")]),
        "trips": (stops, [range(n, n + 5) for n in range(9)]),
    }
    for name, (header, rows) in tables.items():
        write(folder / "lake", name, header, rows)
    joins = [("purchases", "coupons", "coupon", "code"), ("staff", "address", "address_id", "address_id")]
    joins += [("staff", "staff", "boss", "name"), *(("trips", "address", s, "address_id") for s in stops)]
    return finder_of(folder, joins)


@pytest.fixture(scope="module")
def bookstore(shop):
    return lake_of(shop, joins_between(shop, [pair.split(">") for pair in BOOKSTORE.split()]))


@pytest.fixture(scope="module")
def databases(shop):
    """Twelve of 14 tables. The first table of each shares a key with that of every other, and so has most joins."""
    references = [(f"db{d}/t{n}", f"db{d}/core") for d in range(12) for n in range(1, 7)]
    references += [(f"db{d}/t{n}", f"db{d}/t{n % 6 + 1}") for d in range(12) for n in (0, *range(7, 13))]
    shared = [(f"db{a}/t0", f"db{b}/t0") for a, b in itertools.combinations(range(12), 2)]
    joins = joins_between(shop, references) + joins_between(shop, shared, relation="shared")
    return lake_of(shop, joins)


def boxes(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(each => each.getBoundingClientRect())")


def assert_apart(page):
    for a, b in itertools.combinations(boxes(page, ".card, .label"), 2):
        beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def scale(page):
    return page.eval_on_selector("#sheet", "sheet => sheet.getBoundingClientRect().width / sheet.offsetWidth")


def open_join(page, text):
    page.locator(".join").filter(has_text=text).first.click()
    expect(page.locator("#sql")).to_be_attached()


def test_a_large_lake_opens_on_its_groups_and_their_hubs(visit, databases):
    page = visit(databases)
    assert sorted(page.locator(".tile > b").all_text_contents()) == sorted(f"db{d}" for d in range(12))
    expect(page.locator(".tile > span")).to_have_text(["Hub core"] * 12)
    expect(page.locator(".tile").filter(has_text="db3")).to_contain_text(
        "14 tables · 13 joins · 11 to others"
    )
    page.locator(".tile").filter(has_text="db3").click()
    expect(page.locator(".card")).to_have_count(14)
    page.get_by_role("link", name="To other groups").click()
    open_join(page, "db4/t0")
    expect(page.locator(".edge.shared.chosen")).to_have_count(1)
    page.get_by_role("link", name="All groups").click()
    expect(page.locator(".tile").first).to_be_visible()


def test_a_lake_of_one_group_opens_on_it_and_its_pages_hold_every_table(visit, shop):
    page = visit(lake_of(shop, joins_between(shop, [(f"t{n}", f"t{n // 3}") for n in range(1, 30)])))
    names = set(page.locator(".card b").all_text_contents())
    page.click("#next")
    expect(page.locator("#range")).to_have_text("16–30 of 30 tables")
    assert len(names | set(page.locator(".card b").all_text_contents())) == 30
    assert page.locator(".edge").count() == page.locator(".card").count() - 1


def test_a_self_join_does_not_lift_a_table_in_the_list(visit, shop):
    page = visit(lake_of(shop, joins_between(shop, [("a", "a"), ("a", "b"), ("c", "b")])), "#list=tables")
    expect(page.locator(".entry span")).to_have_text(["b", "a", "c"])


def test_fifteen_tables_are_readable_as_they_open(visit, bookstore):
    page = visit(bookstore)
    (canvas,), (sheet,) = boxes(page, "#canvas"), boxes(page, "#sheet")
    assert page.locator(".card").count() == 15
    assert scale(page) >= 0.85
    assert all(0.7 * canvas[size] < sheet[size] <= canvas[size] for size in ("width", "height"))
    assert_apart(page)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_overlaps_even_with_cycles_and_self_joins(visit, shop, seed):
    pairs = random.Random(seed).sample(list(itertools.combinations_with_replacement("abcdefghijkl", 2)), 25)
    page = visit(lake_of(shop, joins_between(shop, [pair[:: (-1) ** n] for n, pair in enumerate(pairs)])))
    assert page.locator(".edge").count() == 25
    assert scale(page) >= 0.79
    assert_apart(page)


def test_lines_that_a_dense_group_leaves_out_are_counted(visit, shop):
    page = visit(lake_of(shop, joins_between(shop, itertools.combinations("abcdefghijkl", 2))))
    expect(page.locator("#hint")).to_contain_text(
        f"{66 - page.locator('.edge').count()} more joins not drawn"
    )


def test_five_thousand_tables_and_a_parent_of_five_hundred(visit, shop):
    pairs = [(child, 0) for child in range(1, 501)] + [(n, n // 2) for n in range(501, 5000)]
    page = visit(lake_of(shop, joins_between(shop, [(f"table{a}", f"table{b}") for a, b in pairs])))
    assert page.get_attribute("#contents", "type") == "application/gzip"
    expect(page.locator("#summary")).to_have_text("5,000 tables · 4,999 joins")
    page.click(".entry")
    expect(page.locator("#range")).to_have_text("1–16 of 500 tables")
    page.click("#details .more")
    page.locator(".join").nth(100).click()
    expect(page.locator("#range")).to_have_text("97–112 of 500 tables")
    expect(page.locator(".edge.chosen")).to_have_count(1)
    assert page.locator("*").count() < 2000
    page.fill("#search", "table499")
    page.press("#search", "Enter")
    expect(page.locator("#details h2")).to_have_text("table499")
    expect(page.locator(".card")).to_have_count(4)


def test_an_open_join_says_that_it_is_filtered_out(visit, databases):
    page = visit(databases, "#table=db0/t0")
    open_join(page, "references")
    page.select_option("#kind", "shared")
    expect(page.locator(".notice")).to_contain_text("filtered out")
    expect(page.locator(".edge")).to_have_count(11)
    expect(page.locator(".edge.reference")).to_have_count(0)
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(".edge.reference.chosen")).to_have_count(1)
    expect(page.locator(".notice")).to_have_count(0)


def test_filters_outlast_links_a_reload_and_leaving_the_page(visit, databases):
    page = visit(databases)
    page.select_option("#kind", "shared")
    page.fill("#confidence", "0.6")
    page.click(".entry")
    for step in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        step()
        expect(page.locator("#summary")).to_contain_text("66 of 222 joins")
        expect(page.locator(".join")).to_have_count(11)
        assert (page.input_value("#kind"), page.input_value("#confidence")) == ("shared", "0.6")


def test_back_restores_the_place_in_a_list_and_the_zoom(visit, databases):
    page = visit(databases, "#group=db0/core")
    page.dblclick("#zoom-in")
    page.eval_on_selector("#canvas", "canvas => canvas.scrollTo(60, 40)")
    page.fill("#search", "db")
    page.click("#details .more")
    entry = page.locator(".entry").nth(35)
    entry.scroll_into_view_if_needed()
    before = boxes(page, "#sheet"), entry.bounding_box()
    entry.click()
    expect(page.locator(".join").first).to_be_visible()
    page.go_back()
    expect(entry).to_be_focused()
    assert (boxes(page, "#sheet"), entry.bounding_box()) == before


@pytest.mark.parametrize("width", [390, 960])
def test_a_narrow_window_scrolls_past_the_graph_and_to_the_evidence(visit, bookstore, width):
    page = visit(bookstore, window={"width": width, "height": 700})
    assert page.evaluate("document.scrollingElement.scrollWidth") <= width
    page.mouse.move(width / 2, 400)
    page.mouse.wheel(0, 120)
    page.wait_for_function("() => scrollY === 120")
    for label in (".label", ".label.chosen"):
        page.click(label)
        expect(page.locator(".lead")).to_be_in_viewport(ratio=1)
    page.fill("#search", "publisher")
    expect(page.locator(".entry")).to_be_in_viewport()
    page.press("#search", "Enter")
    expect(page.locator(".card")).to_have_count(2)
    assert_apart(page)


def test_the_confidence_filter_agrees_with_the_display(visit, shop):
    joins = joins_between(shop, [("a", "z"), ("b", "z"), ("c", "z"), ("d", "z"), ("e", "z")])
    confidences = (0.9999, 0.99, 0.9899, 0.985, 0.57)
    joins = [replace(j, origin="inferred", confidence=c) for j, c in zip(joins, confidences, strict=True)]
    page = visit(lake_of(shop, joins))
    shown = [text.split()[1] for text in page.get_by_text("confidence 0.").all_text_contents()]
    assert len(shown) == 5
    for least in set(shown):
        page.fill("#confidence", least)
        expect(page.locator(".join")).to_have_count(sum(each >= least for each in shown))


def test_a_sample_is_marked(visit, shop):
    found = findings_of(shop)
    found.tables["customers"] = replace(found.tables["customers"], share_read=0.16)
    page = visit(found, "#table=customers")
    expect(page.locator(".card.chosen")).to_contain_text("sample of 4 rows")
    expect(page.locator("#details")).to_contain_text("sample of 4 rows")


def test_five_joins_between_two_tables_are_counted_and_listed(visit, purchases):
    page = visit(findings_of(purchases))
    page.locator(".label").filter(has_text="5 joins").click()
    expect(page.locator(".join")).to_have_count(5)


@pytest.mark.parametrize("place", ["join=gone", "table=gone", "group=gone", "table=island&column=gone"])
def test_a_link_to_what_is_gone(visit, shop, place):
    page = visit(findings_of(shop), f"#{place}&page=x&min=x&kind=x")
    expect(page.locator("#details h2")).to_have_text("Not in this report")


@pytest.mark.parametrize("query", ["PAYER", "Orders.payer", "sales/orders.payer", "orders payer"])
def test_a_search_for_a_column_leads_to_that_columns_joins(visit, shop, query):
    page = visit(findings_of(shop))
    page.fill("#search", query)
    page.press("#search", "Enter")
    expect(page.locator(".join code")).to_have_text(["payer = customer"])
    expect(page.locator(".edge")).to_have_count(1)


def test_a_parent_is_told_how_much_of_it_is_covered(visit, purchases):
    page = visit(findings_of(purchases), "#table=address")
    for part in (".join", ".label"):
        expect(page.locator(part).filter(has_text="covers 1% of this table")).to_have_count(1)
    open_join(page, "referenced by staff")
    expect(page.locator(".rows")).to_contain_text(["staff2 of 2 matched", "address2 of 200 referenced"])


def test_rows_without_a_key_are_stated_and_kept(visit, purchases):
    page = visit(findings_of(purchases), "#table=purchases")
    expect(page.locator(".label")).to_contain_text("90% no key")
    page.click(".label")
    expect(page.locator(".lead")).to_contain_text("90% have no key")
    assert count(page.text_content("#sql")) == 200


def test_a_fuzzy_join_does_not_look_exact_and_its_sql_is_copied(visit, shop):
    page = visit(findings_of(shop), "#kind=fuzzy")
    expect(page.locator(".label")).to_contain_text("50% equal")
    page.click(".label")
    expect(page.locator(".pairs")).to_have_text("vendor ≈ supplier")
    expect(page.locator(".lead")).to_contain_text("25% guessed")
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert count(page.evaluate("navigator.clipboard.readText()")) == 3


def test_without_a_clipboard_the_sql_is_selected(visit, shop):
    page = visit(findings_of(shop))
    page.evaluate("delete Navigator.prototype.clipboard")  # As on plain HTTP.
    open_join(page, "countries")
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Press")).to_be_visible()
    assert page.evaluate("getSelection().toString()").strip() == page.text_content("#sql").strip()


def test_a_drag_from_a_card_pans(visit, bookstore):
    page = visit(bookstore)
    card = page.locator(".card").first
    before = card.bounding_box()
    page.mouse.move(before["x"] + 10, before["y"] + 10)
    page.mouse.down()
    page.mouse.move(before["x"] + 110, before["y"] + 60, steps=3)
    page.mouse.up()
    after = card.bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((100, 50), abs=1.5)
    assert page.evaluate("location.hash") == ""
    card.click()
    expect(page.locator(".card.chosen")).to_have_count(1)


def test_the_keyboard_skips_to_the_list_and_keeps_its_focus(visit, shop):
    page = visit(lake_of(shop, joins_between(shop, [(f"t{n}", "hub") for n in range(30)])), "#table=hub")
    for key in ("Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("article h2")).to_be_focused()
    page.press("#next", "Enter")
    expect(page.locator("#range")).to_have_text("16–30 of 30 tables")
    expect(page.locator("#next")).to_be_focused()
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()


def test_the_printed_review_command_runs_from_any_folder(tab, tmp_path, monkeypatch):
    write(tmp_path / "it's mine/lake", "staff", ["staff_id", "boss"], [(1, 2), (2, 1)])
    finder = finder_of(tmp_path / "it's mine", [("staff", "staff", "boss", "staff_id")])
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, ["report", "--store", "it's mine/store"]).exit_code == 0
    tab.goto((tmp_path / "joins.html").as_uri())
    tab.click(".join")
    monkeypatch.chdir(tmp_path / "it's mine")
    program, *arguments = shlex.split(tab.text_content("#reject"))
    assert (program, CliRunner().invoke(main, arguments).exit_code) == ("datahub-joins", 0)
    assert finder.joins() == []


def test_names_stay_text_and_each_pair_of_columns_has_a_line(visit, odd):
    page = visit(findings_of(odd), "#list=tables")
    assert {ODD_CHILD, ODD_PARENT} <= set(page.locator(".entry span").all_text_contents())
    page.locator(".entry").filter(has_text=ODD_PARENT).click()
    expect(page.locator("#details h2")).to_have_text(ODD_PARENT)
    first, second = boxes(page, ".join code")
    assert first["bottom"] <= second["top"]
    open_join(page, "referenced by")
    assert count(page.text_content("#sql")) == 22
    assert ODD_LEFT[0] in page.text_content("#details")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)


def test_a_derived_join_shows_its_step(visit, derived):
    page = visit(findings_of(derived))
    open_join(page, "about_id where about is Cart = cart")
    expect(page.locator("#details code")).to_have_text(["about_id where about is Cart = cart"])
    assert count(page.text_content("#sql")) == 6


def test_an_empty_store(visit):
    page = visit(Findings({}, []))
    expect(page.locator("#summary")).to_have_text("0 tables · 0 joins")
    expect(page.locator("#hint")).to_have_text("No join to show.")


def test_the_command_names_the_file(shop, tmp_path):
    path = tmp_path / "new folder" / "joins.html"
    assert command(shop, "report", "-o", str(path)).stdout == f"Report: {path}\n"
    assert path.read_text(encoding="utf-8") == report_page(findings_of(shop), shop.store)
