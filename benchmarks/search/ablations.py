"""What each part of the training gives, at one short length of it, on data that none of it trains on.

    python -m benchmarks search ablations DATA [--only NAME] [--backbone NAME] [--epochs N]

Each figure is the percentage of questions whose nearest vector is the right one.

\b
  keys       a key of 1 to 4 columns of a held-back `described` table, from the other half of its rows
  words      such a key's description, from its cells
  reworded   a key of benchmarks/lakes/aliases.py, three rows long, from the same rows in another spelling
  aliases    a cell of those keys, from another spelling
  autofj, countries   the right row of a `fuzzy` task, for rows not spelled alike; the mean over tasks
"""

from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean

import click
from rapidfuzz import fuzz, process

from benchmarks.lakes.aliases import aliased_keys, read_rows
from benchmarks.lakes.encoder_corpus import described_tables, training_corpus
from benchmarks.training.encoder import SHIPPED, wordnet_option
from datahub_joins.cli.encoder_options import device_option
from datahub_joins.encoder.hardware import choose_device, load_on
from datahub_joins.encoder.serialise import serialise_key
from datahub_joins.encoder.training import validation as scoring
from datahub_joins.encoder.training.batches import draw_keys
from datahub_joins.encoder.training.key_corpus import SampledTable, hold_back
from datahub_joins.encoder.training.loop import train_adapter
from datahub_joins.encoder.weights import DEFAULT_BACKBONE, Weights, choose_weights

SHORT = replace(SHIPPED, keys_per_epoch=320, keys_per_step=8, cells_per_step=64)
ABLATIONS = {
    "all": SHORT,
    "no-n-ary": replace(SHORT, max_key_columns=1),
    "no-centroid-loss": replace(SHORT, centroid_weight=0),
    "no-key-losses": replace(SHORT, key_weight=0, centroid_weight=0),
    "no-cell-loss": replace(SHORT, cell_weight=0),
    "no-hard-negatives": replace(SHORT, hard_negatives=False),
    "no-synonym-lists": SHORT,
}
VARIANTS = ("untrained", "shipped", *ABLATIONS)
_ASKED = {"autofj": 30, "countries": 250}
_RIVALS = {"autofj": 4, "countries": 250}
"""Of each task, so many rows are asked, and each brings so many that are spelled most like it."""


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
    unlike = [pair for pair in pairs if pair[0] != pair[1]]
    asked, wanted = zip(*Random(0).sample(unlike, min(len(unlike), _ASKED[task.parent.name])), strict=True)
    limit = _RIVALS[task.parent.name]
    alike = (
        process.extract(cell, cells[reference], scorer=fuzz.token_set_ratio, limit=limit) for cell in asked
    )
    rivals = sorted({*wanted, *(cell for found in alike for cell, _, _ in found)})
    nearest = (embed(asked) @ embed(rivals).T).argmax(1)
    return fmean(rivals[row] == cell for row, cell in zip(nearest, wanted, strict=True))


def reworded(data: Path, rows: int, width: int | None) -> list[list[scoring.Pair]]:
    """For each table, 60 keys of so many rows and columns, in English and in one of the other spellings."""
    random, groups = Random(0), []
    for table in aliased_keys(data).values():
        drawn, others = random.sample(table, 60 * rows), sorted(set(table[0]) - {"en"})
        groups.append([])
        for at in range(0, len(drawn), rows):
            spelled = (
                [row[name][:width] for row in drawn[at : at + rows]] for name in ("en", random.choice(others))
            )
            columns = (
                [[cell.lower() for cell in cells] for cells in zip(*key, strict=True)] for key in spelled
            )
            groups[-1].append(tuple(map(serialise_key, columns)))
    return groups


def questions(held_back: list[SampledTable], data: Path) -> dict[str, list[list[scoring.Pair]]]:
    random = Random(0)
    keys = draw_keys(held_back, 300, range(1, 5), random)
    return {
        "keys": [scoring.key_questions(held_back, width) for width in range(1, 5)],
        "words": [[(key.description, key.text(key.shuffled_rows(random))) for key in keys]],
        "reworded": reworded(data, 3, None),
        "aliases": reworded(data, 1, 1),
    }


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", "variants", type=click.Choice(VARIANTS), multiple=True, default=VARIANTS)
@click.option("--backbone", default=DEFAULT_BACKBONE)
@click.option("--epochs", default=2, help="Of 40 steps each.")
@wordnet_option
@device_option
def main(
    data: Path, variants: tuple[str, ...], backbone: str, epochs: int, wordnet: Path, device: str
) -> None:
    chosen = choose_device(device)
    tables, synonyms = training_corpus(data, wordnet)
    asked = questions(hold_back(described_tables(data))[1], data)
    for variant in variants:
        weights = choose_weights() if variant == "shipped" else Weights(backbone)
        if variant in ABLATIONS:
            lists = () if variant == "no-synonym-lists" else synonyms
            settings = replace(ABLATIONS[variant], epochs=epochs)
            weights = train_adapter(weights, tables, settings, chosen, synonyms=lists)
        embed = load_on(chosen, weights)[0].embed
        scores = {name: scoring.best_match_accuracy(embed, groups) for name, groups in asked.items()}
        for name, reference in (("autofj", "left"), ("countries", "right")):
            tasks = [path.parent for path in (data / "fuzzy" / name).glob("*/keys.txt")]
            scores[name] = fmean(task_accuracy(embed, task, reference) for task in tasks)
        click.echo(f"{variant:19}" + "  ".join(f"{name} {100 * (s or 0):.1f}" for name, s in scores.items()))


if __name__ == "__main__":
    main()
