"""Whole-process times on 1,500 open-data CSV files, beside a peer's profiler."""

import shlex
import tempfile
from pathlib import Path

import click

from benchmarks.harness.product import COMMAND, run_json, timed, timed_recipe
from benchmarks.lakes.open_data import copy_files


@click.command(help=__doc__)
@click.argument("files", type=click.Path(exists=True, path_type=Path))
@click.option("--peer", help="A command that profiles {lake}, one flat folder, into the file {out}.")
@click.option("--encoder/--no-encoder", default=True)
def main(files: Path, peer: str | None, encoder: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        lake = copy_files(files, work / "lake", 1500)
        tables = sorted(lake.rglob("*.csv"))
        print(f"{len(tables):,} files, {sum(table.stat().st_size for table in tables) / 1e6:.0f} MB")
        profile = timed(COMMAND, "profile", lake, "--store", work / "profiled")
        command = (COMMAND, "scan", lake, "--no-semantic", "--store", work / "scanned")
        scan = timed(*command)
        print(f"profile: {profile}\nscan --no-semantic: {scan}")
        others = {"rescan, nothing changed": timed(*command)}
        joins = run_json("joins", "--store", work / "scanned")
        changed = lake / f"{joins[len(joins) // 2]['left']['table']}.csv"
        lines = changed.read_bytes().splitlines(keepends=True)
        for name, kept in {"less a row": len(lines) - 1, "halved": len(lines) // 2}.items():
            changed.write_bytes(b"".join(lines[:kept]))
            others[f"rescan, a joined table {name}"] = timed(*command)
        aside = changed.rename(work / changed.name)
        others["rescan, that table removed"] = timed(*command)
        aside.rename(changed)
        others["rescan, that table added"] = timed(*command)
        config = {"lake": str(lake), "store": str(work / "ingested")}
        others["recipe into a file"] = timed_recipe(work, {"type": "lake-joins", "config": config})
        if encoder:
            command = (COMMAND, "scan", lake, "--store", work / "embedded")
            others["scan with the encoder"] = timed(*command)
            others["its rescan, nothing changed"] = timed(*command)
            changed.write_bytes(b"".join(lines[: len(lines) // 2 - 1]))
            others["its rescan, a joined table less a row"] = timed(*command)
        for name, cost in others.items():
            print(f"{name}: {cost}, {cost.seconds / scan.seconds:.2f} of the scan's time")
        if peer:
            flat, out = copy_files(files, work / "flat", 1500, flat=True), work / "peer.csv"
            cost = timed(*(word.format(lake=flat, out=out) for word in shlex.split(peer)))
            print(f"peer: {cost}, {len(out.read_bytes().splitlines()):,} lines of output")
            print(
                f"profile is {cost.seconds / profile.seconds:.1f}x as fast, and scan {cost.seconds / scan.seconds:.1f}x"
            )


if __name__ == "__main__":
    main()
