"""A small lake beside a stand-in catalog, and the ways in which an admin works with them."""

import csv
import itertools
import random

from click.testing import CliRunner
from datahub.ingestion.run.pipeline import Pipeline

from datahub_joins.catalog.publish.definitions import JOINS_PROPERTY
from datahub_joins.catalog.state.catalog_records import JoinRecord, TableRecord, from_aspect
from datahub_joins.cli import main
from tests.catalog.gms import TOKEN, removed

SECRET = "a secret for these tests alone"
REGIONS = ["north", "south", "east", "west"]
SHOP_JOINS = {"orders>customers", "orders>products", "orders>stores"}


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def customer_id(n):
    return f"CU-{n * 7919 % 100_000:05}"


def write_orders(path, *, customers=range(60), count=300):
    rng = random.Random(1)
    rows = [
        (
            f"OR-{n:05}",
            customer_id(rng.choice(customers)),
            f"SKU{rng.randrange(40) * 13:04}X",
            rng.choice(REGIONS),
            rng.randint(1, 9),
            f"{rng.random() * 90:.2f}",
        )
        for n in range(count)
    ]
    write_csv(path, ["order_id", "customer_id", "product_sku", "region", "store_no", "amount"], rows)


def write_children(folder, count):
    """Tables that each refer to the customers."""
    for child in range(count):
        rng = random.Random(child)
        rows = [(f"{child}T{n:04}", customer_id(rng.randrange(60))) for n in range(90 + child)]
        write_csv(folder / f"log{child}.csv", [f"entry{child}_code", "customer_id"], rows)


def write_shop(folder):
    write_csv(
        folder / "customers.csv",
        ["customer_id", "email"],
        [(customer_id(n), f"c{n}@shop.test") for n in range(60)],
    )
    write_csv(
        folder / "products.csv", ["sku", "price"], [(f"SKU{n * 13:04}X", f"{n % 9}.25") for n in range(40)]
    )
    stores = [(region, n, f"{n % 3}.5") for region in REGIONS for n in range(1, 10)]
    write_csv(folder / "stores.csv", ["region", "store_no", "area"], stores)
    write_orders(folder / "orders.csv")


def dataset(path):
    return f"urn:li:dataset:(urn:li:dataPlatform:file,{str(path).strip('/')},PROD)"


def run_pipeline(source, sink, **more):
    pipeline = Pipeline.create({"source": source, "sink": sink, **more}, report_to=None, no_progress=True)
    pipeline.run()
    return pipeline


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result.output


class Site:
    def __init__(self, folder, gms):
        self.folder, self.gms, self.lake = folder, gms, folder / "lake"
        self.sink = {"type": "datahub-rest", "config": {"server": gms.url, "token": TOKEN, "mode": "SYNC"}}
        self._stores = (folder / f"store{n}" for n in itertools.count())

    def urn(self, name):
        return dataset(self.lake / f"{name}.csv")

    def catalog_tables(self, lake=None):
        """Run DataHub's own source."""
        source = {"type": "s3", "config": {"path_specs": [{"include": f"{lake or self.lake}/*.csv"}]}}
        run_pipeline(source, self.sink).raise_from_status()

    def source(self, lake=None, **config):
        """Unless it is given one, each run has an empty store, as in a fresh container."""
        specs = [{"include": f"{lake or self.lake}/*.csv"}]
        config = {"path_specs": specs, **config, "store": str(config.get("store") or next(self._stores))}
        return {"type": "lake-joins", "config": config}

    def ingest(self, lake=None, *, name="shop", transformers=(), fails=False, **config):
        self.gms.writes.clear()
        pipeline = run_pipeline(
            self.source(lake, **config), self.sink, pipeline_name=name, transformers=list(transformers)
        )
        report = pipeline.source.get_report()
        assert pipeline.has_failures() == fails, report.failures
        return report

    def command(self, *arguments, status=0):
        self.gms.writes.clear()
        return invoke(*arguments, status=status)

    def backfill(self, *arguments, status=0):
        return self.command("backfill", "--store", next(self._stores), *arguments, status=status)

    def records(self, kind):
        entities = self.gms.entities.items()
        stored = [
            from_aspect(u, a["platformResourceInfo"])
            for u, a in entities
            if "platformResourceInfo" in a and not removed(a)
        ]
        return [record for record in stored if isinstance(record, kind)]

    def tables(self):
        return {record.name: record for record in self.records(TableRecord)}

    def joins(self):
        return {f"{join.left.name}>{join.right.name}": join for join in self.records(JoinRecord)}

    def live(self, start):
        return {
            urn: aspects
            for urn, aspects in self.gms.entities.items()
            if urn.startswith(start) and not removed(aspects)
        }

    def pages(self):
        return self.live("urn:li:dataset:(urn:li:dataPlatform:virtual-join,")

    def values(self, urn, property_=JOINS_PROPERTY):
        assignments = self.gms.entities[urn].get("structuredProperties", {}).get("properties", [])
        return [
            value["string"] for a in assignments if a["propertyUrn"] == property_ for value in a["values"]
        ]

    def entries(self, name):
        return self.values(self.urn(name))


def messages(entries):
    return " ".join(f"{entry.title} {' '.join(entry.context)}" for entry in entries)
