"""Time the sidecar over HTTP against sentence-transformers in process, on the same model and cells.

    python benchmarks/sidecar.py DATA [--device cuda]

The cells are distinct values of the CSV files under DATA. The peer, which must be installed, runs with its
defaults on a CPU, and on a GPU in float16 at the best of several batch sizes. Both sides are loaded and
warmed up before the clock starts, and neither has a cache.
"""

import csv
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random

import click

from datahub_joins.cli.encoder_options import device_option
from datahub_joins.polyjoin.hardware import choose_device
from datahub_joins.polyjoin.model import load_encoder
from datahub_joins.polyjoin.protocol import Encoder
from datahub_joins.polyjoin.weights import DEFAULT_BACKBONE, choose_weights
from datahub_joins.sidecar.client import connect

GPU_BATCH_SIZES = (32, 128, 512, 2048, 8192)


def distinct_cells(data: Path, count: int) -> list[str]:
    cells: set[str] = set()
    for path in data.rglob("*.csv"):
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            cells.update(
                cell.lower() for row in csv.reader(file) for cell in row if any(map(str.isalpha, cell))
            )
    return Random(0).sample(sorted(cells), min(count, len(cells)))


@contextmanager
def serving(*options: str) -> Iterator[Encoder]:
    command = [sys.executable, "-m", "datahub_joins", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not server.stdout or not (line := server.stdout.readline()):
                raise click.ClickException("The sidecar did not start.")
            click.echo(line.strip())
            with connect([line.split()[-1]]) as encoder:
                yield encoder
        finally:
            server.terminate()


def seconds(embed: Callable[[list[str]], object], cells: list[str]) -> float:
    start = time.perf_counter()
    embed(cells)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--cells", "count", type=int, help="[default: 5,000 on a CPU and 200,000 on a GPU]")
@click.option("--rounds", default=3, help="The sides take turns, and each one's best round counts.")
@click.option("--precision", help="Passed to `serve`.")
@device_option
def main(data: Path, count: int | None, rounds: int, precision: str | None, device: str) -> None:
    from sentence_transformers import SentenceTransformer

    device = choose_device(device).type
    cells = distinct_cells(data, count or (5000 if device == "cpu" else 200_000))
    # The adapter is merged into the weights, so the bare backbone does the same work.
    peer = SentenceTransformer(DEFAULT_BACKBONE, device=device)
    sides: dict[str, Callable[[list[str]], object]] = {"sentence-transformers": peer.encode}
    if device != "cpu":
        peer.half()
        sides = {
            f"sentence-transformers, batch {n}": partial(peer.encode, batch_size=n) for n in GPU_BATCH_SIZES
        }
    with serving("--device", device, *(["--precision", precision] if precision else [])) as sidecar:
        sides["sidecar"] = sidecar.embed
        for embed in sides.values():
            embed(cells[: len(cells) // 20])
        timed = [{name: seconds(embed, cells) for name, embed in sides.items()} for _ in range(rounds)]
        checked = cells[:5000]
        cosines = (sidecar.embed(checked) * load_encoder(choose_weights()).embed(checked)).sum(1)
    best = {name: min(times[name] for times in timed) for name in sides}
    for name, time_taken in best.items():
        click.echo(f"{name:36} {len(cells) / time_taken:9,.0f} cells a second")
    ours = best.pop("sidecar")
    click.echo(f"{min(best.values()) / ours:.2f}x the peer's best, on {len(cells):,} cells")
    click.echo(f"Cosine to float32: least {cosines.min():.4f}, mean {cosines.mean():.4f}")


if __name__ == "__main__":
    main()
