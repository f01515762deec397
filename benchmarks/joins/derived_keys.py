"""Score keys that need a step, on the `keys` schemas with their keys rewritten.

python -m benchmarks joins derived_keys DATA/keys [--folds FOLDS]

A case is right if the SQL of a suggested join returns exactly its true pairs of rows. A join is derived if its rows are
not those of a plain equality of its columns. A derived join is false unless its rows are exactly those of a case, of a
declared key, of two children of one parent, or of any date looked up in an added calendar.

"Before" counts the rewritten keys that are found in the schema as it was. Times and polymorphic keys are new, so they
have no such count. A run of some schemas or kinds scans the same lakes as a full run does.
"""

import importlib
import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from types import ModuleType

import click
import duckdb
from click.testing import CliRunner

from benchmarks.lakes.derived.lake import Case, Column, Lake, Link, Pairs, read_schema
from benchmarks.lakes.derived.rewrites import KEYS, KINDS, TIMES, VERSIONS, plant_counter
from datahub_joins.cli import main as product

SCHEMAS = {
    "jaffle_shop": 1,
    "pubs": 2,
    "world": 2,
    "university_rankings": 3,
    "oracle_hr": 3,
    "oracle_oe": 4,
    "classicmodels": 5,
    "oracle_co": 4,
    "superheroes": 4,
    "video_games": 3,
    "movies": 3,
    "bookstore": 4,
    "chinook": 5,
    "adventureworks": 1,
}
"""How many lakes are made of each schema. The others are slow to scan, or have few simple keys."""
KEYS_IN_A_LAKE = 4
MAX_PAIRS = 1_000_000


class Planner:
    """Gives each lake the kinds that have been used least, and takes each kind's spellings in turn."""

    def __init__(self, spellings: ModuleType) -> None:
        self.spellings = spellings
        self.uses: Counter[str] = Counter()

    def rewrite(self, lake: Lake, random: Random) -> None:
        """A lake gets one table of versions and one calendar at most, since two of either could be joined."""
        done: list[str] = []
        for kind in sorted(KEYS | VERSIONS, key=self.uses.__getitem__):
            is_second = kind in VERSIONS and any(other in VERSIONS for other in done)
            if len(done) < KEYS_IN_A_LAKE and not is_second and self.apply(kind, lake, random):
                done.append(kind)
        self.apply(min(TIMES, key=self.uses.__getitem__), lake, random)
        for counter in random.sample(self.spellings.COUNTERS, 4):
            plant_counter(lake, counter, random)

    def apply(self, kind: str, lake: Lake, random: Random) -> bool:
        choices = self.spellings.SPELLINGS[kind]
        spelling = choices[self.uses[kind] % len(choices)]
        links = KINDS[kind](lake, spelling, random)
        lake.cases += [Case(kind, spelling, link) for link in links]
        self.uses[kind] += bool(links)
        return bool(links)


def scan(lake: Lake, folder: Path, models: Path | None) -> list[dict]:
    """The commands run in this process, since starting one costs more than scanning a small lake."""

    def run(*arguments: object) -> str:
        done = CliRunner().invoke(
            product, [*map(str, arguments), "--store", str(folder / "store")], catch_exceptions=False
        )
        if done.exit_code:
            sys.exit(done.output)
        return done.stdout

    shutil.rmtree(folder, ignore_errors=True)
    lake.write(folder / "lake")
    run("scan", folder / "lake", "--no-semantic", *(("--models", models) if models else ()))
    return json.loads(run("joins", "--format", "json"))


def keys_of(join: dict) -> list[Column]:
    return [Column(join[side]["table"], "|".join(join[side]["columns"])) for side in ("left", "right")]


def returned_pairs(lake: Lake, join: dict, database: duckdb.DuckDBPyConnection) -> Pairs | None:
    """None if the SQL fails, or lacks the columns of either table."""
    identities = "|".join(lake.identity(key.table) for key in keys_of(join))
    query = f"SELECT COLUMNS('^({identities})')::DOUBLE FROM ({join['sql'].rstrip().rstrip(';')}\n) LIMIT {MAX_PAIRS}"
    try:
        result = database.execute(query)
        return Counter(result.fetchall()) if len(result.description) == 2 else None
    except duckdb.Error:
        return None


def gives(lake: Lake, join: dict, pairs: Pairs | None, link: Link) -> bool:
    """Either table may come first. Where a list repeats an item, a join may return that pair once."""
    if not pairs or {key.table for key in keys_of(join)} != {link.child.table, link.parent.table}:
        return False
    true = lake.pairs(link)
    flipped = Counter({(b, a): count for (a, b), count in pairs.items()})
    return any(found in (true, Counter(set(true))) for found in (pairs, flipped))


def describe(join: dict) -> str:
    left, right = keys_of(join)
    return f"{left} to {right} at {join['confidence']:.2f}"


@dataclass
class Score:
    cases: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)
    declared: Counter[str] = field(default_factory=Counter)
    before: Counter[str] = field(default_factory=Counter)
    joins: Counter[str] = field(default_factory=Counter)

    def add(
        self, lake: Lake, joins: list[dict], declared: dict[tuple[Column, Column], bool]
    ) -> Iterator[str]:
        """Yields a line for each fault. `declared` says of each key of the schema whether it was found before."""
        with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
            results = [(join, returned_pairs(lake, join, database)) for join in joins]
        for kind, spelling, link in lake.cases:
            right = any(gives(lake, join, pairs, link) for join, pairs in results)
            before = declared.get((link.child, link.parent))
            self.cases[kind] += 1
            self.right[kind] += right
            self.declared[kind] += before is not None
            self.before[kind] += bool(before)
            if not right:
                key = f"{link.child} to {link.parent}".replace("#", "")
                note = ", missed before too" * (before is False)
                yield f"missed {kind}: {key} ({lake.pairs(link).total()} rows{note}), {spelling}"
        for join, pairs in results:
            counter = any(
                Column(key.table, name) in lake.counters
                for key in keys_of(join)
                for name in key.name.split("|")
            )
            derived = not gives(lake, join, pairs, Link(*keys_of(join)))
            false = derived and not any(gives(lake, join, pairs, link) for link in lake.true_links())
            self.joins.update(derived=derived, false=false, counter=counter, failed=pairs is None)
            if false or counter:
                rows = "its SQL fails" if pairs is None else f"{pairs.total()} rows"
                yield f"{'counter joined' if counter else 'false'}: {describe(join)} ({rows}), id {join['id']}"

    def show(self, kinds: list[str]) -> None:
        def line(name: str, its: list[str]) -> None:
            right, cases, before, declared = (
                sum(counts[kind] for kind in its)
                for counts in (self.right, self.cases, self.before, self.declared)
            )
            print(f"{name:22}{right:4} of {cases:<4}" + f"{before:6} of {declared}" * bool(declared))

        print(f"{'Kind':24}{'Right':14}Before")
        for kind in kinds:
            line(kind, [kind])
        line("All", kinds)
        right, cases = (sum(counts[kind] for kind in kinds) for counts in (self.right, self.cases))
        false, derived = self.joins["false"], self.joins["derived"]
        print(f"Exactly the right rows: {right / max(cases, 1):.1%}")
        print(f"False derived joins: {false / max(derived, 1):.1%} ({false} of {derived})")
        print(
            f"Joins of unrelated counters: {self.joins['counter']}; joins whose SQL fails: {self.joins['failed']}"
        )


def found_before(schema: Lake, folder: Path, models: Path | None) -> dict[tuple[Column, Column], bool]:
    found = {frozenset(keys_of(join)) for join in scan(schema.copy(), folder, models)}
    return {
        (child.hidden, parent.hidden): {child, parent} in found
        for parent, children in schema.children.items()
        for child in children
    }


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("keys", type=FOLDER)
@click.option("--spellings", type=click.Choice(["development", "held-out"]), default="development")
@click.option(
    "--folds", type=FOLDER, help="Models by fold, so that each schema is scored by one that never saw it."
)
@click.option("--schemas", type=click.Choice(list(SCHEMAS)), multiple=True, help="Repeat for several.")
@click.option("--kinds", type=click.Choice(list(KINDS)), multiple=True, help="Repeat for several.")
@click.option("--seed", default=1)
@click.option(
    "--work", type=click.Path(file_okay=False, path_type=Path), help="Keep the lakes and stores here."
)
@click.option("--verbose", is_flag=True, help="Print each miss and each false join.")
def main(
    keys: Path,
    spellings: str,
    folds: Path | None,
    schemas: tuple[str, ...],
    kinds: tuple[str, ...],
    seed: int,
    work: Path | None,
    verbose: bool,
) -> None:
    planner = Planner(importlib.import_module(f"benchmarks.lakes.derived.{spellings.replace('-', '_')}"))
    score, chosen = Score(), list(kinds or KINDS)
    with tempfile.TemporaryDirectory() as scratch:
        root = (work or Path(scratch)).resolve() / spellings
        for name, count in SCHEMAS.items():
            schema, declared = read_schema(keys / name), None
            models = folds and folds / str(json.loads((folds / "folds.json").read_text())[f"keys/{name}"])
            for number in range(count):
                lake, folder = schema.copy(), root / f"{name}-{number}"
                planner.rewrite(lake, Random(f"{spellings} {seed} {name} {number}"))
                if name in (schemas or SCHEMAS) and any(case.kind in chosen for case in lake.cases):
                    declared = declared or found_before(schema, root / name, models)
                    for fault in score.add(lake, scan(lake, folder, models), declared):
                        if verbose:
                            print(f"{folder.name}: {fault}")
    score.show(chosen)


if __name__ == "__main__":
    main()
