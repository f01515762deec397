"""Rebuild the row matcher's shipped trees, with and without the encoder's evidence.

python benchmarks/fuzzy_models.py DATA
"""

from pathlib import Path

import click

import datahub_joins
from datahub_joins.cli.encoder_options import endpoint_option
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.train.matcher import label_pairs, train_matcher
from datahub_joins.train.matcher_examples import training_tasks


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@endpoint_option
def main(data: Path, endpoints: tuple[str, ...]) -> None:
    tasks = list(training_tasks(data))
    with connect(endpoints) as encoder:
        for each in (None, encoder):
            train_matcher(label_pairs(tasks, each), Path(datahub_joins.__file__).parent / "models")


if __name__ == "__main__":
    main()
