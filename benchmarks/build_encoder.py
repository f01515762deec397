"""Train the adapter that the package ships.

    python benchmarks/build_encoder.py DATA

DATA holds `described/columns.jsonl.gz`, the only set that is trained on.
"""

import gzip
import json
import time
from pathlib import Path

import click

import datahub_joins
from datahub_joins.cli.console import progress_bars
from datahub_joins.cli.encoder_options import device_option
from datahub_joins.encoder.hardware import choose_device
from datahub_joins.encoder.training.key_corpus import SampledTable, hold_back, sampled_table
from datahub_joins.encoder.training.loop import train_adapter
from datahub_joins.encoder.training.settings import Settings
from datahub_joins.encoder.weights import ADAPTER_FILE, DEFAULT_BACKBONE, Weights

# Sized for minutes on one CPU core. What is not named here is the paper's.
SHIPPED = Settings(epochs=4, keys_per_epoch=512, keys_per_step=8, learning_rate=2e-5, cell_weight=4)
SHIPPED_FILE = Path(datahub_joins.__file__).parent / "models" / "encoder" / ADAPTER_FILE


def described_tables(data: Path) -> list[SampledTable]:
    tables = []
    with gzip.open(data / "described" / "columns.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            name, columns = record["table"], record["columns"]
            cells = [(c["name"], [row[i] for row in record["rows"]]) for i, c in enumerate(columns)]
            tables.append(sampled_table(name, cells, {(name, c["name"]): c["description"] for c in columns}))
    return tables


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default=SHIPPED_FILE)
@device_option
def main(data: Path, output: Path, device: str) -> None:
    training, _ = hold_back(described_tables(data))
    with progress_bars() as progress:
        trained = train_adapter(
            Weights(DEFAULT_BACKBONE), training, SHIPPED, choose_device(device), progress=progress
        )
    assert trained.adapter
    output.write_bytes(trained.adapter)
    click.echo(f"Wrote {trained.version} to {output} after {time.process_time():.0f} CPU seconds.")


if __name__ == "__main__":
    main()
