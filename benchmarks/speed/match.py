"""Time `match` against a peer on tasks of fuzzy/autofj, as whole processes with cold caches.

python -m benchmarks speed match DATA --peer "python peer.py"

The peer is given the left file, the right (reference) file, and a path to write `left_row,right_row` to.
"""

import shlex
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from benchmarks.fuzzy.rows import match_arguments, pairs_in, scores
from benchmarks.harness.product import COMMAND, timed
from datahub_joins.train.matcher_labels import LabelledFiles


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
                times[name].append(timed(*command).seconds)
                click.echo(f"{task.name} {name}: {times[name][-1]:.1f} s", err=True)
            accuracy.append(scores(pairs_in(answer.read_text()), task.matches))
    print(f"{len(accuracy)} tasks")
    print("peer: precision {:.3f}, recall {:.3f}".format(*np.nanmean(accuracy, axis=0)))
    for name, each in times.items():
        print(f"{name}: {sum(each):.1f} s ({sum(times['peer']) / sum(each):.1f}x)")


if __name__ == "__main__":
    main()
