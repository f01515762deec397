"""Train the adapter that the package ships.

    python -m benchmarks training encoder DATA

benchmarks/lakes/encoder_corpus.py says what it trains on. WordNet's files come with Debian's `wordnet-base`.
"""

import time
from pathlib import Path

import click

import datahub_joins
from benchmarks.lakes.encoder_corpus import training_corpus
from datahub_joins.cli.console import progress_bars
from datahub_joins.cli.encoder_options import device_option
from datahub_joins.encoder.hardware import choose_device
from datahub_joins.encoder.training.loop import train_adapter
from datahub_joins.encoder.training.settings import Settings
from datahub_joins.encoder.weights import ADAPTER_FILE, DEFAULT_BACKBONE, Weights

# Sized for 10 minutes on one CPU core. What is not named here is the paper's.
SHIPPED = Settings(
    epochs=3,
    keys_per_epoch=800,
    keys_per_step=4,
    cells_per_step=128,
    learning_rate=4e-5,
    cell_weight=4,
    blend=0.75,
)
SHIPPED_FILE = Path(datahub_joins.__file__).parent / "models" / "encoder" / ADAPTER_FILE

wordnet_option = click.option(
    "--wordnet", type=click.Path(exists=True, file_okay=False, path_type=Path), default="/usr/share/wordnet"
)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default=SHIPPED_FILE)
@wordnet_option
@device_option
def main(data: Path, output: Path, wordnet: Path, device: str) -> None:
    tables, synonyms = training_corpus(data, wordnet)
    with progress_bars() as progress:
        trained = train_adapter(
            Weights(DEFAULT_BACKBONE),
            tables,
            SHIPPED,
            choose_device(device),
            synonyms=synonyms,
            progress=progress,
        )
    assert trained.adapter
    output.write_bytes(trained.adapter)
    click.echo(f"Wrote {trained.version} to {output} after {time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
