"""Count the bytes that a nightly recipe reads with an empty store, after 5% of the tables have grown.

python -m benchmarks speed nightly FOLDER

The CSV files under FOLDER go to an S3 server on loopback, which counts the bytes of objects that it sends. A
table that is to grow starts without its last twentieth, and each night other tables get theirs.
"""

import random
import tempfile
from pathlib import Path

import click

from benchmarks.harness.product import run
from benchmarks.harness.slow_bucket import SlowBucket
from benchmarks.harness.stand_in import Server


def shortened(content: bytes) -> bytes:
    end = content.rfind(b"\n", 0, len(content) * 19 // 20)
    while content.count(b'"', 0, end) % 2:  # That line break is within a cell.
        end = content.rfind(b"\n", 0, end)
    return content[: end + 1]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--files", "pattern", default="**/*.csv", help="Which files of FOLDER.")
@click.option("--most", default=1500, help="Of more files than this, take a seeded draw.")
@click.option("--nights", type=click.IntRange(1, 10), default=3)
def main(folder: Path, pattern: str, most: int, nights: int) -> None:
    paths = sorted(folder.glob(pattern))
    random.Random(0).shuffle(paths)
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths[:most]}
    long_enough = [name for name, content in files.items() if content.count(b"\n") > 2]
    count = len(files) // 20
    growing = [long_enough[night * count :][:count] for night in range(nights)]
    lake = Path(click.get_current_context().with_resource(tempfile.TemporaryDirectory()))
    for name, content in files.items():
        (lake / name).parent.mkdir(parents=True, exist_ok=True)
        (lake / name).write_bytes(shortened(content) if any(name in names for names in growing) else content)
    bucket, server = SlowBucket(lake), Server()
    print(f"{len(files):,} tables, {sum(map(len, files.values())) / 1e6:.1f} MB")

    first = 0
    for title, names in [("first run", []), ("nothing changed", []), *(("a night", n) for n in growing)]:
        for name in names:
            (lake / name).write_bytes(files[name])
        bucket.reset()
        with tempfile.TemporaryDirectory() as work:
            config = {"lake": "s3://lake", "aws_config": bucket.aws_config, "store": Path(work, "store")}
            summary = run("ingest", server.recipe(Path(work, "nightly.yml"), **config))
        read = bucket.sent.total()
        first = first or read
        print(
            f"{title}: {len(names)} tables of {sum(len(files[name]) for name in names) / 1e6:.1f} MB grew; read "
            f"{read / 1e6:.1f} MB of {len(bucket.sent):,} tables, {read / first:.1%} of the first run\n"
            f"  {summary.strip()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
