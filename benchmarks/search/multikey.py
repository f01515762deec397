"""MAP@30 and R@30 of `search` on keys of several columns, with decoys.

python -m benchmarks search multikey typos DATA      PolyJoin's benchmark, on the `base` tables
python -m benchmarks search multikey aliases DATA    The same, with real aliases and translations in place of typos
python -m benchmarks search multikey speed DATA      The time of a three-column search of 1,890 small tables
"""

import json
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from benchmarks.harness.product import run
from benchmarks.lakes.multikey import Queries, build, build_aliased
from datahub_joins import JoinFinder
from datahub_joins.search.searcher import StoreSearch

K = 30
LOADING = 30
"""The first queries are not timed, as they load the indexes and the encoder."""

data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
seed_option = click.option("--seed", default=2, help="The search was tuned on lakes of seed 1.")
sample_option = click.option("--sample", default=1, help="Ask every n-th query.")


def report(label: str, queries: Queries, answers: Sequence[Sequence[str]], seconds: float) -> None:
    hits = np.zeros((len(queries), K))
    for row, ((_, gold), answer) in enumerate(zip(queries, answers, strict=True)):
        tables = list(dict.fromkeys(answer))
        hits[row, : len(tables)] = [table in gold for table in tables]
    precision = (hits.cumsum(axis=1) / np.arange(1, K + 1)).mean()
    recall = np.mean(hits.sum(axis=1) / [len(gold) for _, gold in queries])
    print(
        f"{label}: MAP@{K} {100 * precision:.1f}, R@{K} {100 * recall:.1f} "
        f"({len(queries)} queries, {1000 * seconds / len(queries):.0f} ms each)",
        flush=True,
    )


def search(label: str, folder: Path, queries: Queries, *options: str) -> None:
    asked = folder / "queries.jsonl"
    asked.write_text("".join(json.dumps(query) + "\n" for query, _ in queries))
    started = time.monotonic()
    lines = run("search", "--queries", asked, "-k", K, "--format=json", "--store", folder / "store", *options)
    answers = [[join["right"]["table"] for join in json.loads(line)] for line in lines.splitlines()]
    report(label, queries, answers, time.monotonic() - started)


class Ngrams:
    """Stands where the encoder does, to show how much of its gain letters alone would give."""

    version = "n-grams"
    _hashing = HashingVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), strip_accents="unicode", n_features=2048
    )

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._hashing.transform(texts or [""])[: len(texts)].toarray().astype(np.float32)


def search_by_ngrams(folder: Path, queries: Queries) -> None:
    with JoinFinder(folder / "store").workspace() as workspace:
        searcher, started = StoreSearch(workspace, Ngrams()), time.monotonic()
        answers = [[j.right.table for j in searcher.search(q["table"], q["columns"], K)] for q, _ in queries]
    report("n-grams in the encoder's place", queries, answers, time.monotonic() - started)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@data_argument
@seed_option
@sample_option
@click.option("--width", "widths", type=click.IntRange(2, 4), multiple=True, default=(2, 3, 4))
@click.option("--every", default=1, help="Take every n-th base table.")
@click.option("--no-semantic", is_flag=True)
def typos(data: Path, seed: int, sample: int, widths: tuple[int, ...], every: int, no_semantic: bool) -> None:
    bases = sorted((data / "base/tables").rglob("*.csv"))[::every]
    for width in widths:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            queries = build(bases, width, folder, seed)[::sample]
            run("profile", folder / "lake", "--store", folder / "store")
            search(f"{width} columns", folder, queries, *["--no-semantic"] * no_semantic)


@main.command()
@data_argument
@seed_option
@sample_option
def aliases(data: Path, seed: int, sample: int) -> None:
    from benchmarks.lakes.aliases import aliased_keys

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        queries = build_aliased(aliased_keys(data), folder, seed)[::sample]
        run("profile", folder / "lake", "--store", folder / "store")
        search("with the encoder", folder, queries)
        search("--no-semantic", folder, queries, "--no-semantic")
        search_by_ngrams(folder, queries)


@main.command()
@data_argument
@seed_option
def speed(data: Path, seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        queries = build(sorted((data / "base/tables").rglob("*.csv"))[::2], 3, folder, seed)
        keys = [(query["table"], query["columns"]) for query, _ in queries]
        random.Random(seed).shuffle(keys)
        run("profile", folder / "lake", "--store", folder / "store")
        for semantic in (True, False):
            finder = JoinFinder(folder / "store", semantic=semantic)
            ends = [time.perf_counter() for _ in finder.search_many(keys)]
            each = 1000 * np.diff(ends[LOADING:])
            print(f"semantic={semantic}: median {np.median(each):.0f} ms, mean {each.mean():.0f} ms")


if __name__ == "__main__":
    main()
