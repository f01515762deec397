"""Time `match` against a peer on tasks of fuzzy/autofj, as whole processes with cold caches.

python benchmarks/fuzzy_speed.py DATA --peer "python peer.py"

The peer is given the left file, the right (reference) file, and a path to write `left_row,right_row` to.
"""

import resource
import shlex
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from fuzzy_rows import match_arguments, pairs_in, scores
from product import COMMAND

from datahub_joins.fuzzy.examples import LabelledFiles


def timed(command: list[str]) -> tuple[str, float, float]:
    """Its output, and its wall and CPU seconds, children included."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, time.monotonic() - started, sum(after[:2]) - sum(before[:2])


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peer", required=True)
@click.option("--every", default=5, help="Take every n-th task.")
def main(data: Path, peer: str, every: int) -> None:
    times, accuracy = defaultdict(list), []
    for keys in sorted(data.glob("fuzzy/autofj/*/keys.txt"))[::every]:
        task = LabelledFiles.read(keys.parent)
        with tempfile.TemporaryDirectory() as scratch:
            answer = Path(scratch, "answer.csv")
            ours = [COMMAND, *match_arguments(task)]
            theirs = [*shlex.split(peer), *map(str, task.files), str(answer)]
            for name, command in {
                "peer": theirs,
                "match": ours,
                "--no-semantic": [*ours, "--no-semantic"],
            }.items():
                times[name].append(timed(command)[1:])
                click.echo(
                    f"{task.name} {name}: {times[name][-1][0]:.1f} s, {times[name][-1][1]:.1f} s of CPU",
                    err=True,
                )
            accuracy.append(scores(pairs_in(answer.read_text()), task.matches))
    print(f"{len(accuracy)} tasks")
    print("peer: precision {:.3f}, recall {:.3f}".format(*np.nanmean(accuracy, axis=0)))
    for name, each in times.items():
        (wall, cpu), faster = np.sum(each, axis=0), np.sum(times["peer"], axis=0) / np.sum(each, axis=0)
        print(f"{name}: {wall:.1f} s ({faster[0]:.1f}x), {cpu:.1f} s of CPU ({faster[1]:.1f}x)")


if __name__ == "__main__":
    main()
