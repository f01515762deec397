from importlib.util import find_spec

import pytest

from tests.report.lakes import finder_of, write

collect_ignore_glob = [] if find_spec("mcp") else ["*"]


@pytest.fixture(scope="session")
def firm(tmp_path_factory):
    """A lake with each kind of join. Every value that is not a label or a number says `planted`."""
    folder = tmp_path_factory.mktemp("firm")
    stores = [(region, number) for region in (1, 2) for number in (1, 2, 3)]
    years = [("2020-01-01", "2023-01-01", "N"), ("2023-01-01", "", "Y")]
    tables = {
        "crm/customers": ("id email credit", [(n, f"planted{n}@x.test", n % 3) for n in range(6)]),
        "crm/tickets": ("id customer_id minutes", [(n, n % 6, n % 4) for n in range(18)]),
        "crm/mails": ("address opens", [(f" PLANTED{n % 6}@x.test", n % 2) for n in range(12)]),
        "crm/notes": ("kind about_id", [(("Order", "Customer")[n % 2], n % 5) for n in range(20)]),
        "billing/payments": ("payer amount", [(f"cus_{n % 6}", n % 5) for n in range(12)]),
        "billing/tickets": ("code fee", [(f"planted-t{n}", n % 2) for n in range(5)]),
        "sales/orders": (
            "id customer_id region store_no day total",
            [(n, n % 6, *stores[n // 4], f"202{1 + n % 4}-03-01", n % 7) for n in range(24)],
        ),
        "sales/lines": ("order_id line sku quantity", [(n // 2, n % 2, n % 5, n % 3) for n in range(48)]),
        "ref/stores": ("region number area", [(*store, 7) for store in stores]),
        "ref/products": ("sku price", [(n, n % 2) for n in range(5)]),
        "ref/tiers": (
            "customer_id valid_from valid_to is_current",
            [(n, *year) for n in range(6) for year in years],
        ),
    }
    for name, (header, rows) in tables.items():
        write(folder / "lake", name, header.split(), rows)
    finder = finder_of(
        folder,
        [
            ("orders", "customers", "customer_id", "id"),
            ("crm/tickets", "customers", "customer_id", "id"),
            ("mails", "customers", "address", "email"),
            ("orders", "stores", ["region", "store_no"], ["region", "number"]),
            ("lines", "orders", "order_id", "id"),
            ("lines", "products", "sku", "sku"),
        ],
    )
    finder.add("payments", "customers", "payer", "id", left_steps="drop-prefix:cus_")
    finder.add("notes", "orders", "about_id", "id", left_where=("kind", "Order"))
    finder.add(
        "orders",
        "tiers",
        "customer_id",
        "customer_id",
        at="day",
        valid_from="valid_from",
        valid_to="valid_to",
    )
    finder.add("crm/tickets", "tiers", "customer_id", "customer_id", right_where=("is_current", "Y"))
    finder.reject(finder.add("lines", "customers", "quantity", "id"))
    return finder


@pytest.fixture(scope="session")
def agent(firm):
    from tests.agents.clients import agent_of

    with agent_of(firm) as connected:
        yield connected
