"""Do slight changes leave the joins that a new ranking would find? Trims joined tables of a lake, one at a time."""

import random
import shutil
import tempfile
from pathlib import Path

import click
from open_data import copy_files
from product import run, run_json


@click.command(help=__doc__)
@click.argument("files", type=click.Path(exists=True, path_type=Path))
@click.option("--changes", default=30)
def main(files: Path, changes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        lake = copy_files(files, work / "lake", 1500)

        def scan(store: str, *options: str) -> dict[str, dict]:
            run("scan", lake, "--no-semantic", "--store", work / store, *options)
            return {join["id"]: join for join in run_json("joins", "--store", work / store)}

        joined = sorted({join[side]["table"] for join in scan("kept").values() for side in ("left", "right")})
        same = missed = extra = 0
        drift = 0.0
        for name in random.Random(0).sample(joined, changes):
            lines = (lake / f"{name}.csv").read_bytes().splitlines(keepends=True)
            (lake / f"{name}.csv").write_bytes(b"".join(lines[: -max(len(lines) // 50, 1)]))
            kept = scan("kept")
            shutil.copytree(work / "kept", work / "ranked", dirs_exist_ok=True)
            ranked = scan("ranked", "--min-confidence", "0.5000001")  # Another setting forces a ranking.
            same += kept.keys() == ranked.keys()
            missed, extra = max(missed, len(ranked.keys() - kept)), max(extra, len(kept.keys() - ranked))
            for id_ in kept.keys() & ranked:
                assert all(
                    kept[id_][field] == ranked[id_][field] for field in ("match_rate", "row_growth", "sql")
                )
                drift = max(drift, abs(kept[id_]["confidence"] - ranked[id_]["confidence"]))
        print(
            f"{same} of {changes} rescans list the same {len(kept)} or so joins; at worst {missed} are missing and "
            f"{extra} extra, and a confidence differs by {drift:.2f}"
        )


if __name__ == "__main__":
    main()
