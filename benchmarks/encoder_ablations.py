"""The PolyJoin paper's ablations of the shipped adapter, on data that none of them trained on.

    python benchmarks/encoder_ablations.py DATA [--only NAME]

Each figure is the percentage of questions whose nearest vector is the right one.

\b
  keys N     a key of N columns of a held-back `described` table, from the other half of its rows
  words      such a key's description, from its cells
  cells      a cell of those tables, from another spelling
  autofj, countries   the right row of a `fuzzy` task, for rows not spelled alike; the mean over tasks
"""

import csv
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

import click
import torch
from build_encoder import SHIPPED, described_tables

from datahub_joins.cli.encoder_options import device_option
from datahub_joins.encoder.hardware import choose_device, load_on
from datahub_joins.encoder.training import validation as scoring
from datahub_joins.encoder.training.batches import draw_keys
from datahub_joins.encoder.training.key_corpus import SampledTable, hold_back
from datahub_joins.encoder.training.loop import train_adapter
from datahub_joins.encoder.weights import DEFAULT_BACKBONE, Weights, choose_weights

ABLATIONS = {
    "no-n-ary": replace(SHIPPED, max_key_columns=1),
    "no-centroid-loss": replace(SHIPPED, centroid_weight=0),
    "no-cell-loss": replace(SHIPPED, cell_weight=0),
}
VARIANTS = ("untrained", "shipped", *ABLATIONS)


def weights_of(variant: str, training: list[SampledTable], device: torch.device) -> Weights:
    bare = Weights(DEFAULT_BACKBONE)
    if variant in ABLATIONS:
        return train_adapter(bare, training, ABLATIONS[variant], device)
    return choose_weights() if variant == "shipped" else bare


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def task_accuracy(embed: scoring.Embed, task: Path, reference: str) -> float:
    keys = dict(zip(("left", "right"), (task / "keys.txt").read_text().splitlines(), strict=True))
    cells = {
        side: [row[key].lower() for row in read_rows(task / f"{side}.csv")] for side, key in keys.items()
    }
    (asking,) = set(keys) - {reference}
    pairs = [
        tuple(cells[side][int(match[f"{side}_row"])] for side in (asking, reference))
        for match in read_rows(task / "matches.csv")
    ]
    asked, wanted = zip(*(pair for pair in pairs if pair[0] != pair[1]), strict=True)
    nearest = (embed(asked) @ embed(cells[reference]).T).argmax(1)
    return fmean(cells[reference][row] == cell for row, cell in zip(nearest, wanted, strict=True))


def figures(embed: scoring.Embed, held_back: list[SampledTable], data: Path) -> dict[str, float | None]:
    groups = {f"keys {n}": [scoring.key_questions(held_back, n)] for n in range(1, 5)}
    random = Random(0)
    keys = draw_keys(held_back, 500, range(1, 5), random)
    groups["words"] = [[(key.description, key.text(key.shuffled_rows(random))) for key in keys]]
    groups["cells"] = scoring.cell_questions(held_back)
    found = {name: scoring.best_match_accuracy(embed, questions) for name, questions in groups.items()}
    for name, reference in (("autofj", "left"), ("countries", "right")):
        tasks = [path.parent for path in (data / "fuzzy" / name).glob("*/keys.txt")]
        found[name] = fmean(task_accuracy(embed, task, reference) for task in tasks)
    return found


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", "variants", type=click.Choice(VARIANTS), multiple=True, default=VARIANTS)
@device_option
def main(data: Path, variants: tuple[str, ...], device: str) -> None:
    chosen = choose_device(device)
    training, held_back = hold_back(described_tables(data))
    for variant in variants:
        encoder, _ = load_on(chosen, weights_of(variant, training, chosen))
        scores = figures(encoder.embed, held_back, data)
        click.echo(f"{variant:17}" + "  ".join(f"{name} {100 * (s or 0):.1f}" for name, s in scores.items()))


if __name__ == "__main__":
    main()
