"""Time the sidecar over HTTP against sentence-transformers in process, on the same model and texts.

python -m benchmarks speed sidecar DATA [--device cuda]

The cells are distinct values of the CSV files under DATA/fuzzy, and the keys have 2 to 4 columns of the
`described` tables. One caller embeds them, a call after another. The peer, which must be installed, runs with
its defaults on a CPU, and on a GPU at the best of float16, bfloat16 and several batch sizes. Both sides are
loaded before the clock starts, and neither has a cache.
"""

import csv
import gc
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import click

from benchmarks.lakes.encoder_corpus import described_tables
from datahub_joins.cli.encoder_options import device_option
from datahub_joins.encoder.hardware import choose_device
from datahub_joins.encoder.model import load_encoder
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.encoder.sidecar.client import connect
from datahub_joins.encoder.training.batches import draw_keys
from datahub_joins.encoder.weights import DEFAULT_BACKBONE, choose_weights

Embed = Callable[[list[str]], object]

COMPILED = "compiled float16"
GPU_BATCH_SIZES = (128, 256, 512, 2048)
CALLS = {1: 100, 32: 40, 1024: 4}
"""How many calls of each size are timed, besides one with all the texts."""


def distinct_cells(data: Path, count: int) -> list[str]:
    cells: set[str] = set()
    for path in (data / "fuzzy").rglob("*.csv"):
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            cells.update(
                cell.lower() for row in csv.reader(file) for cell in row if any(map(str.isalpha, cell))
            )
    return Random(0).sample(sorted(cells), min(count, len(cells)))


def distinct_keys(data: Path, count: int) -> list[str]:
    random = Random(0)
    keys = draw_keys([table for table in described_tables(data) if table.columns], count, range(2, 5), random)
    return list(dict.fromkeys(key.text(key.shuffled_rows(random)) for key in keys))


@contextmanager
def serving(*options: str) -> Iterator[Encoder]:
    command = [sys.executable, "-m", "datahub_joins", "serve", "--port", "0", *options]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not server.stdout or not (line := server.stdout.readline()):
                raise click.ClickException("The sidecar did not start.")
            with connect([line.split()[-1]]) as encoder:
                encoder.embed(["first"])
                click.echo(f"{line.strip()}; its first vector took {time.perf_counter() - start:.1f} s")
                yield encoder
        finally:
            server.terminate()


def load_peers(device: str, compiled: bool) -> dict[str, Any]:
    """The adapter is merged into the weights, so the bare backbone does the same work."""
    from sentence_transformers import SentenceTransformer

    def load(dtype: str) -> Any:
        return SentenceTransformer(DEFAULT_BACKBONE, device=device, model_kwargs={"dtype": dtype})

    peers = {dtype: load(dtype) for dtype in (["float32"] if device == "cpu" else ["float16", "bfloat16"])}
    if compiled:
        peers[COMPILED] = load("float16")
        peers[COMPILED].compile(dynamic=True, mode="reduce-overhead")
    return peers


def peer_settings(peers: dict[str, Any], device: str, size: int) -> dict[str, Embed]:
    def embed(name: str, batch: int, texts: list[str]) -> object:
        if name == COMPILED:  # A graph writes each batch over the last.
            return peers[name].encode(texts, batch_size=batch)
        # One copy from the device at the end is faster than the default, which waits for each batch.
        return peers[name].encode(texts, batch_size=batch, convert_to_tensor=True).float().cpu().numpy()

    batches = [32] if device == "cpu" else sorted({min(batch, size) for batch in GPU_BATCH_SIZES})
    return {f"{name}, batch {n}": partial(embed, name, n) for name in peers for n in batches}


def texts_a_second(embed: Embed, calls: list[list[str]]) -> float:
    start = time.perf_counter()
    for texts in calls:
        embed(texts)
    return sum(map(len, calls)) / (time.perf_counter() - start)


def compare(ours: Embed, theirs: dict[str, Embed], calls: list[list[str]], rounds: int) -> str:
    sides = {"sidecar": ours, **theirs}
    timed = [{name: texts_a_second(embed, calls) for name, embed in sides.items()} for _ in range(rounds)]
    best = {name: max(rates[name] for rates in timed) for name in sides}
    rate, first = best.pop("sidecar"), timed[0]["sidecar"]
    # Best first, so that the dictionary keeps each peer's best batch size.
    peers: dict[str, str] = {}
    for name in sorted(best, key=best.__getitem__, reverse=True):
        peers.setdefault(name.split(",")[0], f"\n{best[name]:12,.0f}  {name}: {rate / best[name]:.2f}x")
    return f"{rate:,.0f} a second ({first:,.0f} in the first round)" + "".join(peers.values())


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--cells", "count", type=int, help="And a quarter as many keys.  [default: 5,000; 20,000 on a GPU]"
)
@click.option("--rounds", default=3, help="The sides take turns, and each one's best round counts.")
@click.option("--precision", help="Passed to `serve`.")
@click.option("--compiled", is_flag=True, help="Also try the peer under torch.compile, with CUDA graphs.")
@device_option
def main(
    data: Path, count: int | None, rounds: int, precision: str | None, compiled: bool, device: str
) -> None:
    device = choose_device(device).type
    count = count or (5000 if device == "cpu" else 20_000)
    peers, exact = load_peers(device, compiled), load_encoder(choose_weights())
    kinds = {"cells": distinct_cells(data, count), "keys": distinct_keys(data, count // 4)}
    gc.freeze()  # Or each side is charged for walking the other's libraries.
    with serving("--device", device, *(["--precision", precision] if precision else [])) as sidecar:
        for kind, texts in kinds.items():
            for size, most in {**({} if device == "cpu" else CALLS), len(texts): 1}.items():
                calls = [texts[first : first + size] for first in range(0, len(texts), size)][:most]
                result = compare(sidecar.embed, peer_settings(peers, device, size), calls, rounds)
                click.echo(f"{kind:5} {size:6,} a call: {result}")
            checked = texts[:1000]
            cosines = (sidecar.embed(checked) * exact.embed(checked)).sum(1)
            tokens = sum(map(len, exact.tokenize(texts))) / len(texts)
            click.echo(f"{kind}: {tokens:.1f} tokens each; least cosine to float32 {cosines.min():.5f}")


if __name__ == "__main__":
    main()
