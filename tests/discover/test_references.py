"""Plant joins and decoys, and expect exactly the planted ones."""

import itertools
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.lakes import SHOP, confirm, named, scan, write, write_shop


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def labels(draw, count):
    return [f"{draw.getrandbits(40):x} ltd" for _ in range(count)]


def test_ids_that_all_overlap_and_small_numbers(lake, draw):
    write_shop(lake, draw)
    joins = scan(lake)
    assert named(joins) == SHOP
    assert all(confirm(join) == 500 and join.cardinality == "many-to-one" for join in joins)


@pytest.mark.parametrize("header", ["", "Unnamed: 0", "index", "rownames", "id"])
def test_row_numbers_join_nothing(lake, draw, header):
    for name, column in (("rainfall", "gauge"), ("exams", "pupil"), ("birds", "ring")):
        write(
            lake,
            name,
            {
                header: range(1, 81),
                column: labels(draw, 80),
                f"{name}_grade": draw.choices(range(1, 7), k=80),
            },
        )
    assert scan(lake) == []


@pytest.mark.parametrize(("spell", "child"), [(int, "account_id"), ("AC-{:x}-z".format, "account_id")])
def test_a_small_child_of_a_huge_parent(lake, draw, spell, child):
    lake.mkdir()
    pq.write_table(pa.table({"id": list(map(spell, range(1, 1_000_001)))}), lake / "accounts.parquet")
    write(
        lake,
        "disputes",
        {"reason": labels(draw, 10), child: map(spell, draw.sample(range(1, 1_000_001), 10))},
    )
    (join,) = scan(lake)
    assert named([join]) == {f"disputes.{child} > accounts.id"}
    assert confirm(join) == 10


def test_roles_a_self_reference_an_extension_and_orphans(lake, draw):
    write(lake, "address", {"address_id": range(1, 201), "street": labels(draw, 200)})
    bosses = ["", *draw.choices(range(1, 9), k=49)]
    write(lake, "staff", {"staff_id": range(1, 51), "badge": labels(draw, 50), "manager_id": bosses})
    write(lake, "staff_pay", {"staff_id": range(1, 46), "salary": draw.choices(range(20000, 90000), k=45)})
    deliveries = {
        "delivery_id": range(1, 901),
        "ship_to": draw.choices(range(1, 201), k=900),
        "bill_to": draw.choices(range(1, 201), k=900),
        "staff_id": [*draw.choices(range(1, 51), k=882), *[77, 99] * 9],
    }
    write(lake, "delivery", deliveries)
    joins = scan(lake)
    assert named(joins) == {
        "delivery.ship_to > address.address_id",
        "delivery.bill_to > address.address_id",
        "delivery.staff_id > staff.staff_id",
        "staff.manager_id > staff.staff_id",
        "staff_pay.staff_id > staff.staff_id",
    }
    assert min(join.match_rate for join in joins) == 0.98
    assert all(map(confirm, joins))


@pytest.mark.parametrize("names", [("o_custkey", "o_prodkey"), ("cust_no", "prd_no"), ("c1", "c2")])
def test_prefixed_abbreviated_and_meaningless_names(lake, draw, names):
    orders = write_shop(lake, draw)
    write(
        lake,
        "orders",
        {"o_key": orders["id"], names[0]: orders["customer_id"], names[1]: orders["product_id"]},
    )
    assert named(scan(lake)) == {f"orders.{names[0]} > customers.id", f"orders.{names[1]} > products.id"}


@pytest.mark.parametrize("width", [2, 3, 4])
def test_a_composite_key_in_another_order(lake, draw, width):
    members = {
        "region_code": ["N", "S", "W"],
        "depot_no": range(1, 7),
        "aisle_no": range(1, 5),
        "bay_no": range(1, 10),
    }
    names = list(members)[:width]
    keys = list(itertools.product(*map(members.get, names)))
    keys = sorted(draw.sample(keys, len(keys) * 4 // 5))
    write(
        lake,
        "places",
        dict(zip(names, zip(*keys, strict=True), strict=True)) | {"label": labels(draw, len(keys))},
    )
    picked = dict(zip(names, zip(*draw.choices(keys, k=3000), strict=True), strict=True))
    write(
        lake, "picks", {"pick_id": range(3000)} | {f"from_{name}": picked[name] for name in reversed(names)}
    )
    (join,) = scan(lake)
    assert join.relation == "reference"
    assert sorted(zip(join.left.columns, join.right.columns, strict=True)) == sorted(
        (f"from_{n}", n) for n in names
    )
    assert confirm(join) == 3000


def test_columns_that_overlap_while_their_tuples_do_not(lake, draw):
    keys = list(itertools.product(range(1, 21), range(1, 21)))
    for name, parity in (("stores", 0), ("sales", 1)):
        own = [key for key in keys if sum(key) % 2 == parity] * (1 + 2 * parity)
        write(lake, name, dict(zip(("region_id", "store_no"), zip(*own, strict=True), strict=True)))
    assert scan(lake) == []


def test_copies_and_yearly_files_bury_nothing(lake, draw):
    orders = write_shop(lake, draw)
    for copy in ("customers_backup", "customers (1)", "archive/customers_2023"):
        (lake / copy).parent.mkdir(exist_ok=True)
        shutil.copy(lake / "customers.csv", lake / f"{copy}.csv")
    for year in range(2019, 2024):
        write(lake, f"orders_{year}", orders | {"customer_id": draw.choices(range(1, 61), k=500)})
    joins = scan(lake)
    assert named(joins[:2]) == SHOP
    yearly = {join.replace("orders", f"orders_{year}") for join in SHOP for year in range(2019, 2024)}
    own_snapshot = {
        "orders_2023.customer_id > customers.id",
        "orders_2023.customer_id > archive/customers_2023.id",
    }
    assert named(joins[2:]) == yearly ^ own_snapshot


def test_databases_with_the_same_names_stay_apart(lake, draw):
    for firm in ("north", "south", "west"):
        write_shop(lake / firm, draw)
    expected = {
        f"{firm}/{join}".replace("> ", f"> {firm}/") for join in SHOP for firm in ("north", "south", "west")
    }
    assert named(scan(lake)) == expected


def test_a_database_spread_over_folders(lake, draw):
    write_shop(lake, draw)
    for name, folder in (("orders", "sales"), ("customers", "crm"), ("products", "ref")):
        (lake / folder).mkdir()
        (lake / f"{name}.csv").rename(lake / folder / f"{name}.csv")
    assert named(scan(lake)) == {
        "sales/orders.customer_id > crm/customers.id",
        "sales/orders.product_id > ref/products.id",
    }


def test_a_column_whose_parent_is_not_in_the_lake(lake, draw):
    write_shop(lake, draw)
    (lake / "products.csv").unlink()
    assert named(scan(lake)) == {"orders.customer_id > customers.id"}


def test_a_parent_with_duplicated_rows_is_joined_with_a_warning_figure(lake, draw):
    write_shop(lake, draw)
    write(lake, "customers", {"id": [*range(1, 61), *range(1, 7)], "name": labels(draw, 66)})
    (join,) = (join for join in scan(lake) if join.right.table == "customers")
    assert (join.relation, join.cardinality) == ("shared", "many-to-many")
    assert confirm(join) > 500


def test_a_placeholder_in_most_rows(lake, draw):
    orders = write_shop(lake, draw)
    write(lake, "orders", orders | {"customer_id": [0] * 300 + orders["customer_id"][300:]})
    joins = scan(lake)
    assert named(joins) == SHOP
    assert min(join.match_rate for join in joins) == 0.4


def test_a_date_and_a_currency_refer_to_the_rates(lake, draw):
    days = [f"2024-{month:02}-{day:02}" for month in range(1, 5) for day in range(1, 29)]
    keys = list(itertools.product(days, ["EUR", "USD", "GBP", "JPY"]))
    write(
        lake,
        "rates",
        dict(zip(("date", "currency"), zip(*keys, strict=True), strict=True))
        | {"rate": [draw.random() for _ in keys]},
    )
    paid = dict(zip(("paid_on", "ccy"), zip(*draw.choices(keys, k=900), strict=True), strict=True))
    write(lake, "payments", {"payment_id": range(900)} | paid)
    assert named(scan(lake)) == {"payments.ccy+paid_on > rates.currency+date"}


def test_a_column_that_sounds_like_a_measure_but_names_a_table(lake, draw):
    write(lake, "areas", {"area": range(1, 31), "name": labels(draw, 30)})
    write(lake, "items", {"item_id": range(1, 401), "area": draw.choices(range(1, 31), k=400)})
    assert named(scan(lake)) == {"items.area > areas.area"}


def test_two_tables_numbered_alike_refer_one_way_only(lake, draw):
    """Each depot has as many orders as customers, so the two numberings match as well as the true key does."""
    keys = list(itertools.product(range(1, 4), range(1, 11), range(1, 41)))
    site, depot, number = map(list, zip(*keys, strict=True))
    write(
        lake,
        "customer",
        {"c_site_id": site, "c_depot_id": depot, "c_id": number, "c_name": labels(draw, 1200)},
    )
    buyers = [n for _ in range(30) for n in draw.sample(range(1, 41), 40)]
    write(lake, "orders", {"o_site_id": site, "o_depot_id": depot, "o_id": number, "o_c_id": buyers})
    assert named(scan(lake)) == {"orders.o_c_id+o_depot_id+o_site_id > customer.c_id+c_depot_id+c_site_id"}
