"""Rebuild the `keys` schemas as company lakes, and score the joins that `scan` suggests.

python -m benchmarks joins company DATA [--folds FOLDS]

Each lake has up to three layers, two environments and a snapshot, laid out and named by a seed. A suggestion is
intended if it is a declared key that leads to the child's own layer, or to another where that has no such parent.
With --folds, each schema is scanned with models that never saw it.
"""

import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import click

from benchmarks.harness.product import run, run_json
from benchmarks.lakes.company import LAYOUTS, CompanyLake, build_lake
from datahub_joins.records.specs import Key
from datahub_joins.train.scoring import calibration_error

_FIRST = 20


def tally(lake: CompanyLake, joins: list[dict], verbose: bool) -> tuple[Counter, list[tuple[float, bool]]]:
    """The counts behind the figures, and each suggestion's confidence with whether it is intended."""
    counts: Counter = Counter(wanted=len(lake.wanted))
    found, judged = set(), []
    for join in joins:
        left, right = (Key(join[side]["table"], tuple(join[side]["columns"])) for side in ("left", "right"))
        verdict, reference = lake.judge(left, right)
        counts[verdict] += 1
        found.add(reference)
        if verdict != "unknown":
            judged.append((join["confidence"], verdict == "intended"))
        if verbose and verdict not in ("intended", "unknown"):
            print(f"  {verdict}: {left} > {right}, {join['relation']} at {join['confidence']:.2f}")
    if verbose:
        print("".join(f"  missed: {child}\n" for child in sorted(lake.wanted - found)), end="")
    counts.update(found=len(found & lake.wanted), suggested=len(judged), first=len(judged[:_FIRST]))
    counts.update(first_intended=sum(intended for _, intended in judged[:_FIRST]))
    return counts, judged


def summary(counts: Counter) -> str:
    return (
        f"recall {counts['found'] / max(counts['wanted'], 1):.3f} of {counts['wanted']}, "
        f"intended {counts['intended'] / max(counts['suggested'], 1):.3f} of {counts['suggested']}, "
        f"{counts['first_intended']} of the first {counts['first']}; across environments {counts['environments']}, "
        f"between copies {counts['copies']}, to the wrong layer {counts['layer']}, undeclared {counts['undeclared']}"
    )


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--folds", type=click.Path(exists=True, path_type=Path), help="A folder of fold models.")
@click.option("--schema", "schemas", multiple=True, help="Only these schemas.")
@click.option("--layout", "layouts", multiple=True, type=click.Choice(list(LAYOUTS)), help="Only these.")
@click.option("--seed", default=0)
@click.option("--keep", type=click.Path(path_type=Path), help="Leave the lakes and their stores here.")
@click.option("--verbose", is_flag=True, help="List the wrong and the missed joins.")
def main(
    data: Path,
    folds: Path | None,
    schemas: tuple[str, ...],
    layouts: tuple[str, ...],
    seed: int,
    keep: Path | None,
    verbose: bool,
) -> None:
    fold_of = json.loads((folds / "folds.json").read_text()) if folds else {}
    layouts, total, judged = layouts or tuple(LAYOUTS), Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        for turn, name in enumerate(schemas or sorted(path.name for path in (data / "keys").iterdir()), seed):
            layout = layouts[turn % len(layouts)]
            work = (keep or Path(scratch)) / f"{name}-{layout}-{seed}"
            lake = build_lake(data / "keys" / name, work / "lake", layout, random.Random(f"{name} {seed}"))
            models = ("--models", folds / str(fold_of[f"keys/{name}"])) if folds else ()
            run("scan", work / "lake", "--no-semantic", "--store", work / "store", *models)
            counts, own = tally(lake, run_json("joins", "--store", work / "store"), verbose)
            print(f"{name}, {layout}: {summary(counts)}", flush=True)
            total += counts
            judged += own
    print(f"All: {summary(total)}")
    print(f"Calibration error {calibration_error(*zip(*judged, strict=True)):.3f}")


if __name__ == "__main__":
    main()
