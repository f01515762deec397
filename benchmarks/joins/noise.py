"""Print 50 random suggestions among unrelated open-data files, to be read and judged.

python -m benchmarks joins noise OPEN [--seed N]

It scans only the files whose publishers no ranking model trained on.
"""

import random
import shutil
import tempfile
from pathlib import Path

import click
import duckdb

from benchmarks.harness.product import run, run_json
from datahub_joins.train.shipped.corpus import trains_on_publisher


@click.command(help=__doc__)
@click.argument("files", type=click.Path(exists=True, path_type=Path))
@click.option("--seed", default=0)
def main(files: Path, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lake, store = Path(folder) / "lake", Path(folder) / "store"
        for publisher in files.glob("*/*/"):
            if not trains_on_publisher(publisher.name):
                shutil.copytree(publisher, lake / publisher.relative_to(files))
        run("scan", lake, "--store", store)
        joins = run_json("joins", "--store", store)
        print(f"{len(list(lake.rglob('*.csv'))):,} files, {len(joins):,} joins")
        for join in random.Random(seed).sample(joins, 50):
            left, right = (
                f"{key['table']} ({', '.join(key['columns'])})" for key in (join["left"], join["right"])
            )
            example = duckdb.sql(join["sql"]).limit(1).to_arrow_table().to_pylist()[0]
            figures = "{relation}, {matching}, {match_rate:.0%}, rows x{row_growth:.1f}".format(**join)
            print(
                f"{left} > {right}: {figures}, such as {[example.get(name) for name in join['left']['columns']]}"
            )


if __name__ == "__main__":
    main()
