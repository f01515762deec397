"""Draw pairs at random from the crosswalks that a default scan publishes, to be read and labelled.

python -m benchmarks fuzzy crosswalks OPEN --skip 1500
python -m benchmarks fuzzy crosswalks DATA/keys DATA/applications DATA/spider

The folders are scanned as one lake. A pair is two values that differ, and it counts once for each crosswalk that
holds it, however many years or other cells it has beside it.
"""

import random
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchmarks.harness.product import run, run_json
from benchmarks.lakes.open_data import in_drawn_order
from datahub_joins.matching.crosswalks import read_crosswalk
from datahub_joins.storage.access import Access


def copy_tables(folders: Sequence[Path], lake: Path, skip: int) -> None:
    """Of a labelled schema, the tables alone."""
    for folder in folders:
        for tables in sorted(folder.glob("*/lake")) or [folder]:
            name = tables.parent.name if tables != folder else ""
            shutil.copytree(tables, lake / folder.name / name)
        for file in in_drawn_order(folder)[:skip]:
            (lake / folder.name / file.relative_to(folder)).unlink(missing_ok=True)


def unequal_pairs(join: dict) -> Iterator[str]:
    left, right = (
        f"{join[side]['table']} ({', '.join(join[side]['columns'])})" for side in ("left", "right")
    )
    scores = {
        (ours, theirs): match.score
        for key, match in sorted(read_crosswalk(join["crosswalk"], Access()).items())
        for ours, theirs in zip(key, match.right, strict=True)
        if ours != theirs
    }
    for (ours, theirs), score in scores.items():
        yield f"{left} > {right}\t{ours}\t{theirs}\t{score:.2f}"


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--pairs", "count", default=300)
@click.option("--seed", default=0)
@click.option("--skip", default=0, help="Leave out the files of a speed benchmark's lake of this size.")
def main(folders: tuple[Path, ...], count: int, seed: int, skip: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        lake, store = Path(scratch, "lake"), Path(scratch, "store")
        copy_tables(folders, lake, skip)
        run("scan", lake, "--store", store)
        joins = [join for join in run_json("joins", "--store", store) if join["matching"] == "fuzzy"]
        pairs = sorted(pair for join in joins for pair in unequal_pairs(join))
    print(f"{len(joins):,} fuzzy joins, with {len(pairs):,} unequal pairs")
    print(*sorted(random.Random(seed).sample(pairs, min(count, len(pairs)))), sep="\n")


if __name__ == "__main__":
    main()
