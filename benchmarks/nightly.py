"""The bytes that a nightly recipe reads from an empty store, after 5% of the tables were appended to.

The CSV files under FOLDER go to an S3 server on loopback, which counts the bytes of objects that it sends. A
table that is to grow starts without its last twentieth, and each night other tables get theirs.
"""

import logging
import random
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import click
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import create_backend_app
from product import run
from stand_in import Server
from werkzeug.serving import make_server


class Bucket:
    def __init__(self) -> None:
        self.sent: list[tuple[str, int]] = []
        self._moto, self._backend = create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket("lake", "us-east-1")
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.aws_config = {
            "aws_endpoint_url": f"http://127.0.0.1:{server.server_port}",
            "aws_region": "us-east-1",
            "aws_access_key_id": "testing",
            "aws_secret_access_key": "testing",
        }

    def put(self, name: str, content: bytes) -> None:
        self._backend.put_object("lake", name, content)

    def _serve(self, request: dict, respond: Callable) -> Iterator[bytes]:
        for chunk in self._moto(request, respond):
            if request["PATH_INFO"].endswith(".csv"):
                self.sent.append((request["PATH_INFO"], len(chunk)))
            yield chunk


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
    bucket, server = Bucket(), Server()
    for name, content in files.items():
        bucket.put(name, shortened(content) if any(name in names for names in growing) else content)
    print(f"{len(files):,} tables, {sum(map(len, files.values())) / 1e6:.1f} MB")

    first = 0
    for title, names in [("first run", []), ("nothing changed", []), *(("a night", n) for n in growing)]:
        for name in names:
            bucket.put(name, files[name])
        bucket.sent.clear()
        with tempfile.TemporaryDirectory() as work:
            config = {"lake": "s3://lake", "aws_config": bucket.aws_config, "store": Path(work, "store")}
            summary = run("ingest", server.recipe(Path(work, "nightly.yml"), **config))
        read = sum(size for _, size in bucket.sent)
        first = first or read
        print(
            f"{title}: {len(names)} tables of {sum(len(files[name]) for name in names) / 1e6:.1f} MB grew; read "
            f"{read / 1e6:.1f} MB of {len(dict(bucket.sent)):,} tables, {read / first:.1%} of the first run\n"
            f"  {summary.strip()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
