"""Time the report of 5,000 tables: writing it, opening it in Chromium, and clicking through it.

python -m benchmarks speed report STORE

The lake is made of copies of the tables and joins in STORE, a scanned store. One table in five also
references a single parent, which ties the copies together.
"""

import random
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import click
from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright

from datahub_joins import JoinFinder
from datahub_joins.records.joins import Join
from datahub_joins.records.specs import JoinSpec
from datahub_joins.store import Store

RUNS = 5
ACTIONS = {
    "Open the largest group": lambda page: page.click(".tile"),
    "Turn its page": lambda page: page.click("#next"),
    "Open its hub": lambda page: page.click(".card"),
    "Open a join": lambda page: page.click(".join"),
    "Change a filter": lambda page: page.select_option("#kind", "reference"),
    "Search, first letter": lambda page: page.fill("#search", "i"),
    "Search, next letter": lambda page: page.fill("#search", "id"),
}


def between(join: Join, left: str, right: str) -> Join:
    spec = JoinSpec(replace(join.spec.left, table=left), replace(join.spec.right, table=right), join.spec.via)
    return replace(join, id=spec.id, spec=spec, left=spec.left.key, right=spec.right.key)


def multiply(source: Path, target: Path, size: int) -> None:
    with Store(source, create=False) as store:
        profiles, joins = {each.name: each for each in store.profiles()}, store.joins()
    copies = [f"team{n}_" for n in range(size // len(profiles) + 1)]
    tables = dict([(copy + name, each) for copy in copies for name, each in profiles.items()][:size])
    copied = [between(j, copy + j.left.table, copy + j.right.table) for copy in copies for j in joins]
    copied = [join for join in copied if {join.left.table, join.right.table} <= tables.keys()]
    best = next(join for join in joins if join.relation == "reference" and len(join.left.columns) == 1)
    for name in list(tables)[::5]:
        key = replace(best.spec, left=tables[name].expression((tables[name].columns[0].name,)))
        copied.append(between(replace(best, spec=key), name, copies[0] + best.right.table))
    # Joins are listed by confidence, and copies that lay side by side would compress too well.
    chance = random.Random(0)
    copied = [replace(join, confidence=chance.uniform(0.7, 1)) for join in copied]
    with Store(target) as store:
        store.put_profiles((replace(p, table=replace(p.table, name=name)), b"") for name, p in tables.items())
        store.replace_joins({join.id: join for join in copied}.values())
        print(f"{len(tables):,} tables, {len(store.joins()):,} joins")


def time_actions(page: Page, address: str) -> dict[str, float]:
    """The CPU seconds of the page's main thread for each action, up to the frame that shows it."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    seconds: dict[str, float] = {}
    for name, action in {"Open the file": lambda page: page.goto(address), **ACTIONS}.items():
        action(page)
        page.wait_for_selector("#details h2")
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        seconds[name] = metrics["TaskDuration"] - sum(seconds.values())
    return seconds


@click.command(help=__doc__)
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.option("--tables", default=5000, show_default=True)
@click.option("--keep", type=click.Path(dir_okay=False, path_type=Path), help="Where to leave the report.")
def main(store: Path, tables: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        multiply(store, Path(folder, "store"), tables)
        start = time.process_time()
        report = JoinFinder(Path(folder, "store")).report(keep or Path(folder, "joins.html"))
        print(f"Write it: {time.process_time() - start:.1f} s of CPU, {report.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = []
        for _ in range(RUNS):
            with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                runs.append(time_actions(page, report.as_uri()))
    for name in runs[0]:
        print(f"{name}: {1000 * median(run[name] for run in runs):.0f} ms of CPU")


if __name__ == "__main__":
    main()
