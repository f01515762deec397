"""MAP@30 and R@30 of `search` on PolyJoin's benchmark with decoys: python benchmarks/multikey.py DATA"""

import json
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from multikey_lake import build
from product import run

K = 30


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--width", "widths", type=click.IntRange(2, 4), multiple=True, default=(2, 3, 4))
@click.option("--seed", default=2, help="The search was tuned on lakes of seed 1.")
@click.option("--every", default=1, help="Take every n-th base table.")
@click.option("--no-semantic", is_flag=True)
def main(data: Path, widths: tuple[int, ...], seed: int, every: int, no_semantic: bool) -> None:
    bases = sorted((data / "base/tables").rglob("*.csv"))[::every]
    for width in widths:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            queries = build(bases, width, folder, seed)
            (folder / "queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query, _ in queries))
            options = ["--store", folder / "store", *["--no-semantic"] * no_semantic]
            run(
                *(
                    ["profile", folder / "lake", *options[:2]]
                    if no_semantic
                    else ["scan", folder / "lake", *options]
                )
            )
            started = time.monotonic()
            lines = run(
                "search", "--queries", folder / "queries.jsonl", "-k", K, "--format", "json", *options
            )
            seconds = time.monotonic() - started
        hits = np.zeros((len(queries), K))
        for row, ((_, gold), line) in enumerate(zip(queries, lines.splitlines(), strict=True)):
            tables = list(dict.fromkeys(join["right"]["table"] for join in json.loads(line)))
            hits[row, : len(tables)] = [table in gold for table in tables]
        precision = (hits.cumsum(axis=1) / np.arange(1, K + 1)).mean()
        recall = np.mean(hits.sum(axis=1) / [len(gold) for _, gold in queries])
        print(
            f"{width} columns: MAP@{K} {100 * precision:.1f}, R@{K} {100 * recall:.1f} "
            f"({len(queries)} queries, {1000 * seconds / len(queries):.0f} ms each)",
            flush=True,
        )


if __name__ == "__main__":
    main()
